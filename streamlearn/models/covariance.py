"""Weighted means and covariances of groups of rows: streamed, stable and mergeable.

Sums of squares are always taken about the current mean (Chan, Golub and LeVeque, 1979). A missing number takes its
column's final mean, which isn't known while rows arrive. So it counts as the column's origin, and a further column
marks the gap with a 1. Filling the gaps with any other value is then a linear map of the sums.
"""

import copy
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.arrays import require_counts
from streamlearn.models.dense import CHUNK_ROWS, DenseColumns
from streamlearn.models.memory import require_memory
from streamlearn.native.primitives import Array

# Saving, filling gaps and decomposing each hold a few copies of the scatter matrices.
_COPIES = 5


def degrees_of_freedom(weights: Array, rows: Array) -> Array:
    """The divisor of an unbiased variance, for rows of this total weight.

    A weight counts as that many rows. Weights that average less than 1 can't be counts, and are only relative.

    >>> degrees_of_freedom(weights=np.array([10, 1]), rows=np.array([4, 4])).tolist()
    [9.0, 0.75]
    """
    return np.asarray(weights - np.minimum(1, weights / np.maximum(rows, 1)))


class Summary(NamedTuple):
    """The moments of the rows with their gaps filled."""

    rows: Array  # by group
    weights: Array  # by group
    mean: Array  # of all the groups together
    offsets: Array  # groups x columns, from `mean`
    scatters: Array  # weighted sums of products about each group's mean: a matrix for each group, or one for all
    missing: Array  # cells, by column
    present: Array  # the weight of the other cells, by column

    def variances(self) -> Array:
        """Each column's variance over all the groups, with the whole weight as the divisor."""
        squares = np.einsum("gii->i", self.scatters) + self.weights @ self.offsets**2
        return np.asarray(squares / (self.weights.sum() or 1))


@dataclasses.dataclass
class _Sums:
    """The stored sums. `means` and `scatters` cover the columns less their origins, then the marks of `gaps`."""

    rows: Array
    weights: Array
    origins: Array  # a typical value, so that a constant column is exactly 0; NaN until there is one
    missing: Array
    gaps: Array
    means: Array
    scatters: Array

    def widen(self, groups: int, width: int, gaps: Array, per_group: bool, places: Array | None = None) -> None:
        """Make room for more groups, columns and gaps. `places` moves the columns that there are."""
        if places is None:
            if (groups, width, len(gaps)) == (len(self.rows), len(self.origins), len(self.gaps)):
                return
            places = np.arange(len(self.origins))
        size = width + len(gaps)
        matrices = groups if per_group else 1
        way_out = "use fewer columns, or --kind lda" if per_group else "use fewer columns"
        require_memory(_COPIES * 8 * matrices * size**2, way_out)
        moved = np.append(places, width + gaps.searchsorted(places[self.gaps]))
        origins = np.full(width, 0 if self.rows.any() else np.nan, np.float64)
        origins[places] = self.origins
        missing = np.zeros(width, np.int64)
        missing[places] = self.missing
        means = np.zeros((groups, size))
        means[: len(self.rows), moved] = self.means
        scatters = np.zeros((matrices, size, size))
        scatters[: len(self.scatters), moved[:, None], moved] = self.scatters
        self.rows, self.weights = (np.pad(array, (0, groups - len(array))) for array in (self.rows, self.weights))
        self.origins = origins
        self.missing = missing
        self.gaps = gaps
        self.means = means
        self.scatters = scatters

    def add_rows(self, matrix: Array, weights: Array, groups: Array, per_group: bool) -> None:
        """Add each row to its group. The matrix is overwritten."""
        self.widen(max(len(self.rows), int(groups.max()) + 1), matrix.shape[1], self.gaps, per_group)
        absent = np.isnan(matrix)
        unset = np.flatnonzero(np.isnan(self.origins))
        if unset.size:
            middles = (len(matrix) - absent[:, unset].sum(axis=0)) // 2
            self.origins[unset] = np.sort(matrix[:, unset], axis=0)[middles, np.arange(len(unset))]
        matrix -= self.origins
        if absent.any():
            self.missing += absent.sum(axis=0)
            self.widen(len(self.rows), matrix.shape[1], np.flatnonzero(self.missing), per_group)
            np.copyto(matrix, 0, where=absent)
        if self.gaps.size:
            matrix = np.hstack([matrix, absent[:, self.gaps]])
        self.rows += np.bincount(groups, minlength=len(self.rows))
        self._add_points(matrix, weights, groups, per_group)

    def add_sums(self, other: Self, groups: Array, places: Array, width: int, per_group: bool) -> None:
        """Add other sums, which are overwritten. `groups` and `places` say where their groups and columns belong."""
        gaps = np.union1d(self.gaps, places[other.gaps])
        self.widen(max(len(self.rows), int(groups.max()) + 1), width, gaps, per_group)
        other.widen(len(other.rows), width, gaps, per_group, places)
        self.origins = np.where(np.isnan(self.origins), other.origins, self.origins)
        shift = np.nan_to_num(other.origins - self.origins)
        other.fill(-shift)
        other.means[:, :width] += shift
        self._add_points(other.means, other.weights, groups, per_group)
        if per_group:
            self.scatters[groups] += other.scatters
        else:
            self.scatters[0] += other.scatters[0]
        self.rows[groups] += other.rows
        self.missing += other.missing

    def fill(self, values: Array) -> None:
        """Add each column's value to its missing cells."""
        marks = slice(len(self.origins), None)
        values = values[self.gaps]
        self.means[:, self.gaps] += self.means[:, marks] * values
        self.scatters[:, :, self.gaps] += self.scatters[:, :, marks] * values
        self.scatters[:, self.gaps] += self.scatters[:, marks] * values[:, None]

    def _add_points(self, points: Array, weights: Array, groups: Array, per_group: bool) -> None:
        """Add weighted points, which are overwritten. A group's earlier rows count as one more, at their mean."""
        present, counts = np.unique(groups, return_counts=True)
        if len(present) > 1:
            order = groups.argsort(kind="stable")
            points = points.take(order, axis=0)
            weights = weights[order]
        moves = np.empty((len(present), points.shape[1]))
        is_weighted = bool((weights != 1).any())
        for move, group, stop, count in zip(moves, present, counts.cumsum(), counts, strict=True):
            own, own_weights = points[stop - count : stop], weights[stop - count : stop]
            before = self.weights[group]
            added = own_weights.sum()
            step = (own_weights @ own - added * self.means[group]) / (before + added)
            self.weights[group] += added
            self.means[group] += step
            move[:] = step * np.sqrt(before)
            own -= self.means[group]
            if is_weighted:
                own *= np.sqrt(own_weights)[:, None]
            if per_group:
                self.scatters[group] += own.T @ own + np.outer(move, move)
        if not per_group:
            self.scatters[0] += points.T @ points
            self.scatters[0] += moves.T @ moves


class Covariances:
    """The means and the scatter of groups of rows: one matrix for all, or with `per_group`, one for each.

    Rows are summed in chunks that end at the same rows wherever a batch ends.
    """

    def __init__(self, columns: DenseColumns, *, per_group: bool) -> None:
        self.columns = columns
        self._per_group = per_group
        whole = np.zeros(0, np.int64)
        real = np.zeros(0)
        self._sums = _Sums(whole, real, real, whole, whole, np.zeros((0, 0)), np.zeros((0, 0, 0)))
        self._sums.widen(0, len(columns), whole, per_group, whole)
        self._chunk = np.zeros((CHUNK_ROWS, len(columns)))
        self._held = 0
        self._weights = np.zeros(CHUNK_ROWS)
        self._groups = np.zeros(CHUNK_ROWS, np.int16)

    @property
    def rows(self) -> int:
        """How many rows have been added."""
        return int(self._sums.rows.sum()) + self._held

    def add(self, batch: Batch, groups: Array) -> None:
        """Add each row to its group, leaving out those of -1. If the columns exceed their limit, no row is added."""
        self.columns.grow(batch)
        start = 0
        while start < batch.rows:
            kept = groups[start : start + CHUNK_ROWS] >= 0
            fitting = kept.cumsum().searchsorted(CHUNK_ROWS - self._held, "right")
            kept = kept[:fitting]
            stop = start + len(kept)
            chosen = slice(None) if kept.all() else kept
            room = slice(self._held, self._held + int(kept.sum()))
            if self._chunk.shape[1] < len(self.columns):
                self._chunk = self._padded(self._chunk)
            self._chunk[room] = self.columns.matrix(batch.slice(start, stop))[chosen]
            self._weights[room] = batch.importances[start:stop][chosen]
            self._groups[room] = groups[start:stop][chosen]
            start = stop
            self._held = room.stop
            if self._held == CHUNK_ROWS:
                self._sums.add_rows(self._chunk, self._weights, self._groups, self._per_group)
                self._held = 0

    def merge(self, other: Self, groups: Array) -> None:
        """Take in the sums of other rows. `groups` holds the number here of each of their groups."""
        places = self.columns.absorb(other.columns)
        if other.rows:
            self._sums = self._current()
            self._held = 0
            self._sums.add_sums(other._current(), groups, places, len(self.columns), self._per_group)

    def summary(self, fill: Array | None = None) -> Summary:
        """The moments so far. A missing number takes its column's mean, or else its value in `fill`."""
        sums = self._current()
        width = len(self.columns)
        total = sums.weights.sum()
        origins = np.nan_to_num(sums.origins)
        shares = sums.weights / (total or 1)
        mean = shares @ sums.means
        present = np.ones(width)
        present[sums.gaps] = np.where(sums.missing[sums.gaps] < sums.rows.sum(), 1 - mean[width:], 0)
        if fill is None:
            sums.fill(mean[:width] / np.where(present > 0, present, 1))
        else:
            sums.fill(fill - origins)
        means = sums.means[:, :width]
        scatters = sums.scatters[:, :width, :width]
        mean = shares @ means
        return Summary(sums.rows, sums.weights, origins + mean, means - mean, scatters, sums.missing, present * total)

    def arrays(self) -> dict[str, Array]:
        """The columns and the sums, for storage."""
        return self.columns.arrays() | vars(self._current())

    def restore(self, arrays: Mapping[str, Array], groups: int) -> None:
        """Load what `arrays` gave, for so many groups. Impossible sums raise a ValueError."""
        self.columns.restore(arrays)
        sums = _Sums(**{name: arrays[name].astype(array.dtype) for name, array in vars(self._sums).items()})
        width = len(self.columns)
        size = width + len(sums.gaps)
        matrices = groups if self._per_group else 1
        shapes = [(groups,), (groups,), (width,), (width,), (size - width,), (groups, size), (matrices, size, size)]
        if [array.shape for array in vars(sums).values()] != shapes or not np.isin(sums.gaps, range(width)).all():
            raise ValueError("its sums don't fit its columns")
        require_counts(sums.rows, sums.weights, sums.missing, 2**53 - sums.rows)
        self._sums = sums

    def _current(self) -> _Sums:
        """A copy that includes the unfinished chunk."""
        sums = copy.deepcopy(self._sums)
        held = slice(self._held)
        sums.widen(len(sums.rows), len(self.columns), sums.gaps, self._per_group)
        if self._held:
            sums.add_rows(self._padded(self._chunk[held]), self._weights[held], self._groups[held], self._per_group)
        return sums

    def _padded(self, matrix: Array) -> Array:
        return np.pad(matrix, ((0, 0), (0, len(self.columns) - matrix.shape[1])))
