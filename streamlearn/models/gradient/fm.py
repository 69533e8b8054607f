"""Factorization machines of degree 2 (Rendle, 2010)."""

from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.groups import PAIRED
from streamlearn.models.gradient.factors import LANES, Factors
from streamlearn.models.gradient.linear import Linear
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, broadcast, load_vector, store, total
from streamlearn.optimizers.protocol import Clock

_PREFETCH_AHEAD = 24


class NoPairs(NamedTuple):
    """Stands for the factors of a linear model."""

    unused: int = 0

    @inline
    def add_pairs(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, score: Scalar) -> Scalar:
        return score

    @inline
    def step_factors(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        pass


class Fm(NamedTuple):
    """Adds to the linear score the sum over pairs of <v_i, v_j> x_i x_j. Only `PAIRED` features are in any.

    That sum is (|sum of v_i x_i|^2 - sum of |v_i x_i|^2) / 2, which takes one pass over the features.
    """

    linear: Linear
    factors: Factors
    sums: Array  # of v_i x_i, from `add_pairs` to `step_factors`

    @inline
    def add_pairs(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, score: Scalar) -> Scalar:
        """The score with its pairs. Call it after the linear part's `forward`."""
        first = batch.offsets[row]
        for lane in range(0, len(self.sums), LANES):
            sums = squares = broadcast(np.float32(0), LANES)
            for at in range(first, batch.offsets[row + 1]):
                if lane == 0:
                    self.factors.fetch(batch.hashes[at + _PREFETCH_AHEAD] + salt)
                if batch.namespaces[at] & PAIRED:
                    term = self.factors.read(batch.hashes[at] + salt, lane, clock) * self.linear.scaled[at - first]
                    sums, squares = sums + term, squares + term * term
            store(self.sums, lane, sums)
            score += total(sums * sums - squares) * np.float32(0.5)
        return score

    @inline
    def share_of(self, batch: Batch, row: Scalar, at: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        """Half of the sum over one feature's pairs. Call it after `add_pairs`."""
        products = broadcast(np.float32(0), LANES)
        for lane in range(0, len(self.sums) if batch.namespaces[at] & PAIRED else 0, LANES):
            term = self.factors.read(batch.hashes[at] + salt, lane, clock) * self.linear.scaled[at - batch.offsets[row]]
            products = products + term * (load_vector(self.sums, lane, LANES) - term)
        return total(products) * np.float32(0.5)

    @inline
    def step_factors(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        """Step against the gradient at the last score. Call it before the linear part's `backward`."""
        first, table = batch.offsets[row], self.linear.table
        slowed = self.factors.slowed(clock, batch.offsets[row + 1] - first)
        for lane in range(0, len(self.sums), LANES):
            sums = load_vector(self.sums, lane, LANES)
            for at in range(first, batch.offsets[row + 1]):
                if batch.namespaces[at] & PAIRED:
                    hashed, value = batch.hashes[at] + salt, self.linear.scaled[at - first]
                    slope, is_new = gradient * value, table.floats[table.bucket(hashed)] == 0
                    self.factors.update(hashed, lane, slowed, sums * slope, slope * value, is_new)
