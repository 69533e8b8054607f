"""How much of each hashed feature each class has had."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.memory import require_memory
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, prefetch

_WAY_OUT = "use a smaller -b"
_AHEAD = 24


class _Slots(NamedTuple):
    """Buckets get slots in the order of their first use, so memory follows the features seen, and common ones lie
    close together. Slot 0 stands for every unused bucket.
    """

    by_bucket: Array
    mask: int
    by_presence: bool
    indices: Array
    namespaces: Array  # that of the bucket's first feature
    stamps: Array  # under `by_presence`, the last row that had the slot
    counts: Array  # slots x `stride`
    stride: int

    @inline
    def look_ahead(self, batch: Batch, at: Scalar, table: Array, stride: Scalar, column: Scalar) -> None:
        """One feature's bucket is fetched, and for a nearer one, whose bucket has arrived, its place in `table`."""
        prefetch(self.by_bucket, batch.hashes[at + 2 * _AHEAD] & self.mask)
        slot = np.int64(self.by_bucket[batch.hashes[at + _AHEAD] & self.mask])
        prefetch(table, slot * stride + column)
        if self.by_presence:
            prefetch(self.stamps, slot)

    @inline
    def amount(self, slot: Scalar, value: Scalar, stamp: Scalar) -> Scalar:
        """What a feature counts for: its value, or under `by_presence`, 1 for the row's first in this slot."""
        if not self.by_presence:
            return np.float64(value)
        if value < 0 or self.stamps[slot] == stamp:
            return 0.0
        self.stamps[slot] = stamp
        return 1.0


class Counts:
    """With `by_presence`, it counts the rows that have a feature above 0, and otherwise it sums the values."""

    def __init__(self, bits: int, *, by_presence: bool) -> None:
        require_memory(4 << bits, _WAY_OUT)
        by_slot = (np.zeros(1, np.uint32), np.zeros(1, np.uint32), np.zeros(1, np.int64), np.zeros((1, 1)))
        self._slots = _Slots(np.zeros(2**bits, np.uint32), 2**bits - 1, by_presence, *by_slot, 1)
        self._used, self._classes, self._stamp = 1, 0, 1

    def __len__(self) -> int:
        return self._used - 1

    def add(self, batch: Batch, classes: Array, class_count: int) -> None:
        """Rows of the class -1 are passed over."""
        self._reserve(int(batch.offsets[-1] - batch.offsets[0]), class_count)
        self._used = _count(self._slots, self._used, batch, classes, self._stamps_for(batch))

    def by_slot(self, weights: Array) -> Array:
        """A table for `add_scores`, from one with a row for each of the stored `indices`."""
        table = np.zeros((self._used, weights.shape[1]))
        table[self._order()] = weights
        return table

    def add_scores(self, batch: Batch, table: Array, scores: Array) -> None:
        """Add each feature's amount times its weights to its row of the scores."""
        _score(self._slots, batch, table, table.shape[1], self._stamps_for(batch), scores)

    def arrays(self) -> dict[str, Array]:
        """The used buckets, by rising index."""
        order, slots = self._order(), self._slots
        counts = slots.counts.take(order, axis=0)[:, : self._classes]
        return {"indices": slots.indices[order], "namespaces": slots.namespaces[order], "counts": counts}

    def absorb(self, arrays: Mapping[str, Array], class_places: Array, class_count: int) -> None:
        """Add stored counts, whose classes have these numbers here."""
        indices, namespaces, counts = arrays["indices"], arrays["namespaces"], arrays["counts"]
        fits = indices.dtype == np.uint32 and counts.shape == (*namespaces.shape, len(class_places))
        if not fits or indices.shape != namespaces.shape or indices.max(initial=0) > self._slots.mask:
            raise ValueError("its counts don't fit its settings")
        new = np.flatnonzero(self._slots.by_bucket[indices] == 0)
        self._reserve(len(new), class_count)
        slots, places = self._slots, np.arange(self._used, self._used + len(new))
        slots.by_bucket[indices[new]], slots.indices[places] = places, indices[new]
        slots.namespaces[places] = namespaces[new]
        slots.counts[np.ix_(slots.by_bucket[indices], class_places)] += counts
        self._used += len(new)

    def _order(self) -> Array:
        """The used slots, by rising index. Sorting both as one number is several times as fast as an argsort."""
        pairs = self._slots.indices[1 : self._used].astype(np.uint64) << 32 | np.arange(1, self._used, dtype=np.uint64)
        pairs.sort()
        return (pairs & 0xFFFFFFFF).astype(np.intp)

    def _stamps_for(self, batch: Batch) -> int:
        """The first of a run of numbers that no row has had."""
        self._stamp += batch.rows
        return self._stamp - batch.rows

    def _reserve(self, features: int, class_count: int) -> None:
        """Sizes double, and room that stays unused costs no memory."""
        old, self._classes = self._slots, class_count
        needed = min(self._used + features, old.mask + 2)
        if needed <= len(old.indices) and class_count <= old.stride:
            return
        size = len(old.indices) if needed <= len(old.indices) else min(2 * needed, old.mask + 2)
        stride = max(old.stride, 1 << (class_count - 1).bit_length())
        require_memory(needed * (16 + 8 * stride), _WAY_OUT)
        grown = {name: np.zeros(size, getattr(old, name).dtype) for name in ("indices", "namespaces", "stamps")}
        new = old._replace(counts=np.zeros((size, stride)), stride=stride, **grown)  # type: ignore[arg-type]
        used = slice(self._used)
        new.indices[used], new.namespaces[used] = old.indices[used], old.namespaces[used]
        new.counts[used, : old.stride] = old.counts[used]
        self._slots = new


@kernel
def _count(slots: _Slots, used: int, batch: Batch, classes: Array, first_stamp: int) -> int:
    for row in range(len(classes)):
        label, weight = classes[row], np.float64(batch.importances[row])
        if label < 0:
            continue
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            slots.look_ahead(batch, at, slots.counts, slots.stride, label)
            index = batch.hashes[at] & slots.mask
            slot = np.int64(slots.by_bucket[index])
            if slot == 0:
                if batch.values[at] < 0:
                    continue
                slot, used = np.int64(used), used + 1
                slots.by_bucket[index], slots.indices[slot], slots.namespaces[slot] = slot, index, batch.namespaces[at]
            slots.counts[slot * slots.stride + label] += weight * slots.amount(
                slot, batch.values[at], first_stamp + row
            )
    return used


@kernel
def _score(slots: _Slots, batch: Batch, table: Array, width: int, first_stamp: int, scores: Array) -> None:
    for row in range(len(batch.labels)):
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            slots.look_ahead(batch, at, table, width, 0)
            slot = np.int64(slots.by_bucket[batch.hashes[at] & slots.mask])
            amount = slots.amount(slot, batch.values[at], first_stamp + row)
            for label in range(width):
                scores[row * width + label] += amount * table[slot * width + label]
