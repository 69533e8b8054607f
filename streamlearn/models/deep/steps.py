"""How the network follows its gradient: by AdamW (Loshchilov and Hutter, 2019), with a gate on each input.

A gate multiplies the steps of an input's weights. It moves only on rows that the network has never seen, towards the
size of those weights that suits them. So an input that only helps to learn old rows by heart is soon shut.
"""

import math

import numpy as np

from streamlearn.models.deep.network import LANES, LAYERS, MEAN, MOMENT, SQUARES, Network
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Scalar,
    broadcast,
    load_vector,
    maximum,
    minimum,
    multiply_add,
    sqrt,
    store,
    total,
)

# Dropout, other rates and stronger decay were each worse on average, over fourteen public tables.
_RATE, _STEADY_STEPS, _LEAST_RATE, _WEIGHT_DECAY = 0.003, 3000.0, 0.0003, 0.1
_NEW_MOMENT, _NEW_SQUARES, _EPSILON = np.float32(0.1), np.float32(0.001), np.float32(1e-6)
_MEAN_WINDOWS, _LEAST_NEW_MEAN = 8.0, 0.0005
# Without it, the moments of a weight that has no gradient would fade into subnormal floats, which are slow.
_LEAST_GRADIENT = np.float32(1e-12)
_GATE_RATE, _STEADY_GATE_STEPS, _LEAST_NEW_GATE_SQUARES = 0.1, 300.0, 0.01
_LEAST_GATE, _MOST_GATE = 0.1, 3.0
# The weights themselves take this share of their gate's change.
_RESCALED_SHARE = 0.5


def initial_gates(inputs: int) -> Array:
    """Each input's gate, and then the mean square of each gate's slope."""
    return np.repeat(np.array([1, 0], np.float32), inputs)


@inline
def move_gates(network: Network, gates: Array, step: Scalar) -> None:
    """Take the gates' step of this number, from 1, by RMSProp on their logarithms."""
    inputs, outputs, weights = network.sizes[0], network.sizes[1], network.state
    rate, new_share = _GATE_RATE / math.sqrt(1 + step / _STEADY_GATE_STEPS), maximum(1 / step, _LEAST_NEW_GATE_SQUARES)
    for source in range(inputs):
        products = broadcast(np.float32(0), LANES)
        for at in range(source * outputs, (source + 1) * outputs, LANES):
            products = multiply_add(load_vector(weights, at, LANES), load_vector(network.gradient, at, LANES), products)
        slope, squares = total(products), gates[inputs + source]
        squares += (slope * slope + _LEAST_GRADIENT - squares) * np.float32(new_share)
        change = np.float32(-rate) * slope / sqrt(squares)
        gates[source] = minimum(maximum(gates[source] * (1 + change), _LEAST_GATE), _MOST_GATE)
        gates[inputs + source] = squares
        factor = np.float32(1 + _RESCALED_SHARE * change)
        for at in range(source * outputs, (source + 1) * outputs, LANES):
            store(weights, at, load_vector(weights, at, LANES) * factor)


@inline
def descend(network: Network, gates: Array, step: Scalar) -> None:
    """Take the weights' step of this number, from 1."""
    rate = maximum(_RATE / math.sqrt(1 + step / _STEADY_STEPS), _LEAST_RATE)
    unbiased = math.sqrt(1 - math.pow(1.0 - _NEW_SQUARES, step)) / (1 - math.pow(1.0 - _NEW_MOMENT, step))
    kept, length = np.float32(1 - rate * _WEIGHT_DECAY), np.float32(rate * unbiased)
    new_mean = np.float32(minimum(maximum(_MEAN_WINDOWS / step, _LEAST_NEW_MEAN), 1.0))
    outputs = network.sizes[1]
    for source in range(network.sizes[0]):
        _step(network, source * outputs, (source + 1) * outputs, length * gates[source], kept, new_mean)
    _step(network, network.layer_starts[1], network.layer_starts[LAYERS], length, kept, new_mean)


@inline
def _step(network: Network, first: Scalar, end: Scalar, length: Scalar, kept: Scalar, new_mean: Scalar) -> None:
    state, count = network.state, network.layer_starts[LAYERS]
    for at in range(first, end, LANES):
        gradient = load_vector(network.gradient, at, LANES) + _LEAST_GRADIENT
        moment = load_vector(state, MOMENT * count + at, LANES)
        squares = load_vector(state, SQUARES * count + at, LANES)
        mean = load_vector(state, MEAN * count + at, LANES)
        moment += (gradient - moment) * _NEW_MOMENT
        squares += (gradient * gradient - squares) * _NEW_SQUARES
        weights = load_vector(state, at, LANES) * kept - moment * length / (sqrt(squares) + _EPSILON)
        store(state, at, weights)
        store(state, MEAN * count + at, mean + (weights - mean) * new_mean)
        store(state, MOMENT * count + at, moment)
        store(state, SQUARES * count + at, squares)
