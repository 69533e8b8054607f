"""Each class's weight for the buckets in use, laid out for scoring."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, prefetch

_PREFETCH_AHEAD = 24


class BucketWeights(NamedTuple):
    """Buckets x classes of weights. With `by_presence`, a bucket counts once in a row, and only above 0."""

    slots: Array  # each bucket's row of `weights`, which is 0 for one that isn't in use
    weights: Array
    by_presence: bool

    @classmethod
    def of(cls, bits: int, indices: Array, weights: Array, *, by_presence: bool) -> Self:
        """The table of 2^bits buckets in which those at `indices` have these weights."""
        slots = np.zeros(2**bits, np.int32)
        slots[indices] = np.arange(1, len(indices) + 1, dtype=np.int32)
        return cls(slots, np.pad(weights, ((1, 0), (0, 0))), by_presence)

    def add_scores(self, batch: Batch, scores: Array, scratch: Scratch) -> None:
        """Add each row's weights to its scores."""
        counted = scratch.array("counted", (len(self.weights),), np.uint8)
        _add_scores(self, self.weights.shape[1], batch, scores, counted)


@kernel
def _add_scores(table: BucketWeights, width: int, batch: Batch, scores: Array, counted: Array) -> None:
    slots = table.slots
    hashes = batch.hashes
    mask = len(table.slots) - 1
    for row in range(len(batch.labels)):
        start, end = batch.offsets[row], batch.offsets[row + 1]
        for at in range(start, end):
            # One feature's slot is fetched, and the weights of a nearer one, whose slot has arrived.
            prefetch(slots, hashes[at + 2 * _PREFETCH_AHEAD] & mask)
            prefetch(table.weights, slots[hashes[at + _PREFETCH_AHEAD] & mask] * width)
            slot = slots[hashes[at] & mask]
            amount = np.float64(batch.values[at])
            if table.by_presence:
                if amount < 0 or counted[slot]:
                    continue
                counted[slot] = 1
                amount = np.float64(1)
            for label in range(width):
                scores[row * width + label] += amount * table.weights[slot * width + label]
        for at in range(start, end if table.by_presence else start):
            counted[slots[hashes[at] & mask]] = 0
