"""Lays Arrow columns out as the grid that their CSV would give, so the features are the same."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamlearn.errors import quote
from streamlearn.features.layout import Kind
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, lane_numbers, load_vector, minimum, store, where
from streamlearn.readers.piece import Request, UnreadableError, Workspace
from streamlearn.readers.tables.arrow_types import buffer_bytes, buffer_values, simplify
from streamlearn.readers.tables.cells import Spelling
from streamlearn.readers.tables.columns import Columns
from streamlearn.readers.tables.grid import GridPiece
from streamlearn.readers.tables.grid_kernel import FLOATS, LISTS, NULL, SECONDS, SPANS, Grid
from streamlearn.readers.tables.nesting import is_list

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MOST_TEXT_BYTES = 2**31 - 2**20
# Columns that start a power of two apart would compete for the same lines of the processor's cache.
_COLUMN_GAP = 8


@kernel
def _copy_text(offsets: Array, data: Array, text: Array, text_at: int, cells: Array) -> int:
    """Append each string and a separator to the text, and return its new size. It overwrites 15 more bytes."""
    for row in range(len(cells)):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        if length <= 16 and start + 16 <= len(data):
            store(text, text_at, load_vector(data, start, 16))
        else:
            for at in range(length):
                text[text_at + at] = data[start + at]
        text[text_at + length] = 0
        cells[row] = text_at | (text_at + length) << 32
        text_at += length + 1
    return text_at


@kernel
def _look_up(table: Array, indices: Array, cells: Array) -> None:
    for row in range(len(cells)):
        cells[row] = table[indices[row]]


@kernel
def _mark_nulls(validity: Array, first_bit: int, cells: Array, null: int) -> None:
    """`cells` includes the gap after the column, which may be overwritten."""
    for row in range(0, len(cells) - _COLUMN_GAP, 8):
        byte = first_bit + row >> 3
        bits = (validity[byte] | validity[minimum(byte + 1, len(validity) - 1)] << 8) >> (first_bit & 7)
        store(cells, row, where(bits >> lane_numbers(8) & 1 == 1, load_vector(cells, row, 8), null))


class Part(NamedTuple):
    """A column, ready to be laid out."""

    storage: int
    array: pa.Array
    list_starts: Array | None = None  # among the values of `array`, if the column holds lists
    lookup: tuple[Array, Array] | None = None  # HASHED cells and each row's index to them; `array` has the nulls


def unusable(name: str, array: pa.Array) -> UnreadableError:
    """The error for a column of a type that has no features."""
    return UnreadableError(
        f"the column {quote(name)} holds {array.type}, which can't be used; leave it out with --drop", 0
    )


def _repeated(cells: Sequence[bytes], ends: Array, rows: int) -> pa.Array:
    files = ends.searchsorted(np.arange(rows), "right").astype(np.int32)
    return pa.DictionaryArray.from_arrays(files, pa.array([cell.strip() for cell in cells], pa.binary()))


class ArrowGrid(GridPiece):
    unit = "row"

    def __init__(
        self,
        name: str,
        arrays: dict[int, pa.Array],
        rows: int,
        columns: Columns,
        request: Request,
        space: Workspace,
        position: int,
    ) -> None:
        """`arrays` has the cells of each column to read, by its place, but for the constants."""
        super().__init__(name, columns, request, space, rows)
        self.line_count = rows
        self.file_position = position
        arrays = arrays | {place: _repeated(cells, columns.ends, rows) for place, cells in columns.constants.items()}
        parts = {column: self.part(column, array) for column, array in arrays.items()}
        cell_count = sum(len(part.array) + _COLUMN_GAP + rows for part in parts.values())
        texts = [part.array for part in parts.values() if part.storage == SPANS]
        text_bytes = sum(array.get_total_buffer_size() + len(array) for array in texts)
        if text_bytes > _MOST_TEXT_BYTES:
            raise UnreadableError(f"{rows:,} rows together exceed the limit of 2 GiB of text", 0)
        self._cells = space.array("cells", cell_count, np.int64)
        self._cell_at = 0
        self._strings = space.array("text", text_bytes, np.uint8)
        self._text_at = 0

        starts, storage = np.zeros((2, len(columns.names)), np.int64)
        for column, part in parts.items():
            starts[column], storage[column] = self._append(part), part.storage
            if part.list_starts is not None:
                spans = part.list_starts + starts[column]
                starts[column], storage[column] = self._cell_at, part.storage + LISTS
                self._take(rows)[:] = spans[:-1] | spans[1:] << 32
        self.faults[:rows] = 0
        space.array("lines", rows, np.int64)[:rows] = np.arange(1, rows + 1)
        spelling = Spelling.of(request.layout.schema, is_text=False)
        grid = Grid(
            self._strings, self._cells, self._cells.view(np.float64), np.arange(rows), starts, storage, spelling
        )
        self.hash(grid, rows, self._cell_at, self._text_at)

    def part(self, column: int, array: pa.Array) -> Part:
        name = self._columns.names[column]
        offsets = None
        is_text = column in self._columns.as_text
        kind = Kind.TEXT if is_text else self._columns.kinds[name]
        whole = array
        if is_text and is_list(array.type):
            raise UnreadableError(f"the column {quote(name)} holds lists, not one value a row", 0)
        try:
            if is_list(array.type):
                offsets = np.append(0, array.value_lengths().fill_null(0).to_numpy().cumsum(dtype=np.int64))
                array, kind = array.flatten(), Kind.CATEGORICAL if kind == Kind.AUTOMATIC else kind
            stored, simple = simplify(array, kind, is_plain=self._request.layout.schema.plain_cells)
        except pa.ArrowIndexError as error:
            raise UnreadableError(f"the column {quote(name)} is damaged ({error})", 0) from None
        except pa.ArrowException:
            raise unusable(name, whole) from None
        return Part(stored, simple, offsets)

    def _take(self, count: int) -> Array:
        self._cell_at += count
        return self._cells[self._cell_at - count : self._cell_at]

    def _append(self, part: Part) -> int:
        """Returns where the cells start."""
        stored, array = part.storage, part.array
        start = self._cell_at
        cells = self._take(len(array) + _COLUMN_GAP)[: len(array)]
        null = NULL
        if not len(array):
            return start
        if part.lookup:
            _look_up(*part.lookup, cells)
            null = 0
        elif stored == SPANS:
            offsets = buffer_values(array, "int32", 1)
            data = buffer_bytes(array, 2)
            null = 0
            self._text_at = _copy_text(offsets, data, self._strings, self._text_at, cells)
        elif stored == FLOATS:
            cells.view(np.float64)[:], null = buffer_values(array, f"float{array.type.bit_width}"), -1
        elif stored == SECONDS:
            np.floor_divide(buffer_values(array, "int64"), _PER_SECOND[array.type.unit], out=cells)
        else:
            cells[:] = buffer_values(array, str(array.type))
        if array.null_count:
            _mark_nulls(buffer_bytes(array, 0), array.offset, self._cells[start : self._cell_at], null)
        return start
