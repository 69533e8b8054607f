"""Field-aware factorization machines (Juan and others, 2016)."""

from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.gradient.factors import LANES, Factors
from streamlearn.models.gradient.linear import Linear
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Scalar,
    Vector,
    broadcast,
    lane_numbers,
    load_vector,
    minimum,
    store,
    total,
    where,
)
from streamlearn.optimizers.protocol import Clock

_QUAD, _PREFETCH_AHEAD = 4, 2
_SHARING = np.float32(0.5)


def lanes_in_use(factors: int, fields: int) -> Array:
    """Each field's factors start at a multiple of four lanes."""
    return np.tile(np.arange(factors + -factors % _QUAD) < factors, fields)


class Ffm(NamedTuple):
    """Adds to the linear score the sum over pairs of <v_i[field of j], v_j[field of i]> x_i x_j.

    With S[f][g] the sum of v_i[g] x_i over the features of field f, that is half the sum of <S[f][g], S[g][f]>, less
    each feature's pair with itself. The batch's `namespaces` hold a field's number plus one, or 0 for no field.
    """

    linear: Linear
    factors: Factors
    fields: int
    field_lanes: int
    sums: Array  # S, a row of lanes for each field
    partners: Array  # S transposed, from `add_pairs` to `step_factors`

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
                field, value = batch.namespaces[at] - 1, self.linear.scaled[at - first]
                hashed, coming = batch.hashes[at] + salt, batch.hashes[at + _PREFETCH_AHEAD] + salt
                for lane in range(0, width, LANES):
                    self.factors.fetch_block(coming, lane)
                    term = self.factors.read(hashed, lane, clock) * value
                    store(self.sums, field * width + lane, load_vector(self.sums, field * width + lane, LANES) + term)
                for lane in range(field * self.field_lanes & -LANES, (field + 1) * self.field_lanes, LANES):
                    term = self.factors.read(hashed, lane, clock) * value
                    squares = squares + where(_is_own(self, field, lane), term * term, 0)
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
        field = batch.namespaces[at] - 1
        for lane in range(0, width if batch.namespaces[at] else 0, LANES):
            term = self.factors.read(batch.hashes[at] + salt, lane, clock) * self.linear.scaled[at - batch.offsets[row]]
            itself = where(_is_own(self, field, lane), term, 0)
            products = products + term * (load_vector(self.partners, field * width + lane, LANES) - itself)
        return total(products) * np.float32(0.5)

    @inline
    def step_factors(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock, gradient: Scalar) -> None:
        """As `Fm.step_factors`."""
        first, table, width = batch.offsets[row], self.linear.table, len(self.factors.in_use)
        slowed = self.factors.slowed(clock, batch.offsets[row + 1] - first)
        _share(self)
        # These steps need nothing from memory, so they fetch the next row's factors meanwhile.
        coming, next_end = batch.offsets[row + 1], batch.offsets[minimum(row + 2, len(batch.labels))]
        for at in range(first, batch.offsets[row + 1]):
            if batch.namespaces[at]:
                hashed, value = batch.hashes[at] + salt, self.linear.scaled[at - first]
                slope, is_new = gradient * value, table.floats[table.bucket(hashed)] == 0
                while coming < next_end and not batch.namespaces[coming]:
                    coming += 1
                field, coming_hash = batch.namespaces[at] - 1, batch.hashes[coming] + salt
                coming = minimum(coming + 1, next_end)
                for lane in range(0, width, LANES):
                    self.factors.fetch_block(coming_hash, lane)
                    partners = load_vector(self.partners, field * width + lane, LANES)
                    own_slope = where(_is_own(self, field, lane), broadcast(slope * value, LANES), 0)
                    self.factors.update(hashed, lane, slowed, partners * slope, own_slope, is_new)


@inline
def _is_own(ffm: Ffm, field: Scalar, lane: Scalar) -> Vector:
    """Which lanes of a block are those in which a field meets itself. Lanes before them wrap around."""
    return lane_numbers(LANES) + (lane - field * ffm.field_lanes) < ffm.field_lanes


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
