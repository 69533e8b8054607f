"""Reads CSV and TSV."""

import contextlib
import functools
import itertools
from collections.abc import Sequence

import numpy as np

from streamlearn.batch import SLACK
from streamlearn.features.layout import Header, Layout
from streamlearn.files.sources import Source, Span
from streamlearn.labels.target import Target
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import GRAIN_BYTES, Block, TextReader, cut_lines, line_start
from streamlearn.readers.formats import Cuts, example_columns
from streamlearn.readers.piece import Request, Tasks, UnreadableError
from streamlearn.readers.tables.columns import Columns, match_columns
from streamlearn.readers.tables.grid import GridPiece
from streamlearn.readers.tables.grid_kernel import OTHER_HEADER, RAGGED, SPANS, STRAY_QUOTE, Grid
from streamlearn.readers.tables.header import DELIMITERS, check_utf8, find_header
from streamlearn.readers.tables.split_kernel import CASE_BITS, Dialect, Split, cut_records, mark_headers, split_records
from streamlearn.settings.input import Reading


class TsvReader(TextReader):
    """Reads delimited text in which a quote is usually a plain character."""

    dialect = "tsv"

    def __init__(self, source: Source, request: Request, resources: contextlib.ExitStack) -> None:
        super().__init__(source, request, resources)
        self.line = find_header(self.name, self.text, self.dialect, request)
        self.header = self.line and Header(self.name, self.line.names)

    @classmethod
    def example(cls, rows: Sequence[Sequence[float]]) -> bytes:
        delimiter = DELIMITERS[cls.dialect][0]
        return "".join(delimiter.join(map(str, row)) + "\n" for row in [example_columns(rows), *rows]).encode()

    def tasks(self, request: Request, span: Span | None) -> Tasks:
        line = self.line
        if not line or not self.header:
            return
        columns = match_columns(self.header, request)
        if span:
            self.text.narrow(span)
        yield lambda: 0 if span and span.start else line.lines
        dialect = Dialect(
            delimiter=ord(line.delimiter),
            lenient=self.dialect == "tsv",
            width=len(line.names),
            keeps_empty_rows=request.target is Target.UNUSED,
            header=np.frombuffer(line.written, np.uint8),
        )
        for block in self.text.blocks(request.workspace, functools.partial(_cut, dialect)):
            yield functools.partial(_Records, self.name, block, dialect, columns, request)


class CsvReader(TsvReader):
    """Reads delimited text in which a quoted cell may hold line breaks."""

    dialect = "csv"

    @classmethod
    def cuts(cls, source: Source, request: Request) -> Cuts:
        return super().cuts(source, request)._replace(survey=functools.partial(record_ends, request.layout))


def record_ends(layout: Layout, source: Source, offsets: Sequence[int]) -> Array:
    """For the lines of a plain CSV between each two offsets: where they end, and where their last whole record does.

    Only the text before them shows whether they begin inside a quoted cell, so the record's end is given twice: for
    lines that don't, and for lines that do. It is 0 where no record ends.
    """
    with contextlib.ExitStack() as resources:
        reader = CsvReader(source, Request(layout, Target.UNUSED, Reading(block_bytes=GRAIN_BYTES)), resources)
    ends = []
    with source.open() as (_, file):
        starts = [max(line_start(file, offset), reader.text.header_bytes) for offset in offsets]
        for start, stop in itertools.pairwise(starts):
            file.seek(start)
            lines = file.read(stop - start)
            if lines and reader.line:
                outside, inside = _last_record_ends(lines, ord(reader.line.delimiter))
                ends.append((stop, outside and start + outside, inside and start + inside))
    return np.array(ends, np.int64).reshape(-1, 3)


def _last_record_ends(lines: bytes, delimiter: int) -> tuple[int, int]:
    if b'"' not in lines:
        return len(lines), 0
    text = np.frombuffer(b'"' + lines + b"x" * SLACK, np.uint8).copy()
    outside = cut_records(text[1:], len(lines), delimiter)
    inside = cut_records(text, len(lines) + 1, delimiter) - 1
    return outside, max(inside, 0)


def _cut(dialect: Dialect, buffer: bytearray, filled: int) -> int:
    size = cut_lines(buffer, filled)
    if dialect.lenient or buffer.find(b'"', 0, size) < 0:
        return size
    return cut_records(np.frombuffer(buffer, np.uint8), size, dialect.delimiter)


@functools.cache
def _name_keys(names: tuple[str, ...]) -> Array:
    """Nothing where a row of data could pass for a header."""
    if len(names) < 2 or not all(name[:1].isalpha() for name in names):
        return np.empty(0, np.int64)
    return np.array([_name_key(name.encode()) for name in names])


def _name_key(name: bytes) -> int:
    return (int.from_bytes(name[:7], "little") | CASE_BITS) & ((1 << 8 * len(name[:7])) - 1) | min(len(name), 127) << 56


class _Records(GridPiece):
    def __init__(self, name: str, block: Block, dialect: Dialect, columns: Columns, request: Request) -> None:
        space, size, most_rows = block.workspace, block.size, block.size // 2
        super().__init__(name, columns, request, space, most_rows)
        self._width = dialect.width
        if problem := check_utf8(space.text[:size]):
            self.fatal = UnreadableError(problem[1], space.text.count(b"\n", 0, problem[0]) + 1)
            size = _cut(dialect, space.text, problem[0])
        text, cells = np.frombuffer(space.text, np.uint8), space.array("cells", size, np.int64)
        row_starts, lines = space.array("row_starts", most_rows, np.int64), space.array("lines", most_rows, np.int64)
        marks, counts = space.array("marks", size, np.uint32), np.zeros(4, np.int64)
        rows = split_records(
            text, size, dialect, Split(marks, cells, row_starts, lines, self.faults, self._fault_cells, counts)
        )
        self.line_count, cell_count, self.empty_rows, unclosed_line = counts.tolist()
        self.file_position = block.file_position
        if unclosed_line:
            cause = (
                'a quote is opened and not closed at the end of its cell; a quote inside a quoted cell is written ""'
            )
            self.fatal = UnreadableError(cause, unclosed_line)
        mark_headers(text, cells, row_starts, self.faults[:rows], _name_keys(tuple(columns.names)))
        storage, point = np.full(dialect.width, SPANS), ord(request.layout.schema.decimal)
        grid = Grid(text, cells, cells.view(np.float64), row_starts, np.arange(dialect.width), storage, point)
        self.hash(grid, rows, cell_count, size)

    def explain(self, row: int) -> str:
        if self.faults[row] == RAGGED:
            return f"the row has {self._fault_cells[2 * row]} cells, and the table has {self._width} columns"
        if self.faults[row] == STRAY_QUOTE:
            return 'a quoted cell goes on after its closing quote; a quote inside one is written ""'
        if self.faults[row] == OTHER_HEADER:
            return "this is a header that differs from the file's first; give joined files as separate inputs"
        return super().explain(row)
