"""Field-aware factorization machines (Juan and others, 2016)."""

from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.gradient.factors import LANES, Factors
from streamlearn.models.gradient.linear import Linear
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, broadcast, load_vector, store, total
from streamlearn.optimizers.protocol import Clock

_QUAD, _PREFETCH_AHEAD = 4, 2
_SHARING = np.float32(0.5)


def lanes_in_use(factors: int, fields: int) -> Array:
    """Each field's factors start at a multiple of four lanes."""
    return np.tile(np.arange(factors + -factors % _QUAD) < factors, fields)


def own_lanes(factors: int, fields: int, lanes: int) -> Array:
    """Fields x lanes, with 1 in each field's own."""
    field_of_lane = np.arange(lanes) // len(lanes_in_use(factors, 1))
    own: Array = field_of_lane == np.arange(fields)[:, None]
    return own.astype(np.float32)


class Ffm(NamedTuple):
    """The linear score, plus the sum over pairs of <v_i[field of j], v_j[field of i]> x_i x_j.

    With S[f][g] the sum of v_i[g] x_i over the features of field f, that is half the sum of <S[f][g], S[g][f]>, less
    each feature's pair with itself. The batch's `namespaces` hold a field's number plus one, or 0 for no field.
    """

    linear: Linear
    factors: Factors
    fields: int
    field_lanes: int
    sums: Array  # S, a row of lanes for each field
    partners: Array  # S transposed, from `forward` to `backward`
    own: Array  # in the same shape: 1 where a field meets itself

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        return self.add_pairs(batch, row, salt, clock, self.linear.forward(batch, row, salt, clock))

    @inline
    def backward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        self.step_factors(batch, row, salt, clock, gradient)
        self.linear.backward(batch, row, salt, clock, gradient)

    @inline
    def add_pairs(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, score: Scalar) -> Scalar:
        """As `Fm.add_pairs`."""
        first = batch.offsets[row]
        width, zero = len(self.factors.in_use), broadcast(np.float32(0), LANES)
        for lane in range(0, len(self.sums), LANES):
            store(self.sums, lane, zero)
        squares = products = zero
        for at in range(first, batch.offsets[row + 1]):
            if batch.namespaces[at]:
                start = (batch.namespaces[at] - 1) * width
                for lane in range(0, width, LANES):
                    self.factors.fetch_block(batch.hashes[at + _PREFETCH_AHEAD] + salt, lane)
                    term = self.factors.read(batch.hashes[at] + salt, lane, clock) * self.linear.scaled[at - first]
                    store(self.sums, start + lane, load_vector(self.sums, start + lane, LANES) + term)
                    squares = squares + term * term * load_vector(self.own, start + lane, LANES)
        for quad in range(0, self.field_lanes, _QUAD):
            for field in range(self.fields):
                for other in range(self.fields):
                    block = load_vector(self.sums, other * width + field * self.field_lanes + quad, _QUAD)
                    store(self.partners, field * width + other * self.field_lanes + quad, block)
        for lane in range(0, len(self.sums), LANES):
            products = products + load_vector(self.sums, lane, LANES) * load_vector(self.partners, lane, LANES)
        return score + total(products - squares) * np.float32(0.5)

    @inline
    def share_of(self, batch: Batch, row: Scalar, at: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        """As `Fm.share_of`."""
        width, products = len(self.factors.in_use), broadcast(np.float32(0), LANES)
        start = (batch.namespaces[at] - 1) * width
        for lane in range(0, width if batch.namespaces[at] else 0, LANES):
            term = self.factors.read(batch.hashes[at] + salt, lane, clock) * self.linear.scaled[at - batch.offsets[row]]
            itself = term * load_vector(self.own, start + lane, LANES)
            products = products + term * (load_vector(self.partners, start + lane, LANES) - itself)
        return total(products) * np.float32(0.5)

    @inline
    def step_factors(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        """As `Fm.step_factors`."""
        first, table, width = batch.offsets[row], self.linear.table, len(self.factors.in_use)
        slowed = self.factors.slowed(clock, batch.offsets[row + 1] - first)
        _share(self)
        for at in range(first, batch.offsets[row + 1]):
            if batch.namespaces[at]:
                hashed, value = batch.hashes[at] + salt, self.linear.scaled[at - first]
                slope, is_new = gradient * value, table.floats[table.bucket(hashed)] == 0
                start = (batch.namespaces[at] - 1) * width
                for lane in range(0, width, LANES):
                    partners, own = (
                        load_vector(self.partners, start + lane, LANES),
                        load_vector(self.own, start + lane, LANES),
                    )
                    self.factors.update(hashed, lane, slowed, partners * slope, own * (slope * value), is_new)


@inline
def _share(ffm: Ffm) -> None:
    """Add to each of a feature's gradients for the other fields a share of their sum.

    Learned apart, each pair of fields has to find its structure alone, which one pass is too short for. This
    preconditioner moves a feature's vectors together, as in a plain FM, and leaves the optimum where it was.
    """
    for quad in range(0, ffm.field_lanes, _QUAD):
        for field in range(ffm.fields):
            start = field * len(ffm.factors.in_use) + quad
            end, own_place = start + ffm.fields * ffm.field_lanes, start + field * ffm.field_lanes
            own = load_vector(ffm.partners, own_place, _QUAD)
            others = 0 - own
            for place in range(start, end, ffm.field_lanes):
                others += load_vector(ffm.partners, place, _QUAD)
            for place in range(start, end, ffm.field_lanes):
                store(ffm.partners, place, load_vector(ffm.partners, place, _QUAD) + others * _SHARING)
            store(ffm.partners, own_place, own)
