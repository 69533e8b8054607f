"""A weighted sum of features, each value divided by its bucket's scale."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.models.base import Scratch
from streamlearn.models.gradient.scale import next_scale, scale_value
from streamlearn.models.table import Table
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Scalar,
    broadcast,
    has_repeats,
    lane_numbers,
    load_lanes,
    load_vector,
    minimum,
    prefetch,
    store,
    store_lanes,
    total,
    where,
)
from streamlearn.optimizers.protocol import Clock, Optimizer

_LANES, _HALF = 8, 4
# In features: how far prefetching stays ahead at the least, and how much further `backward` may take it.
_AHEAD, _MOST_LEAD = 32, 256
# The processor's own prefetcher stops at the end of each page of the batch.
_BATCH_AHEAD = 768


class Linear(NamedTuple):
    """A bucket is its scale, then the optimizer's cell. Each output of a model adds its own `salt` to the hashes.

    Features are taken eight at a time, one in each lane of a vector. `forward` and `backward` each prefetch half of the
    coming buckets, so that memory is kept busy during both.
    """

    table: Table
    optimizer: Optimizer
    # From `forward` to `backward`: the row's values, and where its buckets and those that follow it start.
    scaled: Array
    starts: Array
    lead: Array  # from `backward` to the next `forward`: how many buckets it prefetched

    @classmethod
    def of(cls, table: Table, optimizer: Optimizer, scratch: Scratch) -> Self:
        """The scorer of a table, for the caller whose scratch this is."""
        room = (MAX_ROW_FEATURES + _AHEAD + _MOST_LEAD + 2 * _LANES,)
        scaled = scratch.array("scaled", room, np.float32)
        starts = scratch.array("starts", room, np.int64)
        return cls(table, optimizer, scaled, starts, scratch.array("lead", (1,), np.int64))

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        """The row's score."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        for at in range(0, minimum(size + _AHEAD + _lead(size) + _LANES, len(batch.hashes) - first - _LANES), _LANES):
            for half in (at, at + _HALF):
                store(self.starts, half, self.table.buckets(load_vector(batch.hashes, first + half, _HALF) + salt))
        sums = zero = broadcast(np.float32(0), _LANES)
        blank = (zero,) + self.optimizer.blank(zero)  # noqa: RUF005 (Numba can't unpack into a tuple)
        fetched, self.lead[0] = _AHEAD + self.lead[0], 0
        for at in range(0, size, _LANES):
            prefetch(batch.hashes, first + at + _BATCH_AHEAD)
            prefetch(batch.values, first + at + _BATCH_AHEAD)
            buckets = load_lanes(self.table.floats, _eight(self.starts, at), blank)
            scaled = scale_value(load_vector(batch.values, first + at, _LANES), buckets[0])
            store(self.scaled, at, scaled)
            fetched = _fetch_four(self, fetched)
            if fetched < at + _AHEAD + _LANES:
                fetched = _fetch_four(self, fetched)
            terms = scaled * self.optimizer.catch_up(buckets[1:], clock)[0]
            sums += where(lane_numbers(_LANES) < size - at, terms, 0)
        return total(sums)

    @inline
    def backward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        """Step against the gradient of the loss at the last score, as if one feature after another."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        at, lanes, zero = 0, lane_numbers(_LANES), broadcast(np.float32(0), _LANES)
        blank = (zero,) + self.optimizer.blank(zero)  # noqa: RUF005
        while at < size:
            taken, count = lanes < size - at, _LANES
            if has_repeats(where(taken, load_vector(batch.hashes, first + at, _LANES) & self.table.mask, -1 - lanes)):
                # A feature that shares a bucket with an earlier one must wait for that one's step.
                count = _distinct(self.starts, at, minimum(size - at, _LANES))
                taken = lanes < count
            starts = _eight(self.starts, at)
            buckets = load_lanes(self.table.floats, starts, blank)
            _fetch_four(self, size + _AHEAD + _lead(at))
            scale = next_scale(buckets[0], load_vector(batch.values, first + at, _LANES))
            slope = load_vector(self.scaled, at, _LANES) * gradient
            cell = self.optimizer.step(self.optimizer.catch_up(buckets[1:], clock), slope, clock)
            store_lanes(self.table.floats, starts, where(taken, (scale,) + cell, buckets))  # noqa: RUF005
            at += count
        self.lead[0] = _lead(at)


@inline
def _lead(features: Scalar) -> Scalar:
    return minimum(features >> 1, _MOST_LEAD)


@inline
def _fetch_four(linear: Linear, at: Scalar) -> Scalar:
    for ahead in range(_HALF):
        prefetch(linear.table.floats, linear.starts[at + ahead])
    return at + _HALF


@inline
def _eight(items: Array, at: Scalar) -> tuple[Scalar, ...]:
    first = items[at], items[at + 1], items[at + 2], items[at + 3]
    return first + (items[at + 4], items[at + 5], items[at + 6], items[at + 7])  # noqa: RUF005


@inline
def _distinct(items: Array, at: Scalar, most: Scalar) -> Scalar:
    """How many items there are before the first that repeats one of them."""
    for count in range(1, most):
        for earlier in range(count):
            if items[at + earlier] == items[at + count]:
                return count
    return most
