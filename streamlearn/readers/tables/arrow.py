"""Hashes Arrow columns. Where a column repeats few values, each is hashed once, and the rows look their features up."""

import functools

import numpy as np
import pyarrow as pa

from streamlearn.features.layout import Kind
from streamlearn.native.primitives import Array
from streamlearn.readers.piece import Workspace
from streamlearn.readers.tables.arrow_grid import ArrowGrid, Part
from streamlearn.readers.tables.arrow_types import buffer_values
from streamlearn.readers.tables.grid_kernel import HASHED, Plan, hashes_in

# They keep the time and the memory that entries take in proportion to a batch's.
LEAST_LOOKUP_ROWS, _ENTRIES_PER_ROW = 1024, 4
_PLAIN_KINDS = (Kind.AUTOMATIC, Kind.CATEGORICAL)


class ArrowRows(ArrowGrid):
    """The entries that a column's rows refer to are its dictionary, or for small counts all the numbers up to them."""

    def part(self, column: int, array: pa.Array) -> Part:
        name = self._columns.names[column]
        is_dictionary = isinstance(array, pa.DictionaryArray)
        indices = array.indices if is_dictionary else array
        kind = None if self._request.named or column in self._columns.as_text else self._columns.kinds.get(name)
        # The fine rule gives a number too many features for a cell to hold.
        may_look_up = kind in _PLAIN_KINDS and (
            is_dictionary or kind == Kind.CATEGORICAL or not self._columns.plan.is_fine
        )
        if may_look_up and len(array) >= LEAST_LOOKUP_ROWS and pa.types.is_integer(indices.type):
            numbers = buffer_values(indices, str(indices.type))
            numbers = numbers if numbers.dtype == np.int32 else numbers.astype(np.int64, copy=False)
            top = int(numbers.view(f"u{numbers.itemsize}").max())  # huge if any is negative
            size = len(array.dictionary) if is_dictionary else 1 << top.bit_length()
            if top < size <= _ENTRIES_PER_ROW * len(array):
                entries = array.dictionary if is_dictionary else _numbers_below(size)
                hashed = self._hashed(column, entries, (name, 0 if is_dictionary else size))
                if hashed is not None:
                    return Part(HASHED, indices, lookup=(hashed, numbers))
        return super().part(column, array)

    def _hashed(self, column: int, entries: pa.Array, key: tuple[str, int]) -> Array | None:
        known, cells = self._request.lookups.get(key, (None, None))
        if known is not entries and (known is None or not known.equals(entries)):
            cells = self._hash_alone(column, entries)
            self._request.lookups[key] = entries, cells
        return cells

    def _hash_alone(self, column: int, entries: pa.Array) -> Array | None:
        """The entries as HASHED cells, or None if one of them is bad or a cell would misstate it."""
        plan = self._columns.plan
        nothing = np.empty(0, np.int64)
        own = plan.columns == column
        plan = Plan(
            plan.columns[own], plan.kinds[own], plan.seeds[own], plan.namespaces[own], -1, -1, -1, False, plan.is_fine
        )
        alone = self._columns._replace(plan=plan, numbers=nothing, strict=nothing, constants={})
        space = Workspace(self._space.label_rule)
        piece = ArrowGrid(self.name, {column: entries}, len(entries), alone, self._request, space, 0)
        hashes = piece.batch.hashes
        namespaces = piece.batch.namespaces
        offsets = piece.batch.offsets
        del piece.batch  # the two refer to each other, and would wait for the garbage collector
        counts = np.diff(offsets)
        if plan.is_fine:
            is_category = namespaces[offsets[:-1]] == plan.namespaces[0]
            return None if piece.faults.any() else _fine_cells(entries, hashes[offsets[:-1]], is_category)
        pairs = np.stack([hashes[place:][offsets[:-1]] * (counts > place) for place in (0, 1)], axis=1)
        cells: Array = pairs.view(np.int64).ravel()
        return None if piece.faults.any() or (hashes_in(cells) != counts).any() else cells


def _fine_cells(entries: pa.Array, hashes: Array, is_category: Array) -> Array | None:
    """None unless each entry that is no category is plainly a whole number, as some hexadecimal ids are."""
    cells: Array = hashes.astype(np.int64)
    try:
        wholes = entries.filter(~is_category).cast(pa.string()).cast(pa.int64()).to_numpy()
    except pa.ArrowException:
        return None
    cells[~is_category] = -1 - wholes
    return cells if cells.all() and (wholes >= 0).all() else None


@functools.cache
def _numbers_below(size: int) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), size, [None, pa.py_buffer(np.arange(size, dtype=np.int64))])
