"""Lays Arrow columns out as the grid that their CSV would give, so the features are the same."""

import numpy as np
import pyarrow as pa

from streamlearn.errors import quote
from streamlearn.features.schema import Kind
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, lane_numbers, load_vector, minimum, store, where
from streamlearn.readers.numbers import POINT
from streamlearn.readers.piece import Request, UnreadableError, Workspace
from streamlearn.readers.tables.cells import WHOLE_LIMIT
from streamlearn.readers.tables.columns import Columns
from streamlearn.readers.tables.grid import GridPiece
from streamlearn.readers.tables.grid_kernel import FLOATS, INTEGERS, LISTS, NULL, SECONDS, SPANS, Grid

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MOST_TEXT_BYTES = 2**31 - 2**20
# Columns that start a power of two apart would compete for the same lines of the processor's cache.
_COLUMN_GAP = 8


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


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
def _mark_nulls(validity: Array, first_bit: int, cells: Array, null: int) -> None:
    """`cells` includes the gap after the column, which may be overwritten."""
    for row in range(0, len(cells) - _COLUMN_GAP, 8):
        byte = first_bit + row >> 3
        bits = (validity[byte] | validity[minimum(byte + 1, len(validity) - 1)] << 8) >> (first_bit & 7)
        store(cells, row, where(bits >> lane_numbers(8) & 1 == 1, load_vector(cells, row, 8), null))


def _bytes(array: pa.Array, index: int) -> Array:
    return np.frombuffer(array.buffers()[index] or b"", np.uint8)


def _values(array: pa.Array, dtype: str, extra: int = 0) -> Array:
    """A fixed-width array's values or a string array's offsets, whatever stands in the null slots."""
    count, width = len(array) + extra, np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1] or b"", dtype, count, array.offset * width)


def _uuid_text(array: pa.Array) -> pa.Array:
    raw = _bytes(array, 1)[16 * array.offset : 16 * (array.offset + len(array))]
    digits = np.frombuffer(raw.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).view("S36").ravel()
    return pa.array(text, pa.binary(), mask=array.is_null().to_numpy(zero_copy_only=False))


def _simplify(array: pa.Array, kind: Kind) -> tuple[int, pa.Array]:
    """One of the grid's storages, and the array in a type that fits it."""
    if isinstance(array, pa.ExtensionArray):
        return _simplify(array.storage, kind)
    if pa.types.is_dictionary(array.type):
        return _simplify(array.dictionary_decode(), kind)
    if kind != Kind.TEXT:
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            return SECONDS, array if pa.types.is_timestamp(array.type) else array.cast(pa.timestamp("s"))
        if pa.types.is_integer(array.type):
            values = _values(array, str(array.type))
            if int(values.min(initial=0)) > -WHOLE_LIMIT and int(values.max(initial=0)) < WHOLE_LIMIT:
                return INTEGERS, array
        # A short float is one category with the decimal that it prints as, not with the double that it widens to.
        if pa.types.is_floating(array.type) and (kind != Kind.CATEGORICAL or array.type == pa.float64()):
            return FLOATS, array
    if array.type in (pa.string(), pa.binary()):
        return SPANS, array
    if pa.types.is_floating(array.type):
        # Ids become floats in pandas once one is missing, and Arrow would print them with an exponent.
        wide = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (abs(wide) < WHOLE_LIMIT) & (wide == np.floor(wide))
        integers = pa.array(np.where(whole, wide, 0).astype(np.int64), mask=~whole)
        return SPANS, integers.cast(pa.string()).fill_null(array.cast(pa.string()))
    if array.type == pa.binary(16):
        return SPANS, _uuid_text(array)
    is_binary = pa.types.is_fixed_size_binary(array.type) or pa.types.is_large_binary(array.type)
    return SPANS, array.cast(pa.binary() if is_binary else pa.string())


class ArrowRows(GridPiece):
    unit = "row"

    def __init__(
        self,
        path: str,
        arrays: dict[int, pa.Array],
        columns: Columns,
        request: Request,
        space: Workspace,
        position: int,
    ) -> None:
        rows = len(next(iter(arrays.values())))
        super().__init__(path, columns, request, space, rows)
        self.line_count, self.file_position = rows, position
        parts = {column: self._parts(column, array) for column, array in arrays.items()}
        simple = [array for _, _, array in parts.values()]
        cell_count = sum(len(array) + _COLUMN_GAP for array in simple) + rows * len(simple)
        text_bytes = sum(
            array.get_total_buffer_size() + len(array) for stored, _, array in parts.values() if stored == SPANS
        )
        if text_bytes > _MOST_TEXT_BYTES:
            raise UnreadableError(f"{rows:,} rows together exceed the limit of 2 GiB of text", 0)
        self._cells, self._cell_at = space.array("cells", cell_count, np.int64), 0
        self._strings, self._text_at = space.array("text", text_bytes, np.uint8), 0

        starts, storage = np.zeros((2, len(columns.names)), np.int64)
        for column, (stored, offsets, array) in parts.items():
            starts[column], storage[column] = self._append(stored, array), stored
            if offsets is not None:
                spans = offsets + starts[column]
                starts[column], storage[column] = self._cell_at, stored + LISTS
                self._take(rows)[:] = spans[:-1] | spans[1:] << 32
        self.faults[:rows] = 0
        space.array("lines", rows, np.int64)[:rows] = np.arange(1, rows + 1)
        grid = Grid(self._strings, self._cells, self._cells.view(np.float64), np.arange(rows), starts, storage, POINT)
        self.hash(grid, rows, self._cell_at, self._text_at)

    def _parts(self, column: int, array: pa.Array) -> tuple[int, Array | None, pa.Array]:
        """The storage, each list's start among the values if there are lists, and the values."""
        name, plan, offsets = self._columns.names[column], self._columns.plan, None
        is_role = column in (plan.label, plan.weight, plan.tag)
        kind = Kind.TEXT if is_role else self._columns.kinds[name]
        try:
            if not is_role and is_list(array.type):
                offsets = np.append(0, array.value_lengths().fill_null(0).to_numpy().cumsum(dtype=np.int64))
                array, kind = array.flatten(), Kind.CATEGORICAL if kind == Kind.AUTOMATIC else kind
            stored, simple = _simplify(array, kind)
        except pa.ArrowException:
            problem = f"the column {quote(name)} holds {array.type}, which can't be used; leave it out with --drop"
            raise UnreadableError(problem, 0) from None
        return stored, offsets, simple

    def _take(self, count: int) -> Array:
        self._cell_at += count
        return self._cells[self._cell_at - count : self._cell_at]

    def _append(self, stored: int, array: pa.Array) -> int:
        """Returns where the array's cells start."""
        start, cells, null = self._cell_at, self._take(len(array) + _COLUMN_GAP)[: len(array)], NULL
        if not len(array):
            return start
        if stored == SPANS:
            offsets, data, null = _values(array, "int32", 1), _bytes(array, 2), 0
            self._text_at = _copy_text(offsets, data, self._strings, self._text_at, cells)
        elif stored == FLOATS:
            cells.view(np.float64)[:], null = _values(array, f"float{array.type.bit_width}"), -1
        elif stored == SECONDS:
            np.floor_divide(_values(array, "int64"), _PER_SECOND[array.type.unit], out=cells)
        else:
            cells[:] = _values(array, str(array.type))
        if array.null_count:
            _mark_nulls(_bytes(array, 0), array.offset, self._cells[start : self._cell_at], null)
        return start
