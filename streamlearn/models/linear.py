"""A weighted sum of features, each value divided by the largest that its bucket has seen."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.models.table import Table
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, absolute, load_like, maximum, minimum, prefetch, store
from streamlearn.optimizers.protocol import Clock, Optimizer

_PREFETCH_AHEAD = 48
_SMALLEST_SCALE = np.finfo(np.float32).tiny


class Linear(NamedTuple):
    """A bucket is its scale, then the optimizer's cell."""

    table: Table
    optimizer: Optimizer
    scaled: Array  # the current row's values, from `forward` to `backward`

    @classmethod
    def allocate(cls, bits: int, optimizer: Optimizer) -> Self:
        return cls(Table.allocate(bits, 1 + len(optimizer.blank(0))), optimizer, np.empty(MAX_ROW_FEATURES, np.float32))

    @inline
    def forward(self, batch: Batch, row: Scalar, clock: Clock, reach: Scalar) -> tuple[Scalar, Scalar]:
        """The row's score with values capped at `reach` times their scale, and whether any exceeds a known scale."""
        floats, first = self.table.floats, batch.offsets[row]
        score = excess = zero = np.float32(0)
        blank, shrink = self.optimizer.blank(zero), np.float32(1 / reach)
        for at in range(first, batch.offsets[row + 1]):
            prefetch(floats, self.table.bucket(batch.hashes[at + _PREFETCH_AHEAD]))
            bucket, value = self.table.bucket(batch.hashes[at]), batch.values[at]
            scale, size = floats[bucket], absolute(value)
            excess = maximum(excess, minimum(size - scale, scale))
            scaled = value / maximum(scale, maximum(size * shrink, _SMALLEST_SCALE))
            self.scaled[at - first] = scaled
            score += scaled * self.optimizer.catch_up(load_like(floats, bucket + 1, blank), clock)[0]
        return score, excess > 0

    @inline
    def backward(self, batch: Batch, row: Scalar, clock: Clock, gradient: Scalar) -> None:
        """Step against the gradient of the loss at the last score."""
        floats, first = self.table.floats, batch.offsets[row]
        blank = self.optimizer.blank(np.float32(0))
        for at in range(first, batch.offsets[row + 1]):
            bucket = self.table.bucket(batch.hashes[at])
            floats[bucket] = maximum(floats[bucket], absolute(batch.values[at]))
            cell = self.optimizer.catch_up(load_like(floats, bucket + 1, blank), clock)
            store(floats, bucket + 1, self.optimizer.step(cell, gradient * self.scaled[at - first], clock))
