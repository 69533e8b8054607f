"""The names of the most frequent features, in bounded memory.

Hashes are counted in sets of eight by the rule of Misra and Gries (1982), so a frequent feature wins a place however
late it comes. Spelling a name out is slow, so the count that earns one doubles with each `_NAMES_PER_ROUND` given, and
that work grows only with the logarithm of the rows.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import (
    Array,
    Scalar,
    bitmask,
    load_vector,
    prefetch,
    store,
    trailing_zeros,
    wrap32,
)

_SET_BITS, _WAYS = 17, 8
_NAMES_PER_ROUND = 2**18
_LONGEST_NAME = 200
# A tally is twice the count, plus 1 once the feature has its name.
_MOST_TALLY = 2**32 - 4
_SCATTER = 0x9E3779B1
_PREFETCH_AHEAD = 16


class Named(NamedTuple):
    """The features that have a name, from the least frequent to the most."""

    hashes: Array
    counts: Array  # never more than the true ones
    namespaces: Array
    texts: Array


@inline
def _set_of(hashed: Scalar) -> Scalar:
    return (np.int64(hashed) * _SCATTER & 0xFFFFFFFF) >> (32 - _SET_BITS)


@kernel
def _tally(batch: Batch, sets: Array, given: Array, entries: Array, features: Array) -> int:
    """Count the features. Returns how many earned a name, and lists their entries and their positions in the batch."""
    earned = 0
    for row in range(len(batch.labels)):
        if math.isnan(batch.labels[row]) or batch.importances[row] == 0:
            continue
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            prefetch(sets, _set_of(batch.hashes[at + _PREFETCH_AHEAD]) * 2 * _WAYS)
            hashed = batch.hashes[at]
            hashes = _set_of(hashed) * 2 * _WAYS
            tallies = hashes + _WAYS
            way = np.int64(trailing_zeros(bitmask(load_vector(sets, hashes, _WAYS) == hashed)))
            if way >= _WAYS:
                way = np.int64(trailing_zeros(bitmask(load_vector(sets, tallies, _WAYS) < wrap32(2))))
                if way >= _WAYS:
                    store(sets, tallies, load_vector(sets, tallies, _WAYS) - wrap32(2))
                    continue
                sets[hashes + way], sets[tallies + way] = hashed, 0
            tally = np.int64(sets[tallies + way])
            tally += 2 * (tally < _MOST_TALLY)
            if tally & 1 == 0 and tally >> (given[0] // _NAMES_PER_ROUND) >= 2:
                entries[earned], features[earned] = hashes // 2 + way, at
                earned += 1
                tally += 1
                given[0] += 1
            sets[tallies + way] = tally
    return earned


class Names:
    """Counts features and keeps the frequent ones' names. The order of rows matters, but not where batches end."""

    def __init__(self) -> None:
        self._sets = np.zeros((2**_SET_BITS, 2, _WAYS), np.uint32)
        self._hashes, self._tallies = self._sets[:, 0], self._sets[:, 1]
        self._given = np.zeros(1, np.int64)
        self._namespaces = np.zeros(self._hashes.size, np.uint32)
        self._texts = np.empty(self._hashes.size, object)

    def add(self, batch: Batch) -> None:
        """Count the learnable rows' features. The batch comes from a `named` stream."""
        entries, features = np.empty((2, batch.offsets[-1] - batch.offsets[0]), np.int64)
        earned = _tally(batch, self._sets, self._given, entries, features)
        # An entry that changed hands within the batch goes to its last holder.
        entries, last = np.unique(entries[:earned][::-1], return_index=True)
        features = features[:earned][::-1][last]
        self._namespaces[entries] = batch.namespaces[features]
        self._texts[entries] = [_shortened(batch.origin.feature_name(at)) for at in features.tolist()]

    def named(self) -> Named:
        """The features that have earned a name so far."""
        hashes, tallies = self._hashes.ravel(), self._tallies.ravel()
        entries = np.flatnonzero(tallies & 1)
        entries = entries[tallies[entries].argsort(kind="stable")]
        return Named(hashes[entries], tallies[entries] >> 1, self._namespaces[entries], self._texts[entries])

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """The names of several runs as one. Each set keeps the named features with the highest summed counts."""
        every = Named._make(map(np.concatenate, zip(*(part.named() for part in parts), strict=True)))
        hashes, firsts, inverse = np.unique(every.hashes, return_index=True, return_inverse=True)
        counts = np.bincount(inverse, every.counts).astype(np.int64)
        sets = _set_of(hashes)
        order = np.lexsort((-counts, sets))
        ways = np.arange(len(order)) - sets[order].searchsorted(sets[order])
        kept, ways = order[ways < _WAYS], ways[ways < _WAYS]
        merged = cls()
        entries = sets[kept] * _WAYS + ways
        merged._hashes.flat[entries] = hashes[kept]
        merged._tallies.flat[entries] = np.minimum(2 * counts[kept], _MOST_TALLY) + 1
        merged._namespaces[entries] = every.namespaces[firsts[kept]]
        merged._texts[entries] = every.texts[firsts[kept]]
        merged._given[0] = max(part._given[0] for part in parts)
        return merged

    def arrays(self) -> dict[str, Array]:
        """The entries in use, for storage."""
        hashes, tallies = self._hashes.ravel(), self._tallies.ravel()
        used = np.flatnonzero(hashes | tallies)
        named = np.flatnonzero(tallies & 1)
        return {
            "entries": np.column_stack([used.astype(np.uint32), hashes[used], tallies[used]]),
            "given": self._given.copy(),
            "namespaces": self._namespaces[named],
            "texts": np.frombuffer(json.dumps(self._texts[named].tolist()).encode(), np.uint8),
        }

    @classmethod
    def restored(cls, arrays: Mapping[str, Array]) -> Self:
        """The names that `arrays` gave. Impossible ones raise a ValueError."""
        if {arrays["entries"].dtype, arrays["namespaces"].dtype} != {np.dtype(np.uint32)} or arrays["given"].min() < 0:
            raise ValueError("its names are not 32-bit numbers with a count")
        names = cls()
        used, hashes, tallies = arrays["entries"].T
        names._hashes.flat[used] = hashes
        names._tallies.flat[used] = tallies
        names._given[:] = arrays["given"]
        named = np.flatnonzero(names._tallies & 1)
        names._namespaces[named] = arrays["namespaces"]
        names._texts[named] = list(map(str, json.loads(arrays["texts"].tobytes())))
        return names


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
