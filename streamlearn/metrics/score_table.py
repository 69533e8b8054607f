"""Two sums for each distinct score, in score order and in bounded memory.

Each score has a 64-bit key in the same order. When there are too many, keys that differ only in their lowest bits
share an entry, and as few bits are given up as will do. That number follows from the set of scores alone, so neither
the order of the rows nor how they were split up and merged changes the table. Only occupied entries take room, so
scores in a narrow range are told apart as well as those in a wide one. The highest quarter of the entries is never
shared, because average precision depends most on the first ranks.
"""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar

_HALF, _ONE = np.array([0.5, 1.0]).view(np.int64).tolist()
# The keys of the octaves of 1 - score, from 2^-1 down to 2^-53, are fitted in below that of 1.
_NEAR_ONE = 53 << 52
_LOWEST_KEY = 1 - 2**63


class _Entries(NamedTuple):
    keys: Array  # the lowest of each entry
    first: Array
    second: Array
    mixed: Array  # whether the entry holds more than one score

    def part(self, start: int, stop: int) -> "_Entries":
        return _Entries(*(column[start:stop] for column in self))


@inline
def _put(ours: _Entries, at: Scalar, source: _Entries, place: Scalar, exact: Scalar, shift: Scalar) -> Scalar:
    """Add an entry to the one at `at`, or put it below that. Returns where it went."""
    key, first, second, mixed = source.keys[place], source.first[place], source.second[place], source.mixed[place]
    ignored = shift if len(ours.keys) - at > exact else 0
    if at < len(ours.keys) and key >> ignored == ours.keys[at] >> ignored:
        ours.mixed[at] |= mixed | (key != ours.keys[at])
        ours.keys[at], ours.first[at], ours.second[at] = key, ours.first[at] + first, ours.second[at] + second
        return at
    ours.keys[at - 1], ours.first[at - 1], ours.second[at - 1], ours.mixed[at - 1] = key, first, second, mixed
    return at - 1


@kernel
def _merge(ours: _Entries, count: int, theirs: _Entries, exact: int, shift: int) -> int:
    """Merge from the top down into `ours`, which is as long as both. Returns where the result starts."""
    own = count - 1
    at = len(ours.keys)
    for other in range(len(theirs.keys) - 1, -2, -1):
        floor = theirs.keys[other] if other >= 0 else _LOWEST_KEY
        while own >= 0 and ours.keys[own] >= floor:
            at = _put(ours, at, ours, own, exact, shift)
            own -= 1
        if other >= 0:
            at = _put(ours, at, theirs, other, exact, shift)
    return at


def _sorted(keys: Array) -> tuple[Array, Array]:
    """The keys in order, and where each came from. A sort with places in the lowest bits is far faster than argsort."""
    mask = (1 << len(keys).bit_length()) - 1
    places = keys & ~mask
    places |= np.arange(len(keys))
    places.sort()
    places &= mask
    keys = keys[places]
    if (keys[1:] < keys[:-1]).any():
        order = keys.argsort(kind="stable")
        return keys[order], places[order]
    return keys, places


def _keys(scores: Array) -> Array:
    """A float's bits, stretched so that probabilities near 1 are as far apart as those near 0."""
    sizes = np.abs(scores)
    keys = sizes.view(np.int64)
    high = np.flatnonzero(sizes > 0.5)
    near_one = _HALF + (_HALF - (1 - sizes[high]).view(np.int64))
    keys[high] = np.where(sizes[high] < 1, near_one, keys[high] + _NEAR_ONE)
    return np.negative(keys, out=keys, where=scores < 0)


def _scores(keys: Array) -> Array:
    """The inverse of `_keys`."""
    bits = np.abs(keys)
    near = (bits > _HALF) & (bits < _ONE + _NEAR_ONE)
    above = bits >= _ONE + _NEAR_ONE
    bits[near] = (1 - (_HALF - (bits[near] - _HALF)).view(np.float64)).view(np.int64)
    bits[above] -= _NEAR_ONE
    scores: Array = np.copysign(bits.view(np.float64), keys)
    return scores


def _allocate(size: int) -> _Entries:
    return _Entries(np.zeros(size, np.int64), np.zeros(size), np.zeros(size), np.zeros(size, np.uint8))


class ScoreTable:
    """Two sums for each score, in rising order of score. Scores are finite and below 1e290."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._shift = 0  # how many of a key's lowest bits are given up
        self._count = 0
        self._room = _allocate(0)

    def __len__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_room": self._entries}

    @property
    def sums(self) -> tuple[Array, Array]:
        """Each entry's first and second sum."""
        return self._entries.first, self._entries.second

    @property
    def mixed(self) -> Array:
        """Whether each entry holds more than one score."""
        return self._entries.mixed.view(bool)

    def scores(self, places: Array | slice = slice(None)) -> Array:
        """The lowest score of each of these entries."""
        return _scores(self._entries.keys[places])

    def places(self, scores: Array) -> Array:
        """The entry of each score, which must have been added."""
        return self._entries.keys.searchsorted(_keys(scores), "right") - 1

    def add(self, scores: Array, first: Array, second: Array) -> None:
        """Add two amounts to the sums of each score."""
        keys, order = _sorted(_keys(scores))
        self._absorb(_Entries(keys, first[order], second[order], np.zeros(len(keys), np.uint8)))

    def merge(self, other: Self) -> None:
        """Add the other table's sums."""
        self._shift = max(self._shift, other._shift)
        self._absorb(other._entries)

    def limit(self, capacity: int) -> None:
        """Keep no more entries than this from now on."""
        if capacity < self._capacity:
            self._capacity = capacity
            self._absorb(_allocate(0))
        excess = self._count - self._capacity
        if excess > 0:
            keys = self._entries.keys[: self._count - self._exact].view(np.uint64)
            differences = keys[1:] ^ keys[:-1]
            differences.partition(excess - 1)
            self._shift = int(differences[excess - 1]).bit_length()
            self._absorb(_allocate(0))
        if len(self._room.keys) > 2 * self._capacity:
            self._move(self._count)

    @property
    def _exact(self) -> int:
        """How many of the highest entries are never shared."""
        return self._capacity // 4

    @property
    def _entries(self) -> _Entries:
        return self._room.part(0, self._count)

    def _absorb(self, entries: _Entries) -> None:
        size = self._count + len(entries.keys)
        # A table that came from another process may be read-only.
        if size > len(self._room.keys) or not self._room.keys.flags.writeable:
            self._move(max(size, min(2 * size, self._capacity + len(entries.keys))))
        start = _merge(self._room.part(0, size), self._count, entries, self._exact, self._shift)
        self._count = size - start
        for column in self._room:
            column[: self._count] = column[start:size]
        self.limit(self._capacity)

    def _move(self, size: int) -> None:
        held = self._entries
        self._room = _allocate(size)
        for column, old in zip(self._room, held, strict=True):
            column[: self._count] = old
