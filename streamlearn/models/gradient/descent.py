"""The loop of gradient descent, written once for every scorer, loss and optimizer."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.murmur import murmur_pair
from streamlearn.losses.protocol import Rule
from streamlearn.models.gradient.linear import Linear
from streamlearn.models.gradient.weights import Pairs
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, maximum, minimum
from streamlearn.optimizers.protocol import STEP_CYCLE, Clock
from streamlearn.optimizers.rounding import dither_of

# The places in `totals`. The first four are over the rows learned, LIGHTEST being the smallest weight. ELAPSED is the
# sum of the finished steps' rates, and the last two are the rows and the rate of the step under way.
ROWS, WEIGHT, INITIALS, LIGHTEST, STEPS, ELAPSED, OPEN_ROWS, OPEN_ELAPSED = range(8)
TOTALS = 8
_MOST_MEAN_REPEATS, _MOST_REPEATS = 2.0**12, 2.0**24


class Descent(NamedTuple):
    """All that the loop works with."""

    linear: Linear
    pairs: Pairs
    loss: Rule
    totals: Array
    has_baseline: bool
    power_t: float
    initial_t: float
    step_rows: int
    row_share: float  # of a step's gradient
    splits_weights: bool
    longest_run: float  # of repeats of one row; any further weight multiplies their gradients
    negative_rate: float
    seed: int
    is_plain: bool  # see `Learning.plain_steps`
    warm_rows: int  # over which the rate rises from 0
    diverged_score: float
    # For each output of the current row.
    scores: Array
    gradients: Array


@inline
def _clock(descent: Descent, rate: Scalar) -> Clock:
    steps = descent.totals[STEPS]
    if descent.power_t:
        rate *= math.pow(descent.initial_t / (descent.initial_t + steps), descent.power_t)
    if descent.warm_rows:
        rate *= minimum((descent.totals[ROWS] + 1) / descent.warm_rows, 1.0)
    tick = np.float32(np.int64(steps) & (STEP_CYCLE - 1))
    return Clock(np.float32(rate), np.float32(descent.totals[ELAPSED]), tick, np.float32(0))


@inline
def _weights_part(batch: Batch, row: Scalar, descent: Descent, salt: Scalar, clock: Clock) -> Scalar:
    """What the weights and any factors add to one output's score, in units."""
    return descent.pairs.add_pairs(batch, row, salt, clock, descent.linear.forward(batch, row, salt, clock))


@inline
def _forward(batch: Batch, row: Scalar, descent: Descent, clock: Clock) -> Scalar:
    """Set the row's scores, and return whether they show that the model has diverged.

    The baseline is the best constant so far, less what initial scores already supply. Weights learn only the rest.
    """
    totals, loss, sound = descent.totals, descent.loss, True
    for output in range(loss.outputs()):
        part = _weights_part(batch, row, descent, loss.salt(output), clock)
        score = batch.initials[row] + loss.unit(totals[WEIGHT]) * part
        if descent.has_baseline and totals[ROWS]:
            score += loss.baseline(output, totals[WEIGHT], totals[LIGHTEST]) - totals[INITIALS] / totals[WEIGHT]
        descent.scores[output] = score
        sound &= abs(part) < descent.diverged_score
    return not sound


@inline
def repeats_of(weight: Scalar, weight_sum: Scalar, rows: Scalar) -> Scalar:
    """How many rows a weight stands for: itself, unless the mean weight shows that only ratios can be meant.

    The first rows stand for fewer, because with no history a heavy row would drag the model to its own label.
    """
    mean = weight_sum / rows
    mean_repeats = maximum(minimum(minimum(mean, rows / 2), _MOST_MEAN_REPEATS), 1)
    return minimum(weight * (mean_repeats / mean), _MOST_REPEATS)


@inline
def is_sampled(label: Scalar, totals: Array, negative_rate: Scalar, seed: Scalar) -> Scalar:
    """Whether --negative-rate keeps the latest row."""
    return negative_rate == 1 or label > 0 or murmur_pair(np.int64(totals[ROWS]), 0, seed) < negative_rate * 2**32


@inline
def _descend(batch: Batch, row: Scalar, descent: Descent, clock: Clock, label: Scalar, repeats: Scalar) -> None:
    """Learn a row `repeats` times, in chunks that double, until the prediction passes the label."""
    loss, done, last = descent.loss, 0.0, 0.0
    dither = np.float32(0) if descent.is_plain else dither_of(descent.totals[ROWS])
    share = descent.row_share * maximum(repeats / descent.longest_run, 1)
    repeats = minimum(repeats, descent.longest_run)
    while done < repeats:
        if done or (repeats > 2 and descent.splits_weights):
            _forward(batch, row, descent, clock)
        if descent.negative_rate < 1:
            # Among the rows kept, the odds are higher by this much. Predictions stay those of all the rows.
            descent.scores[0] -= math.log(descent.negative_rate)
        loss.differentiate(descent.scores, label, descent.totals[WEIGHT], descent.gradients)
        if descent.gradients[0] * last < 0:
            return
        # A chunk of n adds n squared gradients to the optimizer's state, and goes n times as far.
        chunk = minimum(maximum(done, 1), repeats - done) if descent.splits_weights else repeats
        stretch = math.sqrt(chunk) if descent.splits_weights else 1.0
        stretched = Clock(np.float32(clock.rate * stretch), clock.elapsed, clock.tick, dither)
        for output in range(loss.outputs()):
            if loss.outputs() > 1:
                _weights_part(batch, row, descent, loss.salt(output), clock)
            gradient = np.float32(descent.gradients[output] * (chunk / stretch * share))
            descent.pairs.step_factors(batch, row, loss.salt(output), stretched, gradient)
            descent.linear.backward(batch, row, loss.salt(output), stretched, gradient)
        done, last = done + chunk, descent.gradients[0]


@kernel
def learn_rows(batch: Batch, descent: Descent, rate: float, scores: Array) -> int:
    """Returns how many rows it got through: fewer than all if the model diverged."""
    totals, outputs = descent.totals, descent.loss.outputs()
    for row in range(len(batch.labels)):
        clock = _clock(descent, rate)
        diverged = _forward(batch, row, descent, clock)
        for output in range(outputs):
            scores[row * outputs + output] = descent.scores[output]
        label, weight = batch.labels[row], np.float64(batch.importances[row])
        if math.isnan(label) or weight == 0:
            continue
        if diverged:
            return row
        if not descent.is_plain:
            label = descent.loss.plausible(label, totals[ROWS], totals[WEIGHT])
        descent.loss.observe(label, weight, totals[WEIGHT])
        totals[LIGHTEST] = minimum(totals[LIGHTEST], weight) if totals[ROWS] else weight
        totals[ROWS] += 1
        totals[WEIGHT] += weight
        totals[INITIALS] += weight * descent.loss.bounded(batch.initials[row])
        if is_sampled(label, totals, descent.negative_rate, descent.seed):
            repeats = repeats_of(weight, totals[WEIGHT], totals[ROWS])
            _descend(batch, row, descent, clock, label, repeats)
            totals[OPEN_ELAPSED] += clock.rate * repeats * descent.row_share
        totals[OPEN_ROWS] += 1
        if totals[OPEN_ROWS] >= descent.step_rows:
            totals[STEPS] += 1
            totals[ELAPSED] += totals[OPEN_ELAPSED]
            totals[OPEN_ROWS] = totals[OPEN_ELAPSED] = 0.0
    return len(batch.labels)
