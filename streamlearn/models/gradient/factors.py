"""A vector of factors for each bucket, stored in blocks that fill a processor's vector register."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.models.memory import zeroed_floats
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Scalar,
    Vector,
    broadcast,
    load_like,
    load_vector,
    minimum,
    prefetch,
    sqrt,
    store,
)
from streamlearn.optimizers.protocol import Clock, Optimizer

LANES = 8
_POOL = 2**14
_SCATTER = 0x9E3779B1
_CACHE_LINE_FLOATS = 16


class Tuning(NamedTuple):
    rate: np.float32  # as a multiple of the weights' rate
    top_rate: np.float32  # for a row of one feature
    l2: np.float32


class Factors(NamedTuple):
    """A block is one optimizer cell of vectors. A bucket's factors are zero until its feature is first learned."""

    floats: Array
    mask: int
    stride: int
    optimizer: Optimizer
    tuning: Tuning
    in_use: Array  # for each of a bucket's lanes, 1, or 0 where it is only padding
    pool: Array  # starting values

    @classmethod
    def allocate(
        cls,
        bits: int,
        in_use: Array,
        optimizer: Optimizer,
        tuning: Tuning,
        spread: float,
        seed: int,
        *,
        is_sparse: bool,
    ) -> Self:
        in_use = np.pad(in_use.astype(np.float32), (0, -len(in_use) % LANES))
        stride = len(in_use) * len(optimizer.blank(0))
        floats = zeroed_floats(stride << bits, "use a smaller -b, or fewer --factors", is_sparse=is_sparse)
        # Unlike NumPy's newer generators, this one promises the same numbers in every release.
        pool = np.random.RandomState(seed).uniform(-spread, spread, _POOL + len(in_use)).astype(np.float32)
        return cls(floats, 2**bits - 1, stride, optimizer, tuning, in_use, pool)

    @inline
    def fetch(self, hashed: Scalar) -> None:
        prefetch(self.floats, (hashed & self.mask) * self.stride)
        for line in range(_CACHE_LINE_FLOATS, self.stride, _CACHE_LINE_FLOATS):
            prefetch(self.floats, (hashed & self.mask) * self.stride + line)

    @inline
    def fetch_block(self, hashed: Scalar, lane: Scalar) -> None:
        """A long bucket is best prefetched a block at a time, between other work."""
        prefetch(self.floats, (hashed & self.mask) * self.stride + lane * len(self.optimizer.blank(np.float32(0))))

    @inline
    def slowed(self, clock: Clock, features: Scalar) -> Clock:
        """The clock for `update`. A rate that suits the weights can throw the factors, whose effect is quadratic."""
        rate = minimum(clock.rate * self.tuning.rate, self.tuning.top_rate / sqrt(np.float32(features)))
        return Clock(rate, clock.elapsed, clock.tick, clock.dither)

    @inline
    def read(self, hashed: Scalar, lane: Scalar, clock: Clock) -> Vector:
        """The block of factors that starts at a lane."""
        blank = self.optimizer.blank(broadcast(np.float32(0), LANES))
        at = (hashed & self.mask) * self.stride + lane * len(blank)
        return self.optimizer.catch_up(load_like(self.floats, at, blank), clock)[0]

    @inline
    def update(
        self, hashed: Scalar, lane: Scalar, clock: Clock, slope: Vector, own_slope: Vector, is_new: Scalar
    ) -> None:
        """Step against `slope` less `own_slope` times the factors, which takes a feature's pair with itself out."""
        blank = self.optimizer.blank(broadcast(np.float32(0), LANES))
        at = (hashed & self.mask) * self.stride + lane * len(blank)
        cell = self.optimizer.catch_up(load_like(self.floats, at, blank), clock)
        gradient = slope + cell[0] * (self.tuning.l2 - own_slope)
        cell = self.optimizer.step(cell, gradient, clock)
        store(self.floats, at, cell)
        if is_new:
            start = load_vector(self.pool, _pool_place(hashed & self.mask) + lane, LANES)
            store(self.floats, at, cell[0] + start * load_vector(self.in_use, lane, LANES))

    def rows(self) -> Array:
        return self.floats.reshape(self.mask + 1, self.stride)

    def inherit(self, narrower: Self, indices: Array) -> None:
        """Take over the used buckets of a table with fewer lanes, and give the added lanes their starting values."""
        if not len(indices):
            return
        self.rows()[indices, : narrower.stride] = narrower.rows()[indices]
        slots = self.stride // len(self.in_use)
        for lane in np.flatnonzero(
            self.in_use != np.pad(narrower.in_use, (0, len(self.in_use) - len(narrower.in_use)))
        ):
            place = lane // LANES * LANES * slots + lane % LANES
            self.rows()[indices, place] = self.pool[_pool_place(indices.astype(np.int64)) + lane]


@inline
def _pool_place(index: Scalar) -> Scalar:
    return index * _SCATTER >> 18 & (_POOL - 1)
