"""From a record to the network's inputs.

Beside its summaries, each column has some lanes that say which value it has. A number is its rank, and a ramp from each
of its quantiles to the next (Gorishniy and others, 2022). A common category is a fixed random pattern, its signature.
"""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.models.deep.records import Shape
from streamlearn.models.deep.summaries import SIGNATURES
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, broadcast, load_vector, maximum, minimum, store, total

LANES = 8
MOST_LANES = 32
# For each lane of a column: where its ramp starts, how steeply it rises, its mean, and how far it counts in the rank.
_START, _SLOPE, _MEAN, _RANK = range(4)
RAMP = 4
_LARGEST_INPUT, _LARGEST_NUMBER = np.float32(4), 1e30
# The rank then has a variance of 1.
_RANK_SPAN = math.sqrt(12)
# A number gets no signature, with which the network would learn its bins by heart.
_SIGNATURE_SIZE = 0.4
_TIES = 0.5


def signature_pool() -> Array:
    """A signature is the lanes from its place here. The signature 0, of a rare value, is all zeros."""
    signs = np.random.RandomState(0).choice([-1, 1], (SIGNATURES + 1) * LANES + MOST_LANES)
    return np.append(np.zeros(MOST_LANES), signs * _SIGNATURE_SIZE).astype(np.float32)


def fit_ramps(numbers: Array, lanes: int) -> Array:
    """Columns x RAMP x lanes, from rows x columns of numbers. The first lane is left for the rank."""
    ramps = np.zeros((numbers.shape[1], RAMP, lanes), np.float32)
    for ramp, column in zip(ramps, numbers.T, strict=True):
        values, counts = np.unique(
            column[~np.isnan(column)].clip(-_LARGEST_NUMBER, _LARGEST_NUMBER), return_counts=True
        )
        if len(values) < 2:
            continue
        # Ties count for less than their rows, or a column that is mostly 0 would have no knots among the rest.
        reached = np.cumsum(counts**_TIES)
        knots = (
            values
            if len(values) <= lanes
            else values[np.unique(reached.searchsorted(np.linspace(0, reached[-1], lanes)))]
        )
        used = slice(1, len(knots))
        ramp[_START, used] = knots[:-1]
        ramp[_SLOPE, used] = 1 / np.maximum(np.diff(knots.astype(float)), 1 / _LARGEST_NUMBER)
        heights = ((values[:, None].astype(float) - ramp[_START]) * ramp[_SLOPE]).clip(0, 1)
        ramp[_MEAN] = np.average(heights, axis=0, weights=counts)
        ramp[_RANK, used] = _RANK_SPAN / max(len(knots) - 1, 2)
    return ramps


class Encoder(NamedTuple):
    """The inputs are each column's lanes, the record's summaries and scores, and a 1."""

    shape: Shape
    lanes: int
    ramps: Array
    pool: Array

    @inline
    def encode(self, figures: Array, record: Scalar, inputs: Array, first: Scalar) -> None:
        """Write the inputs from `first` on, for the record that starts at this place."""
        shape = self.shape
        for column in range(shape.columns):
            at, ramp = first + column * self.lanes, column * RAMP * self.lanes
            number, signature = figures[record + shape.numbers + column], figures[record + shape.signatures + column]
            signed = MOST_LANES + np.int64(signature) * LANES if signature else 0
            if math.isnan(number):
                for lane in range(0, self.lanes, LANES):
                    store(inputs, at + lane, load_vector(self.pool, signed + lane, LANES))
                continue
            rank = broadcast(np.float32(0), LANES)
            for lane in range(0, self.lanes, LANES):
                start = load_vector(self.ramps, ramp + _START * self.lanes + lane, LANES)
                slope = load_vector(self.ramps, ramp + _SLOPE * self.lanes + lane, LANES)
                height = minimum(maximum((number - start) * slope, 0), 1)
                height = height - load_vector(self.ramps, ramp + _MEAN * self.lanes + lane, LANES)
                rank += height * load_vector(self.ramps, ramp + _RANK * self.lanes + lane, LANES)
                store(inputs, at + lane, height)
            inputs[at] = total(rank)
        first += shape.columns * self.lanes
        for at in range(shape.numbers):
            inputs[first + at] = minimum(maximum(figures[record + at], -_LARGEST_INPUT), _LARGEST_INPUT)
        inputs[first + shape.numbers] = 1
