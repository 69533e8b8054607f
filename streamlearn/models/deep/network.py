"""A perceptron with two hidden layers of rectified units: its outputs, and the gradient of its weights.

Each layer is one matrix of inputs x outputs. The last unit of a hidden layer is always 1, and so is an input, so a bias
is a weight like any other.
"""

import itertools
import math
from typing import NamedTuple, Self

import numpy as np

from streamlearn.models.deep.matrices import Matrix, multiply
from streamlearn.models.memory import zeroed_floats
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, load_vector, maximum, store, where

MINIBATCH, LAYERS, LANES = 64, 3, 16
# The rows of a network's state. MEAN averages the recent weights, and is what predicts. The last two are Adam's.
WEIGHTS, MEAN, MOMENT, SQUARES = range(4)
# Of each layer's first weights. The last is 0, so that a new network corrects nothing.
_GAINS = (1, math.sqrt(2), 0)


def initial_state(sizes: Array, seed: int) -> Array:
    """A row for each of WEIGHTS to SQUARES, with the layers one after another."""
    # Unlike NumPy's newer generators, this one promises the same numbers in every release.
    random = np.random.RandomState(seed)
    layers = [
        random.standard_normal(inputs * outputs) * gain / math.sqrt(inputs)
        for (inputs, outputs), gain in zip(itertools.pairwise(sizes.tolist()), _GAINS, strict=True)
    ]
    state = zeroed_floats(4 * sum(map(len, layers)), "--drop some columns").reshape(4, -1)
    state[[WEIGHTS, MEAN]] = np.concatenate(layers)
    return state


class Network(NamedTuple):
    """A network's state, with the working arrays of one caller."""

    state: Array
    sizes: Array  # of the input, and then of each layer
    layer_starts: Array  # in a row of `state`; the last is the row's length
    unit_starts: Array  # in `units` and `deltas`, of the input and then of each layer
    units: Array  # a matrix of MINIBATCH rows for each entry of `sizes`
    deltas: Array  # likewise: the gradient of the loss with respect to each unit's sum
    gradient: Array
    transposed: Array

    @classmethod
    def of(cls, state: Array, sizes: Array, scratch: Scratch) -> Self:
        """The network for the caller whose scratch this is."""
        layer_starts = np.append(0, np.cumsum(sizes[:-1] * sizes[1:]))
        unit_starts = np.append(0, np.cumsum(sizes)) * MINIBATCH
        by_unit = (scratch.aligned_floats(name, unit_starts[-1]) for name in ("units", "deltas"))
        by_weight = (scratch.aligned_floats(name, layer_starts[-1]) for name in ("gradient", "transposed"))
        return cls(state, sizes, layer_starts, unit_starts, *by_unit, *by_weight)

    @inline
    def propagate(self, version: Scalar, rows: Scalar) -> None:
        """From the inputs of the first rows to their outputs, under WEIGHTS or MEAN."""
        for layer in range(LAYERS):
            inputs, outputs, start = self.sizes[layer], self.sizes[layer + 1], self.unit_starts[layer + 1]
            weights = Matrix(self.state, version * self.layer_starts[LAYERS] + self.layer_starts[layer], outputs, 1)
            below = Matrix(self.units, self.unit_starts[layer], inputs, 1)
            multiply(below, weights, Matrix(self.units, start, outputs, 1), rows, inputs)
            if layer == LAYERS - 1:
                return
            for at in range(start, start + rows * outputs, LANES):
                store(self.units, at, maximum(load_vector(self.units, at, LANES), 0))
            for row in range(rows):
                self.units[start + (row + 1) * outputs - 1] = 1

    @inline
    def backpropagate(self) -> None:
        """From the output layer's deltas for a whole minibatch to the gradient of every weight."""
        for layer in range(LAYERS - 1, -1, -1):
            inputs, outputs = self.sizes[layer], self.sizes[layer + 1]
            start, first = self.unit_starts[layer], self.layer_starts[layer]
            deltas = Matrix(self.deltas, self.unit_starts[layer + 1], outputs, 1)
            gradient = Matrix(self.gradient, first, outputs, 1)
            multiply(Matrix(self.units, start, 1, inputs), deltas, gradient, inputs, np.int64(MINIBATCH))
            if not layer:
                return
            for source in range(inputs):
                for target in range(outputs):
                    self.transposed[target * inputs + source] = self.state[first + source * outputs + target]
            transposed = Matrix(self.transposed, np.int64(0), inputs, 1)
            multiply(deltas, transposed, Matrix(self.deltas, start, inputs, 1), np.int64(MINIBATCH), outputs)
            for at in range(start, start + MINIBATCH * inputs, LANES):
                is_active = load_vector(self.units, at, LANES) > 0
                store(self.deltas, at, where(is_active, load_vector(self.deltas, at, LANES), 0))
            for row in range(MINIBATCH):
                self.deltas[start + (row + 1) * inputs - 1] = 0
