"""A hashed block of a table, which can name its features and explain its bad rows."""

import struct
from collections.abc import Callable

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, SLACK, Batch
from streamlearn.errors import DataError, quote
from streamlearn.features import groups
from streamlearn.features.bins import bin_name
from streamlearn.features.layout import Kind
from streamlearn.features.tokens import CONSTANT_NAMESPACE
from streamlearn.labels.target import explain_label
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import Block
from streamlearn.readers.piece import Piece, Request, UnreadableError, Workspace
from streamlearn.readers.tables import grid_kernel
from streamlearn.readers.tables.columns import Columns
from streamlearn.readers.tables.grid_kernel import FLOATS, LISTS, SPANS, Grid, Work, hash_grid, plain_steps
from streamlearn.readers.tables.normal_form import normalize
from streamlearn.readers.tables.number_kernel import fill_numbers
from streamlearn.readers.tables.time_kernel import read_times
from streamlearn.readers.tables.word_kernel import WORD_BYTES, letter_table

_CAUSES = {
    grid_kernel.BAD_LABEL: "{label}",
    grid_kernel.BAD_WEIGHT: "the weight {cell} is not a finite number of 0 or more",
    grid_kernel.NOT_A_NUMBER: "{cell} in the column {column} is not a finite number; empty the cell, "
    "or name the column in --categorical or --drop",
    grid_kernel.AMBIGUOUS_NUMBER: "{cell} in the column {column} looks like a number with a thousands separator or "
    "another decimal mark; give --thousands or --decimal, or name the column in --categorical, or if it holds "
    "several ids, in --split or --text",
    grid_kernel.AMBIGUOUS_DATE: "{cell} in the column {column} looks like a date, whose day and month can't be told "
    "apart; give the --date-order that fits it, dmy or mdy, or name the column in --categorical or --drop",
    grid_kernel.TOO_MANY: f"the row exceeds the limit of {MAX_ROW_FEATURES:,} features",
}
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def put_constants(block: Block, columns: Columns) -> Array:
    """Write the constants after a block's text, and return their spans."""
    start = block.size + SLACK
    text = columns.constant_text
    if start + len(text) + SLACK > len(block.workspace.text):
        raise UnreadableError("the values in the names of its folders exceed the limit of 4 KiB", 0)
    block.workspace.text[start : start + len(text)] = text
    return columns.constant_spans(start)


class GridPiece(Piece):
    """A subclass lays out the grid and the line numbers, and then calls `hash`."""

    def __init__(self, name: str, columns: Columns, request: Request, space: Workspace, most_rows: int) -> None:
        super().__init__(name)
        self._columns = columns
        self._request = request
        self._space = space
        self._most_rows = most_rows
        self.faults = space.array("faults", most_rows, np.uint8)
        self._fault_cells = space.array("fault_cells", 2 * most_rows, np.int64)

    def hash(self, grid: Grid, rows: int, cells: int, text_bytes: int) -> None:
        """Fill `batch` from a grid with so many cells, and so much text."""
        space = self._space
        features = (groups.MOST_NUMBER_FEATURES if self._columns.plan.is_fine else 2) * cells + text_bytes // 2 + rows
        markers, payloads = (np.empty(features + SLACK if self._request.named else 0, np.int64) for _ in range(2))
        word = space.array("word", WORD_BYTES, np.uint8)
        self._grid = grid
        steps = plain_steps(grid, self._columns.plan)
        has_words = Kind.TEXT in self._columns.plan.kinds
        letters = letter_table(is_unicode=has_words and not grid.spelling.is_plain)
        self._work = Work(
            space.queue, space.label_rule, letters, word, self.faults, self._fault_cells, markers, payloads, steps
        )
        numbers = self._columns.numbers
        batch = space.batch(self._most_rows, features, text_bytes, self)
        batch = batch._replace(numbers=space.matrix(rows, len(numbers)))
        if not grid.spelling.is_plain and not self._is_ascii(text_bytes):
            normalize(grid, rows, self._loose_columns(), self.faults, text_bytes)
        if numbers.size:
            fill_numbers(grid, rows, numbers, self._columns.strict, batch.numbers, self._work)
        hash_grid(grid, rows, self._columns.plan, batch, self._work)
        self.batch, self.faults = batch.slice(0, rows), self.faults[:rows]

    def _is_ascii(self, text_bytes: int) -> bool:
        return bool(self._grid.text[:text_bytes].max(initial=0) < 0x80) and self._columns.constant_text.isascii()

    def _loose_columns(self) -> Array:
        """The places of those whose exact text doesn't matter. A list's items are categories unless it is --text."""
        names = self._columns.names
        kinds = self._columns.kinds
        storage = self._grid.storage
        exact = (Kind.CATEGORICAL, Kind.SPLIT)
        places = [at for at, name in enumerate(names) if name in kinds and kinds[name] not in exact]
        return np.array([at for at in places if storage[at] < LISTS or kinds[names[at]] == Kind.TEXT], np.int64)

    def tagged_by(self, name: str, rows: Batch) -> Batch:
        """A run of this block's rows, with a column that was read as text in place of their tags."""
        # A cell that is the same for every row has its text only once.
        tags = np.empty(len(self._grid.text) + rows.rows * self._columns.constant_bytes, np.uint8)
        rows = rows._replace(tags=tags, tag_offsets=np.zeros(rows.rows + 1, np.int64))
        grid_kernel.read_tags(self._grid, *self._place_of_text(name, rows), rows)
        return rows

    def times_in(self, name: str, rows: Batch, *, takes_numbers: bool) -> Array:
        """For a run of this block's rows, a column that was read as text, as `read_times` gives it."""
        times = np.empty(rows.rows, np.int64)
        read_times(self._grid, *self._place_of_text(name, rows), rows, takes_numbers, times)
        return times

    def _place_of_text(self, name: str, rows: Batch) -> tuple[int, int]:
        """The column and the first row in the grid."""
        column = self._columns.names.index(name)
        if self._grid.storage[column] != SPANS:
            raise DataError(f"{rows.place(0)}: the column {quote(name)} holds lists, not one value a row")
        return column, int(self.batch.lines.searchsorted(rows.lines[0]))

    def explain(self, row: int) -> str:
        column, at = self._fault_cells[2 * row : 2 * row + 2].tolist()
        storage = self._grid.storage[column] % LISTS
        cell = int(self._grid.cells[at])
        text = self._text(cell) if storage == SPANS else str(self._grid.floats[at] if storage == FLOATS else cell)
        label = explain_label(text, self._request.target)
        name = quote(self._columns.names[column])
        return _CAUSES[self.faults[row]].format(cell=quote(text), column=name, label=label)

    def label_name(self, line: int, label: float) -> str:
        grid = self._grid
        row = self.batch.lines.searchsorted(line)
        return self._text(int(grid.cells[grid.row_starts[row] + grid.column_starts[self._columns.plan.label]]))

    def feature_name(self, at: int) -> str:
        if self.batch.namespaces[at] == CONSTANT_NAMESPACE:
            return "Constant"
        plan = self._columns.plan
        namespace = self.batch.namespaces[at] & self._request.layout.name_bits | groups.PAIRED
        column = self._columns.names[plan.columns[(plan.namespaces == namespace).argmax()]]
        part = self._part_name(int(self._work.markers[at]), int(self._work.payloads[at]))
        return f"{column}^{part}" if part else column

    def _part_name(self, marker: int, payload: int) -> str:
        names: dict[int, Callable[[], str]] = {
            groups.BIN: lambda: bin_name(payload),
            groups.BIN3: lambda: bin_name(payload, 3),
            groups.BIN6: lambda: bin_name(payload, 6),
            groups.BIN9: lambda: bin_name(payload, 9),
            groups.ABSENT: lambda: "missing",
            groups.EXACT: lambda: str(payload),
            groups.HOUR: lambda: f"hour={payload}",
            groups.WEEKDAY: lambda: f"weekday={_WEEKDAYS[payload]}",
            groups.TRUTH: lambda: "true" if payload else "false",
            groups.DECIMAL: lambda: f"{struct.unpack('d', struct.pack('q', payload << 12))[0]:.11g}",
            groups.INSTANT: lambda: str(np.datetime64(payload, "s")),
            groups.VALUE: lambda: f":{payload}" if payload else "",
            groups.CATEGORY: lambda: self._text(payload),
            groups.WORD: lambda: self._word(payload),
        }
        return names[marker]()

    def _word(self, span: int) -> str:
        lower = self._bytes(span).lower().decode(errors="backslashreplace")
        return lower if self._grid.spelling.is_plain else lower.lower()

    def _bytes(self, span: int) -> bytes:
        return self._grid.text[span & 0xFFFFFFFF : span >> 32].tobytes().strip()

    def _text(self, span: int) -> str:
        return self._bytes(span).decode(errors="backslashreplace")
