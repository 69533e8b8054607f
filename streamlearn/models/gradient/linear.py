"""A weighted sum of features, each value divided by its bucket's scale."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.models.gradient.scale import next_scale, scale_value
from streamlearn.models.table import Table
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Scalar,
    bitmask,
    broadcast,
    lane_numbers,
    load_lanes,
    load_vector,
    minimum,
    prefetch,
    repeats_earlier,
    store,
    store_lanes,
    total,
    trailing_zeros,
    where,
)
from streamlearn.optimizers.protocol import Clock, Optimizer

_LANES = 8
_PREFETCH_AHEAD = 32


class Linear(NamedTuple):
    """A bucket is its scale, then the optimizer's cell. Each output of a model adds its own `salt` to the hashes.

    Features are taken eight at a time, one in each lane of a vector.
    """

    table: Table
    optimizer: Optimizer
    scaled: Array  # the current row's values, from `forward` to `backward`

    @classmethod
    def allocate(cls, bits: int, optimizer: Optimizer) -> Self:
        return cls(
            Table.allocate(bits, 1 + len(optimizer.blank(0))),
            optimizer,
            np.empty(MAX_ROW_FEATURES + 2 * _LANES, np.float32),
        )

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        """The row's score."""
        table, first, end = self.table, batch.offsets[row], batch.offsets[row + 1]
        sums = zero = broadcast(np.float32(0), _LANES)
        blank = (zero,) + self.optimizer.blank(zero)  # noqa: RUF005 (Numba can't unpack into a tuple)
        for at in range(first, end, _LANES):
            for ahead in range(_PREFETCH_AHEAD, _PREFETCH_AHEAD + _LANES):
                prefetch(table.floats, table.bucket(batch.hashes[at + ahead] + salt))
            buckets = load_lanes(table.floats, table.eight_buckets(batch.hashes, at, salt), blank)
            scaled = scale_value(load_vector(batch.values, at, _LANES), buckets[0])
            store(self.scaled, at - first, scaled)
            terms = scaled * self.optimizer.catch_up(buckets[1:], clock)[0]
            sums += where(lane_numbers(_LANES) < end - at, terms, 0)
        return total(sums)

    @inline
    def backward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        """Step against the gradient of the loss at the last score, as if one feature after another."""
        table, first, end = self.table, batch.offsets[row], batch.offsets[row + 1]
        at, zero = first, broadcast(np.float32(0), _LANES)
        blank = (zero,) + self.optimizer.blank(zero)  # noqa: RUF005
        while at < end:
            count = minimum(end - at, _LANES)
            # A feature that shares a bucket with an earlier one must wait for that one's step.
            waiting = np.int64(bitmask(repeats_earlier(load_vector(batch.hashes, at, _LANES) & table.mask)))
            if waiting & ((1 << count) - 1):
                count = trailing_zeros(waiting)
            starts = table.eight_buckets(batch.hashes, at, salt)
            buckets = load_lanes(table.floats, starts, blank)
            scale = next_scale(buckets[0], load_vector(batch.values, at, _LANES))
            slope = load_vector(self.scaled, at - first, _LANES) * gradient
            cell = self.optimizer.step(self.optimizer.catch_up(buckets[1:], clock), slope, clock)
            store_lanes(table.floats, starts, where(lane_numbers(_LANES) < count, (scale,) + cell, buckets))  # noqa: RUF005
            at += count
