"""Centres and scales the columns of --numeric as they stream, in a way that a sentinel such as 999999 doesn't upset.

A column's first values give its median and a spread from the nearer quartile. From then on a mean and a variance follow
the values, each held within a few deviations. The centre and the spread stop following them after some thousands, so
that a weight keeps its meaning.
"""

import math
from collections.abc import Sequence

import numpy as np

from streamlearn.batch import SLACK, Batch
from streamlearn.features.groups import GROUP_SHIFT, PART_BITS, VALUE, column_of
from streamlearn.features.layout import Kind, Layout
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, maximum, minimum

# The places in a column's state. STREAK counts the sentinels in a row, and the first values follow it, in order.
COUNT, CENTRE, SPREAD, MEAN, VARIANCE, LOWEST, HIGHEST, _STREAK, _FIRST = range(9)
_FIRST_VALUES, _SETTLED_COUNT = 32, 4096
STATE = _FIRST + _FIRST_VALUES
# In deviations: how far one of the first values may count, how far any may move the moments, and where sentinels begin.
_FIRST_REACH, _REACH, SENTINEL_DEVIATIONS = 4.0, 6.0, 20.0
# A value that comes this often in a row is a new level, such as the next day's number.
_LONGEST_STREAK = 100
# From the median of a normal distribution to a quartile.
_QUARTILE_DEVIATIONS = 0.6745
_LARGEST = 1e30


def blank_states(layout: Layout) -> Array:
    """A state for each of a table's columns, or none unless some column is centred."""
    has_centres = layout.is_fine and Kind.NUMERIC in layout.kinds.values()
    return np.zeros((len(layout.kinds) if has_centres else 0, STATE))


def centred(batch: Batch, states: Array) -> Batch:
    """The rows with their --numeric values centred and scaled. Each row that can be learned then moves the states.

    A value that is its column's least or greatest so far, and very far from the rest, is a sentinel. It becomes a
    category, whose hash is the value's plus 1 if it is the least and otherwise plus 2.
    """
    if not len(states):
        return batch
    span = slice(batch.offsets[0], batch.offsets[-1] + SLACK)
    copy = batch._replace(hashes=np.empty(span.stop, np.uint32), values=np.empty(span.stop, np.float32))
    copy.hashes[span], copy.values[span] = batch.hashes[span], batch.values[span]
    _centre(copy, states)
    return copy


def merged_states(parts: Sequence[Array]) -> Array:
    """Each column's state in the part that has seen the most of it, with a centre and ends that suit all of them."""
    states = np.array(parts)
    counts = states[:, :, COUNT]
    merged: Array = states[counts.argmax(axis=0), np.arange(states.shape[1])]
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    merged[:, [CENTRE, SPREAD]] = (states[:, :, [CENTRE, SPREAD]] * shares[..., None]).sum(axis=0)
    merged[:, LOWEST] = np.where(counts > 0, states[:, :, LOWEST], merged[:, LOWEST]).min(axis=0)
    merged[:, HIGHEST] = np.where(counts > 0, states[:, :, HIGHEST], merged[:, HIGHEST]).max(axis=0)
    return merged


def sentinels(state: Sequence[float]) -> dict[str, float]:
    """Those of a column's two ends that count as sentinels."""
    ends = {"low_sentinel": state[LOWEST], "high_sentinel": state[HIGHEST]}
    return {name: value for name, value in ends.items() if _is_sentinel(np.array(state), 0, value)}


@inline
def _is_sentinel(states: Array, state: Scalar, value: Scalar) -> Scalar:
    is_end = value == states[state + LOWEST] or value == states[state + HIGHEST]
    is_far = (value - states[state + MEAN]) ** 2 > SENTINEL_DEVIATIONS**2 * states[state + VARIANCE]
    return is_end and is_far


@inline
def _standardized(states: Array, state: Scalar, value: Scalar) -> Scalar:
    distance = value - states[state + CENTRE]
    if not states[state + COUNT] or not distance:
        return 0.0
    if not states[state + SPREAD]:
        return math.copysign(1, distance)
    reach = _FIRST_REACH if states[state + COUNT] < _FIRST_VALUES else _LARGEST
    return minimum(maximum(distance / states[state + SPREAD], -reach), reach)


@inline
def _add_first(states: Array, state: Scalar, value: Scalar) -> None:
    first, count = state + _FIRST, np.int64(states[state + COUNT])
    at = first + count - 1
    while at > first and states[at - 1] > value:
        states[at] = states[at - 1]
        at -= 1
    states[at] = value
    median = (states[first + count // 2] + states[first + (count - 1) // 2]) / 2
    # Where many values are alike, a quartile is the median itself, and the nearest other value has to serve.
    distance = minimum(median - states[first + count // 4], states[first + count - 1 - count // 4] - median)
    for at in range(first, first if distance else first + count):
        other = abs(states[at] - median)
        distance = other if other and (not distance or other < distance) else distance
    states[state + MEAN], states[state + VARIANCE] = median, (distance / _QUARTILE_DEVIATIONS) ** 2


@inline
def _add_later(states: Array, state: Scalar, value: Scalar) -> None:
    distance, reach = value - states[state + MEAN], _REACH * math.sqrt(states[state + VARIANCE])
    if reach and states[state + _STREAK] <= _LONGEST_STREAK:
        distance = minimum(maximum(distance, -reach), reach)
    states[state + MEAN] += distance / states[state + COUNT]
    states[state + VARIANCE] += (distance * distance - states[state + VARIANCE]) / states[state + COUNT]


@inline
def _learn(states: Array, state: Scalar, value: Scalar) -> None:
    is_new = not states[state + COUNT]
    states[state + LOWEST] = value if is_new else minimum(states[state + LOWEST], value)
    states[state + HIGHEST] = value if is_new else maximum(states[state + HIGHEST], value)
    if states[state + COUNT] < _FIRST_VALUES:
        states[state + COUNT] += 1
        _add_first(states, state, value)
    else:
        is_sentinel = states[state + VARIANCE] > 0 and _is_sentinel(states, state, value)
        states[state + _STREAK] = states[state + _STREAK] + 1 if is_sentinel else 0
        if is_sentinel and states[state + _STREAK] <= _LONGEST_STREAK:
            return
        states[state + COUNT] += 1
        _add_later(states, state, value)
    if states[state + COUNT] <= _SETTLED_COUNT or not states[state + SPREAD]:
        states[state + CENTRE], states[state + SPREAD] = states[state + MEAN], math.sqrt(states[state + VARIANCE])


@kernel
def _centre(batch: Batch, states: Array) -> None:
    for row in range(len(batch.labels)):
        is_learned = not math.isnan(batch.labels[row]) and batch.importances[row] > 0
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            if batch.namespaces[at] & PART_BITS != VALUE << GROUP_SHIFT:
                continue
            state, value = column_of(batch.namespaces[at]) * STATE, np.float64(batch.values[at])
            if states[state + COUNT] and _is_sentinel(states, state, value):
                batch.hashes[at] += 1 if value == states[state + LOWEST] else 2
                batch.values[at] = 1
            else:
                batch.values[at] = _standardized(states, state, value)
            if is_learned:
                _learn(states, state, value)
