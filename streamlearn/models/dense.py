"""A batch as a matrix with named columns, for the models to which a number is a number."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, ModelError
from streamlearn.models.arrays import json_array, stored_ids
from streamlearn.models.grades import MEASURED, grades_of
from streamlearn.native.primitives import Array

# A block of short lines holds so many rows that its matrix could be gigabytes.
CHUNK_ROWS, _CHUNK_CELLS = 2048, 2**18


class TooWideError(DataError):
    """More features than a dense model has columns for."""


def centered(matrix: Array, mean: Array) -> Array:
    """A copy of the matrix less the mean, with 0 for a missing number.

    >>> centered(np.array([[5.0, np.nan]]), np.array([2.0, 7.0])).tolist()
    [[3.0, 0.0]]
    """
    deviations: Array = matrix - mean
    np.copyto(deviations, 0, where=np.isnan(deviations))
    return deviations


class DenseColumns:
    """A table's number columns, and then one column for each hashed feature, in the order first seen.

    Features are told apart by all 32 bits of their hash. One that a row lacks is 0; a missing number is NaN.
    """

    def __init__(self, number_columns: Sequence[str], limit: int, way_out: str) -> None:
        self.names = list(number_columns)
        self._numbers = len(number_columns)
        self._limit = limit
        self._way_out = way_out
        self.hashes: Array = np.empty(0, np.uint32)  # of the columns that follow the number columns
        self.grades: Array = np.full(len(self), MEASURED, np.uint8)
        if len(self) > limit:
            raise ModelError(f"the table has {len(self):,} columns, and the limit is {limit:,}; {way_out}")

    def __len__(self) -> int:
        return len(self.names)

    def grow(self, batch: Batch) -> None:
        """Add a column for each new feature. Naming those of a table or of a cross takes a `named` stream."""
        unknown = batch.offsets[0] + np.flatnonzero(self._feature_places(batch) < 0)
        _, firsts = np.unique(batch.hashes[unknown], return_index=True)
        firsts = unknown[np.sort(firsts)]
        room = self._limit - len(self)
        if len(firsts) > room:
            place = batch.place(int(batch.offsets.searchsorted(firsts[room], "right")) - 1)
            raise TooWideError(f"{place}: the features exceed the limit of {self._limit:,} columns; {self._way_out}")
        self.names += [batch.origin.feature_name(at) for at in firsts.tolist()]
        self.hashes = np.append(self.hashes, batch.hashes[firsts])
        self.grades = np.pad(self.grades, (0, len(firsts)))

    def grade(self, batch: Batch, learned: Array) -> None:
        """Note what kind of values these rows give the columns, which must have grown for them."""
        np.maximum.at(self.grades, self._feature_places(batch), grades_of(batch, learned))

    def matrix(self, batch: Batch) -> Array:
        """Rows x columns of float64, which may be the batch's own buffer. Unknown features are left out."""
        if not self.hashes.size:
            return batch.numbers
        places = self._feature_places(batch)
        values = batch.values[batch.offsets[0] : batch.offsets[-1]]
        cells = np.repeat(np.arange(batch.rows) * len(self), np.diff(batch.offsets)) + places
        known = places >= 0
        sums = np.bincount(cells[known], values[known], batch.rows * len(self))
        matrix = sums.astype(np.float64, copy=False).reshape(batch.rows, len(self))
        matrix[:, : self._numbers] = batch.numbers
        return matrix

    def matrices(self, batch: Batch, rows: int | None = None) -> Iterator[tuple[slice, Array]]:
        """Runs of this many rows, or of as many as a cache holds, each with its contiguous matrix."""
        step = rows or max(_CHUNK_CELLS // max(len(self), 1), 1)
        for start in range(0, batch.rows, step):
            matrix = self.matrix(batch.slice(start, start + step))
            yield slice(start, start + step), np.ascontiguousarray(matrix)

    def absorb(self, other: Self) -> Array:
        """Add the columns that only the other has. Returns where each of its columns is here."""
        new = np.flatnonzero(self._places(other.hashes) < 0)
        if len(self) + len(new) > self._limit:
            raise ModelError(f"the models together exceed the limit of {self._limit:,} columns; {self._way_out}")
        self.names += [other.names[self._numbers + at] for at in new.tolist()]
        self.hashes = np.append(self.hashes, other.hashes[new])
        places = np.append(np.arange(self._numbers), self._places(other.hashes))
        self.grades = np.pad(self.grades, (0, len(new)))
        np.maximum.at(self.grades, places, other.grades)
        return places

    def arrays(self) -> dict[str, Array]:
        """The hashed features' columns, for storage."""
        arrays = {"column_hashes": self.hashes, "column_names": json_array(self.names[self._numbers :])}
        grades = self.grades[self._numbers :]
        if grades.any():
            arrays["column_grades"] = grades.copy()
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Load what `arrays` gave. Impossible columns raise a ValueError."""
        self.hashes = stored_ids(arrays["column_hashes"]).copy()
        self.names[self._numbers :] = map(str, json.loads(arrays["column_names"].tobytes()))
        grades = arrays.get("column_grades", np.zeros(len(self.hashes), np.uint8))
        if {self.hashes.shape, grades.shape} != {(len(self) - self._numbers,)} or len(self) > self._limit:
            raise ValueError("its columns don't fit their names")
        self.grades = np.append(self.grades[: self._numbers], grades.astype(np.uint8))

    def _feature_places(self, batch: Batch) -> Array:
        return self._places(batch.hashes[batch.offsets[0] : batch.offsets[-1]])

    def _places(self, hashes: Array) -> Array:
        """Each hash's column, or -1."""
        if not self.hashes.size:
            return np.full(len(hashes), -1)
        order = self.hashes.argsort()
        nearest = order[self.hashes[order].searchsorted(hashes, "right") - 1]
        return np.where(self.hashes[nearest] == hashes, self._numbers + nearest, -1)
