"""Reads CSV and TSV."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from streamlearn.batch import SLACK
from streamlearn.features.layout import Header, Layout
from streamlearn.features.tokens import name_bytes
from streamlearn.files.sources import Source, Span
from streamlearn.labels.target import Target
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import (
    GRAIN_BYTES,
    Block,
    Cutter,
    TextReader,
    cut_lines,
    joined_block,
    line_start,
    with_most_lines,
)
from streamlearn.readers.formats import Cuts, Small, example_columns
from streamlearn.readers.piece import MOST_BLOCK_CELLS, Piece, Request, Tasks, UnreadableError
from streamlearn.readers.tables.cells import Spelling
from streamlearn.readers.tables.columns import Columns, match_columns
from streamlearn.readers.tables.grid import GridPiece, put_constants
from streamlearn.readers.tables.grid_kernel import OTHER_HEADER, RAGGED, SPANS, STRAY_QUOTE, Grid
from streamlearn.readers.tables.header import DELIMITERS, HeaderLine, check_block, check_utf8, find_header
from streamlearn.readers.tables.split_kernel import CASE_BITS, Dialect, Split, cut_records, mark_headers, split_records
from streamlearn.settings.input import Reading, Schema

_QUOTES = 'a quote inside one is written "", or give --backslash if it is written \\", as Spark does'
_UNCLOSED_QUOTE = f"a quote is opened and not closed at the end of its cell; {_QUOTES}"
_NO_CELLS = np.zeros(0, np.int64)


class TsvReader(TextReader):
    """Reads delimited text in which a quote is usually a plain character."""

    dialect = "tsv"
    allows_lone_returns = True

    def __init__(self, source: Source, request: Request, resources: contextlib.ExitStack) -> None:
        super().__init__(source, request, resources)
        self.line = find_header(self.text, self.dialect, request, source.partitions.keys())
        self.header = self.line and Header(self.name, self.line.names)

    @classmethod
    def example(cls, rows: Sequence[Sequence[float]]) -> bytes:
        delimiter = DELIMITERS[cls.dialect][0]
        return "".join(delimiter.join(map(str, row)) + "\n" for row in [example_columns(rows), *rows]).encode()

    def tasks(self, request: Request, span: Span | None) -> Tasks:
        line = self.line
        if not line or not self.header:
            return
        if line.has_title:
            request.warn_once("title", [""], lambda _: f"{self.name}: {_title(line)}")
        columns = match_columns(self.header, request, self.source)
        if span:
            self.text.narrow(span)
        yield lambda: 0 if span and span.start else line.lines
        dialect = self._dialect_for(line, request)
        cut: Cutter = functools.partial(whole_records, dialect)
        if len(columns.constants) > dialect.width:
            cut = with_most_lines(cut, max(MOST_BLOCK_CELLS // len(columns.names), 1))
        for block in self.text.blocks(request.workspace, cut):
            yield functools.partial(_RecordsPiece, self.name, block, dialect, columns, request)

    @classmethod
    def read_small(cls, source: Source, request: Request) -> Small | None:
        """Files are joined with their headers, which the splitter passes over as it does those of `cat`."""
        small = super().read_small(source, request)
        schema = request.layout.schema
        if not small or not small.content or check_utf8(small.content):
            return None
        first = small.content[: small.content.index(b"\n")].rstrip(b"\r")
        if not schema.no_header:
            return small._replace(shape=(small.shape, first))
        named = [name for name in schema.columns[:2] if not name.isdigit()]
        is_plain = not any(name_bytes(name) in first.lower() for name in named)
        delimiter = (schema.delimiter or DELIMITERS[cls.dialect][0]).encode()
        return small._replace(shape=(small.shape, first.count(delimiter))) if is_plain and delimiter in first else None

    def joined(self, files: Sequence[Small], request: Request) -> Callable[[], Piece] | None:
        line = self.line
        if not line or not self.header or line.lines > 1:
            return None
        dialect = self._dialect_for(line, request)
        if not all(_ends_outside_quotes(dialect, each.content) for each in files):
            return None
        columns = match_columns(self.header, request, self.source)
        columns = columns.in_files([each.source for each in files], [each.lines for each in files])
        return functools.partial(_RecordsPiece, self.name, joined_block(files, request), dialect, columns, request)

    def _dialect_for(self, line: HeaderLine, request: Request) -> Dialect:
        # In a table of one column, an empty row is only a blank line.
        keeps_empty_rows = request.target is Target.UNUSED and len(line.names) > 1
        return dialect_of(line, self.dialect, request.layout.schema, keeps_empty_rows=keeps_empty_rows)


class CsvReader(TsvReader):
    """Reads delimited text in which a quoted cell may hold line breaks."""

    dialect = "csv"

    @classmethod
    def cuts(cls, source: Source, request: Request) -> Cuts:
        return super().cuts(source, request)._replace(survey=functools.partial(record_ends, request.layout))


def _ends_outside_quotes(dialect: Dialect, text: bytes) -> bool:
    return b'"' not in text or whole_records(dialect, bytearray(text + b"x" * SLACK), len(text)) == len(text)


def _title(line: HeaderLine) -> str:
    return f"the header is on line {line.lines}; what is above it is not read"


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
                outside, inside = _last_record_ends(lines, ord(reader.line.delimiter), layout.schema.backslash)
                ends.append((stop, outside and start + outside, inside and start + inside))
    return np.array(ends, np.int64).reshape(-1, 3)


def _last_record_ends(lines: bytes, delimiter: int, backslash: bool) -> tuple[int, int]:
    if b'"' not in lines:
        return len(lines), 0
    text = np.frombuffer(b'"' + lines + b"x" * SLACK, np.uint8).copy()
    outside = cut_records(text[1:], len(lines), delimiter, backslash)
    inside = cut_records(text, len(lines) + 1, delimiter, backslash) - 1
    return outside, max(inside, 0)


def dialect_of(header: HeaderLine, kind: str, schema: Schema, *, keeps_empty_rows: bool) -> Dialect:
    """How to split the rows below a header. `kind` is "csv" or "tsv", and decides what a quote means."""
    return Dialect(
        delimiter=ord(header.delimiter),
        lenient=kind == "tsv",
        backslash=schema.backslash,
        width=len(header.names),
        keeps_empty_rows=keeps_empty_rows,
        header=np.frombuffer(header.written, np.uint8),
    )


def whole_records(dialect: Dialect, buffer: bytearray, filled: int) -> int:
    """The size of the whole records at the start of a buffer."""
    size = cut_lines(buffer, filled)
    if dialect.lenient or buffer.find(b'"', 0, size) < 0:
        return size
    return cut_records(np.frombuffer(buffer, np.uint8), size, dialect.delimiter, dialect.backslash)


@functools.cache
def _name_keys(names: tuple[str, ...]) -> Array:
    """Nothing where a row of data could pass for a header."""
    if len(names) < 2 or not all(name[:1].isalpha() for name in names):
        return np.empty(0, np.int64)
    return np.array([_name_key(name.encode()) for name in names])


def _name_key(name: bytes) -> int:
    return (int.from_bytes(name[:7], "little") | CASE_BITS) & ((1 << 8 * len(name[:7])) - 1) | min(len(name), 127) << 56


class Records:
    """A block split into rows of cells. The arrays are its workspace's, and last until that is used again.

    A cell is a span of `text`, with its start in the low 32 bits and its end in the high ones. `lines` count from the
    block's start. `fatal` is what stopped the splitting after the last row, if anything did.
    """

    def __init__(self, block: Block, dialect: Dialect, names: Sequence[str], spare_cells: int = 0) -> None:
        """Each whole row is followed by so many cells for the caller to fill."""
        space = block.workspace
        self._width = dialect.width
        self.size = block.size
        self.fatal: UnreadableError | None = None
        problem = check_block(block)
        if problem:
            at, cause = problem
            self.fatal = UnreadableError(cause, space.text.count(b"\n", 0, at) + 1)
            self.size = whole_records(dialect, space.text, at)

        # A row takes two bytes or more, unless a blank line is one.
        most_rows = block.size if dialect.keeps_empty_rows and dialect.width == 1 else block.size // 2
        split = Split(
            marks=space.array("marks", self.size, np.uint32),
            cells=space.array("cells", self.size + self.size // dialect.width * spare_cells, np.int64),
            row_starts=space.array("row_starts", most_rows, np.int64),
            lines=space.array("lines", most_rows, np.int64),
            faults=space.array("faults", most_rows, np.uint8),
            fault_cells=space.array("fault_cells", 2 * most_rows, np.int64),
            counts=np.zeros(4, np.int64),
            spare_cells=spare_cells,
        )
        self.text = np.frombuffer(space.text, np.uint8)
        self.rows = split_records(self.text, self.size, dialect, split)
        self.line_count, self.cell_count, self.empty_rows, unclosed_line = split.counts.tolist()
        if unclosed_line:
            self.fatal = UnreadableError(_UNCLOSED_QUOTE, unclosed_line)

        self.cells, self.row_starts = split.cells, split.row_starts
        self.lines, self.faults = split.lines[: self.rows], split.faults[: self.rows]
        self._fault_cells = split.fault_cells
        mark_headers(self.text, self.cells, self.row_starts, self.faults, _name_keys(tuple(names)))

    def explain(self, row: int) -> str | None:
        """Why the row is bad, if it is for the way that it splits."""
        if self.faults[row] == RAGGED:
            return f"the row has {self._fault_cells[2 * row]} cells, and the table has {self._width} columns"
        if self.faults[row] == STRAY_QUOTE:
            return f"a quoted cell goes on after its closing quote; {_QUOTES}"
        if self.faults[row] == OTHER_HEADER:
            return "this is a header that differs from the file's first; give joined files as separate inputs"
        return None


class _RecordsPiece(GridPiece):
    """A block's records, hashed. The two share the workspace's arrays of faults and of lines."""

    def __init__(self, name: str, block: Block, dialect: Dialect, columns: Columns, request: Request) -> None:
        super().__init__(name, columns, request, block.workspace, most_rows=block.size // 2)
        # All the columns that the file lacks share one empty cell.
        constants, slots = np.zeros((0, 1), np.int64), _NO_CELLS
        if columns.constants:
            constants, slots = np.unique(put_constants(block, columns), axis=0, return_inverse=True)
        self._records = records = Records(block, dialect, columns.names[: dialect.width], len(constants))
        whole = np.flatnonzero(records.faults == 0) if len(constants) else _NO_CELLS
        for slot, spans in enumerate(constants, dialect.width):
            records.cells[records.row_starts[whole] + slot] = spans[columns.ends.searchsorted(records.lines[whole])]
        self.line_count = records.line_count
        self.empty_rows = records.empty_rows
        self.fatal = records.fatal
        self.file_position = block.file_position
        grid = Grid(
            records.text,
            records.cells,
            records.cells.view(np.float64),
            records.row_starts,
            np.append(np.arange(dialect.width), dialect.width + slots.ravel()),
            np.full(len(columns.names), SPANS),
            Spelling.of(request.layout.schema, is_text=True),
        )
        cells = records.cell_count + records.rows * len(slots)
        self.hash(grid, records.rows, cells, records.size + records.rows * columns.constant_bytes)

    def explain(self, row: int) -> str:
        return self._records.explain(row) or super().explain(row)
