"""A weighted sum of features, each value divided by its bucket's scale."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.models.scale import next_scale, scale_value
from streamlearn.models.table import Table
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, load_like, prefetch, store
from streamlearn.optimizers.protocol import Clock, Optimizer

_PREFETCH_AHEAD = 48


class Linear(NamedTuple):
    """A bucket is its scale, then the optimizer's cell. Each output of a model adds its own `salt` to the hashes."""

    table: Table
    optimizer: Optimizer
    scaled: Array  # the current row's values, from `forward` to `backward`

    @classmethod
    def allocate(cls, bits: int, optimizer: Optimizer) -> Self:
        return cls(Table.allocate(bits, 1 + len(optimizer.blank(0))), optimizer, np.empty(MAX_ROW_FEATURES, np.float32))

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        """The row's score."""
        floats, first = self.table.floats, batch.offsets[row]
        score = np.float32(0)
        blank = self.optimizer.blank(score)
        for at in range(first, batch.offsets[row + 1]):
            prefetch(floats, self.table.bucket(batch.hashes[at + _PREFETCH_AHEAD] + salt))
            bucket = self.table.bucket(batch.hashes[at] + salt)
            scaled = scale_value(batch.values[at], floats[bucket])
            self.scaled[at - first] = scaled
            score += scaled * self.optimizer.catch_up(load_like(floats, bucket + 1, blank), clock)[0]
        return score

    @inline
    def backward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        """Step against the gradient of the loss at the last score."""
        floats, first = self.table.floats, batch.offsets[row]
        blank = self.optimizer.blank(np.float32(0))
        for at in range(first, batch.offsets[row + 1]):
            bucket = self.table.bucket(batch.hashes[at] + salt)
            floats[bucket] = next_scale(floats[bucket], batch.values[at])
            cell = self.optimizer.catch_up(load_like(floats, bucket + 1, blank), clock)
            store(floats, bucket + 1, self.optimizer.step(cell, gradient * self.scaled[at - first], clock))
