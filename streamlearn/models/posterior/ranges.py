"""The least and the greatest number that each column has had. A number beyond them is scored as the nearer one."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import SLACK, Batch
from streamlearn.features.groups import COLUMN_SHIFT, MOST_NUMBER_FEATURES, column_of, holds_number
from streamlearn.features.layout import Layout
from streamlearn.models.arrays import Arrays
from streamlearn.models.base import Contributions
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, bitmask, load_vector, minimum, trailing_zeros

_LANES = 32
_LOW, _HIGH = range(2)


class Ranges(NamedTuple):
    """For each column: its two ends, and the features that each of them gave, padded with a namespace of 0."""

    ends: Array
    hashes: Array
    namespaces: Array

    @classmethod
    def allocate(cls, layout: Layout) -> Self:
        """Ranges that hold no number yet. Only the fine rule has any."""
        columns = len(layout.kinds) if layout.is_fine else 0
        ends = np.tile(np.array([np.inf, -np.inf], np.float32), (columns, 1))
        return cls(ends, *np.zeros((2, columns, 2, MOST_NUMBER_FEATURES), np.uint32))

    def learn(self, batch: Batch) -> None:
        """Widen the ranges by the rows that can be learned."""
        if len(self.ends):
            _widen(batch, self)

    def clamped(self, batch: Batch) -> Batch:
        """The rows, with the features of each number beyond its column's range replaced by those of the nearer end."""
        beyond = _count_beyond(batch, self) if len(self.ends) else 0
        if not beyond:
            return batch
        size = batch.offsets[-1] - batch.offsets[0] + beyond * MOST_NUMBER_FEATURES + SLACK
        hashes, values, namespaces = (np.empty(size, kind) for kind in (np.uint32, np.float32, np.uint32))
        copy = batch._replace(offsets=np.zeros_like(batch.offsets), hashes=hashes, values=values, namespaces=namespaces)
        _clamp(batch, self, copy)
        return copy

    def arrays(self) -> dict[str, Array]:
        """A copy."""
        return {name: array.copy() for name, array in self._asdict().items()}

    def restore(self, arrays: Arrays) -> None:
        """Load what `arrays` gave."""
        for name, array in self._asdict().items():
            array[:] = arrays[name].reshape(array.shape)


def unclamped(found: Contributions, batch: Batch, clamped: Batch) -> Contributions:
    """A clamped batch's contributions, for the batch's own features. A number beyond its range is unseen."""
    if clamped.hashes is batch.hashes:
        return found
    # An end may have more bins than the number, or fewer, so each number's sum goes to its first feature.
    ours, theirs = _run_starts(batch), _run_starts(clamped)
    terms = np.zeros(batch.offsets[-1] - batch.offsets[0])
    terms[ours] = np.add.reduceat(found.terms, theirs)
    is_beyond = batch.values[batch.offsets[0] + ours] != clamped.values[theirs]
    is_unseen = is_beyond | np.logical_and.reduceat(found.is_unseen, theirs)
    return Contributions(terms, is_unseen.repeat(np.diff(ours, append=len(terms))), found.wholes)


def _run_starts(batch: Batch) -> Array:
    """Where each number's run of features begins, and each other feature. `Ranges.clamped` keeps their count.

    Places count from the batch's first feature.
    """
    starts = np.empty(batch.offsets[-1] - batch.offsets[0], np.int64)
    return starts[: _find_runs(batch, starts)]


def merged_ranges(parts: Sequence[Arrays]) -> dict[str, Array]:
    """The arrays of the ranges that cover all of these."""
    ends = np.array([part["ends"] for part in parts])
    widest = (ends * [-1, 1]).argmax(axis=0)
    columns, sides = np.indices(widest.shape)
    return {name: np.array([part[name] for part in parts])[widest, columns, sides] for name in Ranges._fields}


@inline
def _numbers_at(batch: Batch, at: Scalar, end: Scalar) -> Scalar:
    """A bit for each of the next features that holds a number."""
    found = np.int64(bitmask(holds_number(load_vector(batch.namespaces, at, _LANES))))
    return found & (1 << minimum(end - at, _LANES)) - 1


@inline
def _run_end(batch: Batch, at: Scalar, row_end: Scalar) -> Scalar:
    """The end of the features of the number that begins here."""
    column, end = batch.namespaces[at] >> COLUMN_SHIFT, at + 1
    while end < row_end and batch.namespaces[end] >> COLUMN_SHIFT == column and not holds_number(batch.namespaces[end]):
        # An interaction has no letter, and its id may look like any column's.
        if not batch.namespaces[end] & 0xFF:
            break
        end += 1
    return end


@inline
def _end_passed(batch: Batch, at: Scalar, ranges: Ranges) -> Scalar:
    """The place in `ends` of the end that a number lies beyond, or -1. A column that has had no number has no ends."""
    low = 2 * column_of(batch.namespaces[at])
    if ranges.ends[low + _LOW] > ranges.ends[low + _HIGH]:
        return -1
    if batch.values[at] < ranges.ends[low + _LOW]:
        return low + _LOW
    return low + _HIGH if batch.values[at] > ranges.ends[low + _HIGH] else -1


@inline
def _set_end(batch: Batch, at: Scalar, row_end: Scalar, ranges: Ranges, end: Scalar) -> None:
    ranges.ends[end] = batch.values[at]
    count = _run_end(batch, at, row_end) - at
    for place in range(MOST_NUMBER_FEATURES):
        ranges.hashes[end * MOST_NUMBER_FEATURES + place] = batch.hashes[at + place] if place < count else 0
        ranges.namespaces[end * MOST_NUMBER_FEATURES + place] = batch.namespaces[at + place] if place < count else 0


@kernel
def _widen(batch: Batch, ranges: Ranges) -> None:
    for row in range(len(batch.labels)):
        if np.isnan(batch.labels[row]) or batch.importances[row] == 0:
            continue
        row_end = batch.offsets[row + 1]
        for start in range(batch.offsets[row], row_end, _LANES):
            numbers = _numbers_at(batch, start, row_end)
            while numbers:
                at = start + trailing_zeros(numbers)
                numbers &= numbers - 1
                low = 2 * column_of(batch.namespaces[at])
                if batch.values[at] < ranges.ends[low + _LOW]:
                    _set_end(batch, at, row_end, ranges, low + _LOW)
                if batch.values[at] > ranges.ends[low + _HIGH]:
                    _set_end(batch, at, row_end, ranges, low + _HIGH)


@kernel
def _count_beyond(batch: Batch, ranges: Ranges) -> int:
    count, end = 0, batch.offsets[len(batch.labels)]
    for start in range(batch.offsets[0], end, _LANES):
        numbers = _numbers_at(batch, start, end)
        while numbers:
            count += _end_passed(batch, start + trailing_zeros(numbers), ranges) >= 0
            numbers &= numbers - 1
    return count


@kernel
def _find_runs(batch: Batch, starts: Array) -> int:
    count = 0
    for row in range(len(batch.labels)):
        at, row_end = batch.offsets[row], batch.offsets[row + 1]
        while at < row_end:
            starts[count] = at - batch.offsets[0]
            count += 1
            at = _run_end(batch, at, row_end) if holds_number(batch.namespaces[at]) else at + 1
    return count


@kernel
def _clamp(batch: Batch, ranges: Ranges, copy: Batch) -> None:
    count = 0
    for row in range(len(batch.labels)):
        at, row_end = batch.offsets[row], batch.offsets[row + 1]
        while at < row_end:
            end = _end_passed(batch, at, ranges) if holds_number(batch.namespaces[at]) else -1
            if end < 0:
                copy.hashes[count], copy.values[count] = batch.hashes[at], batch.values[at]
                copy.namespaces[count] = batch.namespaces[at]
                at, count = at + 1, count + 1
                continue
            first = count
            for place in range(end * MOST_NUMBER_FEATURES, (end + 1) * MOST_NUMBER_FEATURES):
                copy.hashes[count], copy.values[count] = ranges.hashes[place], 1
                copy.namespaces[count] = ranges.namespaces[place]
                count += ranges.namespaces[place] != 0
            copy.values[first] = ranges.ends[end]
            at = _run_end(batch, at, row_end)
        copy.offsets[row + 1] = count
