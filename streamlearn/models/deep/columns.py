"""The columns that the network sees. A table names them; on lines, they are chosen from the first rows."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch, take
from streamlearn.features.groups import GROUP_SHIFT, LETTER_BITS, PART_BITS, VALUE, column_of, holds_number
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, where

MAX_COLUMNS = 2000
SURVEY_ROWS = 200
# On lines: the most columns of each sort, and the share of rows that a feature must be in to be a column by itself.
_MOST_NAMESPACES, _MOST_FEATURES, _LEAST_SHARE = 256, 256, 0.1
# A column's key is its namespace's id, or this plus its feature's hash.
_FEATURE_KEY = 2**32
_SLOTS, _SCATTER = 2**12, 0x9E3779B1


class Columns(NamedTuple):
    """A batch's features by column."""

    numbers: Array  # each feature's column, or -1
    values: Array  # the number that the feature gives its column, or NaN
    absent: Array  # the number of each column in a row that gives it none

    @classmethod
    def of_table(cls, batch: Batch, count: int) -> Self:
        """For rows under the fine rule."""
        columns = cls._blank(batch, np.full(count, np.nan, np.float32))
        _number_cells(batch, columns)
        return columns

    @classmethod
    def of_lines(cls, batch: Batch, keys: Array) -> Self:
        """For the columns of these keys. A feature that has a column of its own is not in that of its namespace."""
        columns = cls._blank(batch, np.where(keys >= _FEATURE_KEY, 0, np.nan).astype(np.float32))
        _number_features(batch, keys, np.full(_SLOTS, -1), columns)
        return columns

    @classmethod
    def _blank(cls, batch: Batch, absent: Array) -> Self:
        return cls(np.empty(batch.offsets[-1], np.int32), np.empty(batch.offsets[-1], np.float32), absent)


class Survey:
    """Counts the namespaces and the features of the first lines."""

    def __init__(self, *, values_only: bool) -> None:
        """With `values_only`, a feature whose value is always 1 is a category, and stays with its namespace."""
        self._values_only = values_only
        self._keys = self._counts = self._valued = np.zeros(0, np.int64)

    def add(self, batch: Batch) -> None:
        """Count the rows that can be learned."""
        rows = take(batch, np.flatnonzero(batch.learnable()))
        own = np.flatnonzero(rows.namespaces[: rows.offsets[-1]] & LETTER_BITS)
        features = rows.hashes[own].astype(np.int64) + _FEATURE_KEY
        self._valued = np.union1d(self._valued, features[rows.values[own] != 1] if self._values_only else features)
        self._keys, places = np.unique(
            np.concatenate([self._keys, features, rows.namespaces[own]]), return_inverse=True
        )
        self._counts = np.bincount(places, np.append(self._counts, np.ones(2 * len(own)))).astype(np.int64)

    def keys(self) -> Array:
        """The commonest namespaces, and the commonest features that hold numbers."""
        commonest = (-self._counts).argsort(kind="stable")
        keys, counts = self._keys[commonest], self._counts[commonest]
        features = keys[np.isin(keys, self._valued) & (counts >= _LEAST_SHARE * SURVEY_ROWS)]
        return np.sort(np.append(keys[keys < _FEATURE_KEY][:_MOST_NAMESPACES], features[:_MOST_FEATURES]))

    def arrays(self) -> dict[str, Array]:
        """Its counts so far."""
        return {"keys": self._keys, "counts": self._counts, "valued": self._valued}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Load what `arrays` gave."""
        self._keys, self._valued = stored_keys(arrays["keys"], np.inf), stored_keys(arrays["valued"], np.inf)
        self._counts = arrays["counts"].astype(np.int64).reshape(self._keys.shape)


def stored_keys(array: Array, most: float = _MOST_NAMESPACES + _MOST_FEATURES) -> Array:
    """A file's list of keys. Anything else raises a ValueError."""
    if array.dtype != np.int64 or array.ndim != 1 or (np.diff(array, prepend=0) <= 0).any():
        raise ValueError("its columns' keys don't rise")
    if len(array) > most:
        raise ValueError("it has too many columns")
    return array.copy()


@kernel
def _number_cells(batch: Batch, columns: Columns) -> None:
    for at in range(batch.offsets[0], len(columns.numbers)):
        namespace = batch.namespaces[at]
        is_number = holds_number(namespace) | (namespace & PART_BITS == VALUE << GROUP_SHIFT)
        # The constant and interactions have the letter 0, and an adopted column comes after the network's.
        is_seen = (namespace & LETTER_BITS > 0) & (column_of(namespace) < len(columns.absent))
        columns.numbers[at] = where(is_seen, column_of(namespace), -1)
        columns.values[at] = where(is_number, batch.values[at], np.nan)


@inline
def _slot_of(key: Scalar, keys: Array, slots: Array) -> Scalar:
    """Where a key is in an open hash table of columns, or else the free slot that it would take."""
    slot = (key & 0xFFFFFFFF) * _SCATTER >> 20 & _SLOTS - 1
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = slot + 1 & _SLOTS - 1
    return slot


@kernel
def _number_features(batch: Batch, keys: Array, slots: Array, columns: Columns) -> None:
    for column in range(len(keys)):
        slots[_slot_of(keys[column], keys, slots)] = column
    for at in range(batch.offsets[0], len(columns.numbers)):
        own = slots[_slot_of(np.int64(batch.hashes[at]) + _FEATURE_KEY, keys, slots)]
        columns.numbers[at] = own if own >= 0 else slots[_slot_of(np.int64(batch.namespaces[at]), keys, slots)]
        columns.values[at] = where(own >= 0, batch.values[at], np.nan)
