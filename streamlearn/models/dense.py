"""A batch as a matrix with named columns, for the models to which a number is a number."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, ModelError
from streamlearn.models.arrays import stored_ids
from streamlearn.models.grades import MEASURED, grades_of
from streamlearn.native.primitives import Array

# A block of short lines holds so many rows that its matrix could be gigabytes.
CHUNK_ROWS, _CHUNK_CELLS = 2048, 2**18


class TooWideError(DataError):
    """More features than a dense model has columns for."""


def centered(matrix: Array, mean: Array) -> Array:
    """A copy less the mean, which a missing number takes."""
    deviations: Array = matrix - mean
    np.copyto(deviations, 0, where=np.isnan(deviations))
    return deviations


class DenseColumns:
    """A table's number columns, and then one column for each hashed feature, in the order first seen.

    Features are told apart by all 32 bits of their hash. One that a row lacks is 0; a missing number is NaN.
    """

    def __init__(self, number_columns: Sequence[str], limit: int, way_out: str) -> None:
        self.names = list(number_columns)
        self._numbers, self._limit, self._way_out = len(number_columns), limit, way_out
        self._hashes = np.empty(0, np.uint32)
        self.grades: Array = np.full(len(self), MEASURED, np.uint8)
        if len(self) > limit:
            raise ModelError(f"the table has {len(self):,} columns, and the limit is {limit:,}; {way_out}")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def hashes(self) -> Array:
        """Those of the columns that follow the number columns."""
        return self._hashes

    def grow(self, batch: Batch) -> None:
        """Add a column for each new feature. Naming those of a table or of a cross takes a `named` stream."""
        unknown = batch.offsets[0] + np.flatnonzero(
            self._places(batch.hashes[batch.offsets[0] : batch.offsets[-1]]) < 0
        )
        firsts = unknown[np.sort(np.unique(batch.hashes[unknown], return_index=True)[1])]
        if len(firsts) > (room := self._limit - len(self)):
            place = batch.place(int(batch.offsets.searchsorted(firsts[room], "right")) - 1)
            raise TooWideError(f"{place}: the features exceed the limit of {self._limit:,} columns; {self._way_out}")
        self.names += [batch.origin.feature_name(at) for at in firsts.tolist()]
        self._hashes = np.append(self._hashes, batch.hashes[firsts])
        self.grades = np.pad(self.grades, (0, len(firsts)))

    def grade(self, batch: Batch, learned: Array) -> None:
        """Note what kind of values these rows give the columns, which must have grown for them."""
        places = self._places(batch.hashes[batch.offsets[0] : batch.offsets[-1]])
        np.maximum.at(self.grades, places, grades_of(batch, learned))

    def matrix(self, batch: Batch) -> Array:
        """Rows x columns of float64, which may be the batch's own buffer. Unknown features are left out."""
        if not self._hashes.size:
            return batch.numbers
        span = slice(batch.offsets[0], batch.offsets[-1])
        places = self._places(batch.hashes[span])
        cells = np.repeat(np.arange(batch.rows) * len(self), np.diff(batch.offsets)) + places
        known = places >= 0
        sums = np.bincount(cells[known], batch.values[span][known], batch.rows * len(self))
        matrix = sums.astype(np.float64, copy=False).reshape(batch.rows, len(self))
        matrix[:, : self._numbers] = batch.numbers
        return matrix

    def matrices(self, batch: Batch, rows: int | None = None) -> Iterator[tuple[slice, Array]]:
        """Runs of this many rows, or of as many as a cache holds, each with its contiguous matrix."""
        step = rows or max(_CHUNK_CELLS // max(len(self), 1), 1)
        for start in range(0, batch.rows, step):
            yield slice(start, start + step), np.ascontiguousarray(self.matrix(batch.slice(start, start + step)))

    def absorb(self, other: Self) -> Array:
        """Add the columns that only the other has. Returns where each of its columns is here."""
        new = np.flatnonzero(self._places(other._hashes) < 0)
        if len(self) + len(new) > self._limit:
            raise ModelError(f"the models together exceed the limit of {self._limit:,} columns; {self._way_out}")
        self.names += [other.names[self._numbers + at] for at in new.tolist()]
        self._hashes = np.append(self._hashes, other._hashes[new])
        places = np.append(np.arange(self._numbers), self._places(other._hashes))
        self.grades = np.pad(self.grades, (0, len(new)))
        np.maximum.at(self.grades, places, other.grades)
        return places

    def arrays(self) -> dict[str, Array]:
        names = json.dumps(self.names[self._numbers :]).encode()
        grades = self.grades[self._numbers :].copy()
        arrays: dict[str, Array] = {"column_hashes": self._hashes, "column_names": np.frombuffer(names, np.uint8)}
        return arrays | ({"column_grades": grades} if grades.any() else {})

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._hashes = stored_ids(arrays["column_hashes"]).copy()
        self.names[self._numbers :] = map(str, json.loads(arrays["column_names"].tobytes()))
        grades = arrays.get("column_grades", np.zeros(len(self._hashes), np.uint8))
        if {self._hashes.shape, grades.shape} != {(len(self) - self._numbers,)} or len(self) > self._limit:
            raise ValueError("its columns don't fit their names")
        self.grades = np.append(self.grades[: self._numbers], grades.astype(np.uint8))

    def _places(self, hashes: Array) -> Array:
        """Each hash's column, or -1."""
        if not self._hashes.size:
            return np.full(len(hashes), -1)
        order = self._hashes.argsort()
        nearest = order[self._hashes[order].searchsorted(hashes, "right") - 1]
        return np.where(self._hashes[nearest] == hashes, self._numbers + nearest, -1)
