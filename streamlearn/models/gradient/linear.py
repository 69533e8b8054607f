"""A weighted sum of features, each value divided by its bucket's scale."""

from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.models.gradient.scale import next_scale, scale_value
from streamlearn.models.scratch import Scratch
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

LANES, _HALF = 8, 4
# In features: how far prefetching stays ahead at the least, and how much further `backward` may take it.
# Learning is content with 32, and scoring alone passes that many before the first has arrived.
AHEAD, _MOST_LEAD = 128, 256
# The processor's own prefetcher stops at the end of each page of the batch.
BATCH_AHEAD = 768


class Linear(NamedTuple):
    """A bucket is its scale, then the optimizer's cell. Each output of a model adds its own `salt` to the hashes.

    Features are taken eight at a time, one in each lane of a vector. `forward` and `backward` each prefetch half of the
    coming buckets, so that memory is kept busy during both.

    In a large table nearly every rare feature costs a page walk and a miss. These gained nothing: other prefetch hints,
    prefetching whole rows in a burst or from another core, and keeping the commonest buckets together.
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
        room = (MAX_ROW_FEATURES + AHEAD + _MOST_LEAD + 2 * LANES,)
        scaled = scratch.array("scaled", room, np.float32)
        starts = scratch.array("starts", room, np.int64)
        return cls(table, optimizer, scaled, starts, scratch.array("lead", (1,), np.int64))

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        """The row's score."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        locate(self, batch, first, size, salt)
        sums = zero = broadcast(np.float32(0), LANES)
        blank = (zero,) + self.optimizer.blank(zero)  # noqa: RUF005 (Numba can't unpack into a tuple)
        fetched, self.lead[0] = AHEAD + self.lead[0], 0
        for at in range(0, size, LANES):
            prefetch(batch.hashes, first + at + BATCH_AHEAD)
            prefetch(batch.values, first + at + BATCH_AHEAD)
            buckets = load_lanes(self.table.floats, eight(self.starts, at), blank)
            scaled = scale_value(load_vector(batch.values, first + at, LANES), buckets[0])
            store(self.scaled, at, scaled)
            fetched = fetch_four(self, fetched)
            if fetched < at + AHEAD + LANES:
                fetched = fetch_four(self, fetched)
            terms = scaled * self.optimizer.catch_up(buckets[1:], clock)[0]
            sums += where(lane_numbers(LANES) < size - at, terms, 0)
        return total(sums)

    @inline
    def backward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        """Step against the gradient of the loss at the last score, as if one feature after another."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        at, lanes, zero = 0, lane_numbers(LANES), broadcast(np.float32(0), LANES)
        blank = (zero,) + self.optimizer.blank(zero)  # noqa: RUF005
        while at < size:
            taken, count = lanes < size - at, LANES
            if has_repeats(where(taken, load_vector(batch.hashes, first + at, LANES) & self.table.mask, -1 - lanes)):
                # A feature that shares a bucket with an earlier one must wait for that one's step.
                count = distinct(self.starts, at, minimum(size - at, LANES))
                taken = lanes < count
            starts = eight(self.starts, at)
            buckets = load_lanes(self.table.floats, starts, blank)
            fetch_four(self, size + AHEAD + lead_of(at))
            scale = next_scale(buckets[0], load_vector(batch.values, first + at, LANES))
            slope = load_vector(self.scaled, at, LANES) * gradient
            cell = self.optimizer.step(self.optimizer.catch_up(buckets[1:], clock), slope, clock)
            store_lanes(self.table.floats, starts, where(taken, (scale,) + cell, buckets))  # noqa: RUF005
            at += count
        self.lead[0] = lead_of(at)


@inline
def locate(scorer: Any, batch: Batch, first: Scalar, size: Scalar, salt: Scalar) -> None:
    """Fill a scorer's `starts` for a row, and for as many of the next features as may be prefetched."""
    _locate_run(scorer, batch, first, 0, minimum(size, AHEAD), salt)
    end = minimum(AHEAD + size + lead_of(size) + LANES, len(batch.hashes) - first - LANES)
    _locate_run(scorer, batch, first, AHEAD, end, salt)


@inline
def _locate_run(scorer: Any, batch: Batch, first: Scalar, start: Scalar, end: Scalar, salt: Scalar) -> None:
    for at in range(start, end, LANES):
        for half in (at, at + _HALF):
            store(scorer.starts, half, scorer.table.buckets(load_vector(batch.hashes, first + half, _HALF) + salt))


@inline
def lead_of(features: Scalar) -> Scalar:
    """How many buckets `backward` prefetches over so many features."""
    return minimum(features >> 1, _MOST_LEAD)


@inline
def fetch_four(scorer: Any, at: Scalar) -> Scalar:
    """Prefetch the buckets from a place in a scorer's `starts`, and return the next place."""
    for ahead in range(_HALF):
        prefetch(scorer.table.floats, scorer.starts[at + ahead])
    return at + _HALF


@inline
def eight(items: Array, at: Scalar) -> tuple[Scalar, ...]:
    """Eight consecutive items."""
    first = items[at], items[at + 1], items[at + 2], items[at + 3]
    return first + (items[at + 4], items[at + 5], items[at + 6], items[at + 7])  # noqa: RUF005


@inline
def distinct(items: Array, at: Scalar, most: Scalar) -> Scalar:
    """How many items there are before the first that repeats one of them."""
    for count in range(1, most):
        for earlier in range(count):
            if items[at + earlier] == items[at + count]:
                return count
    return most
