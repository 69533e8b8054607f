"""Gives rows another row's values in one column or namespace."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.batch import SLACK, Batch
from streamlearn.features.groups import PAIRED
from streamlearn.features.layout import Layout
from streamlearn.features.tokens import CONSTANT_NAMESPACE
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar

# A swapped batch has about this many cells.
_PART_CELLS = 2**19


class _Swap(NamedTuple):
    source: Batch
    columns: Array  # of each feature
    column: int
    donors: Array  # for each row from `first_row` on
    first_row: int


class Swaps:
    """Rows as readers give them, before any interactions. A column is known by its place among `ids`."""

    def __init__(self, batch: Batch, layout: Layout, ids: Sequence[int]) -> None:
        """`ids` has the namespace id of every column, in the order in which rows have them."""
        self._batch = batch
        self._number_places = {list(layout.kinds).index(name): at for at, name in enumerate(layout.number_columns)}
        self._columns = _column_numbers(batch.namespaces[: batch.offsets[-1]], layout, ids)
        self._sizes = np.diff(batch.offsets)

    def runs(self, donors: Array) -> list[slice]:
        """Runs of rows that take bounded memory, whichever column is swapped."""
        cells = (self._sizes + self._sizes[donors] + self._batch.numbers.shape[1]).cumsum()
        starts = np.unique(cells // _PART_CELLS, return_index=True)[1].tolist()
        return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(donors)], strict=True)]

    def swapped(self, column: int, run: slice, donors: Array) -> Batch:
        """A run of the rows, each with what its donor has in the column."""
        donors = donors[run]
        rows = self._batch.slice(run.start, run.stop)
        room = self._sizes[run].sum() + self._sizes[donors].sum() + SLACK
        hashes, values, namespaces = (np.zeros(room, kind) for kind in (np.uint32, np.float32, np.uint32))
        rows = rows._replace(offsets=np.zeros_like(rows.offsets), hashes=hashes, values=values, namespaces=namespaces)
        _swap_features(_Swap(self._batch, self._columns, column, donors, run.start), rows)
        if column not in self._number_places:
            return rows
        numbers = rows.numbers.copy()
        place = self._number_places[column]
        numbers[:, place] = self._batch.numbers[donors, place]
        return rows._replace(numbers=numbers)


def _column_numbers(namespaces: Array, layout: Layout, ids: Sequence[int]) -> Array:
    """Each feature's column. The constant comes after them all."""
    known = np.array([*ids, CONSTANT_NAMESPACE | PAIRED], np.uint32)
    order = known.argsort().astype(np.int32)
    columns = np.empty(len(namespaces), np.int32)
    for start in range(0, len(namespaces), _PART_CELLS):
        part = slice(start, start + _PART_CELLS)
        columns[part] = order[known[order].searchsorted(namespaces[part] & layout.name_bits | PAIRED)]
    return columns


@inline
def _place_of_column(swap: _Swap, row: Scalar) -> Scalar:
    """Where a row has the column, or else would. Order matters to n-grams, and to a letter crossed with itself."""
    start, end = swap.source.offsets[row], swap.source.offsets[row + 1]
    place = end
    for at in range(start, end):
        if swap.columns[at] == swap.column:
            return at
        if swap.columns[at] > swap.column:
            place = min(place, at)
    return place


@inline
def _copy(swap: _Swap, start: Scalar, end: Scalar, is_in_column: Scalar, target: Batch, count: Scalar) -> Scalar:
    """Append the features of a span that are in the column, or those that aren't. Returns the new count."""
    source = swap.source
    for at in range(start, end):
        target.hashes[count], target.values[count] = source.hashes[at], source.values[at]
        target.namespaces[count] = source.namespaces[at]
        count += (swap.columns[at] == swap.column) == is_in_column
    return count


@kernel
def _swap_features(swap: _Swap, target: Batch) -> None:
    offsets, count = swap.source.offsets, 0
    for number in range(len(swap.donors)):
        row, donor = swap.first_row + number, swap.donors[number]
        place = _place_of_column(swap, row)
        count = _copy(swap, offsets[row], place, False, target, count)
        count = _copy(swap, offsets[donor], offsets[donor + 1], True, target, count)
        count = _copy(swap, place, offsets[row + 1], False, target, count)
        target.offsets[number + 1] = count
