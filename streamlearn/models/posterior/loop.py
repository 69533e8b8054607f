"""The loop over rows: scores, row weights, damping, and the trust in a factorization machine's pairs."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.murmur import murmur_pair
from streamlearn.losses.protocol import Rule
from streamlearn.models.gradient.descent import INITIALS, LIGHTEST, ROWS, WEIGHT, is_sampled, repeats_of
from streamlearn.models.posterior.beliefs import Beliefs, Update
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, float_bits, maximum, minimum
from streamlearn.optimizers.protocol import Clock
from streamlearn.optimizers.rounding import dither_of

# The places in `totals`, after the four that gradient descent has too. Every weight there is in units of REFERENCE.
# UNIT is what the weights' part of a score is multiplied by, and NOISE the recent mean of a squared residual in it.
# ORIGIN is a hash of the first rows, which tells a merge whether two models have grown from one.
FEATURES, REFERENCE, HEAVIEST, UNIT, NOISE, TUNED_ROWS, PAIR_EVIDENCE, PAIR_PRECISION, SQUARED_WEIGHT, ORIGIN = range(
    4, 14
)
TOTALS = 14
_PERIOD_ROWS = 16
# The priors learn from every row until this many features have been seen, and then from one row in eight.
_FEATURES_FULLY_TUNED, _LATER_TUNED_SHARE = 2**23, 8
_USUAL_PRIOR_PER_FEATURE = 0.5
# Where classes can be told apart, the slopes ask for ever weaker priors, under which the next surprise does harm. So
# a group's prior may give a row's log-odds no more variance than this.
_MOST_GROUP_VARIANCE = 20.0
# The curvature of a log loss falls as a step goes on, so less damping suits it than a parabola.
_CLASS_DAMPING = 0.33
# One row may weigh this many times as much as any before it, and fewer once so many rows have shown what is usual.
_WEIGHT_GROWTH, _LATER_WEIGHT_GROWTH, _USUAL_WEIGHT_ROWS = 40.0, 10.0, 500
# Heavy rows are few, so they bring less evidence than their weight. Rows count for at most this many times their
# effective number (Kish, 1965).
_MOST_PER_EFFECTIVE_ROW = 4.0
_ORIGIN_ROWS = 64
_MANY_CLASSES, _CLASSES_AHEAD = 64, 4
# No error of a number counts for more than this.
_MOST_ERROR_DEVIATIONS = 15.0
_LEAST_NOISE_SHARE, _LEAST_NOISE = 0.001, 1e-12
# The trust rests on about the latest quarter of the rows, and starts as if a few rows had found the pairs useless.
_TRUST_WINDOWS, _FIRST_TRUST_ROWS, _DISTRUST = 4.0, 4000.0, 10.0


class Witness(NamedTuple):
    """Is told of each step of the loop, and does nothing. A later stage gives one that has the same methods."""

    unused: int = 0

    @inline
    def output_scored(self, batch: Batch, row: Scalar, output: Scalar, loop: Any) -> None:
        """The beliefs and the pairs still hold this output's terms."""

    @inline
    def row_scored(self, batch: Batch, row: Scalar, scores: Array, loop: Any) -> None:
        """Nothing has seen the row's label yet."""

    @inline
    def row_learned(self, batch: Batch, row: Scalar, label: Scalar, weight: Scalar, loop: Any) -> None:
        """The label and the weight are as the loop has limited them."""


class Loop(NamedTuple):
    """All that the loop works with."""

    beliefs: Beliefs
    pairs: Any  # `NoPairs`, an `Fm` or an `Ffm`
    has_pairs: bool
    witness: Any
    loss: Rule
    totals: Array
    has_baseline: bool
    has_noise: bool  # whether the loss's curvature leaves the size of the errors out
    negative_rate: float
    seed: int
    pass_number: int
    may_tune: bool  # of several learners, only one tunes the priors
    # For each output of the current row.
    linear: Array  # the score that the weights learn from
    variances: Array
    paired: Array  # the pairs' score
    scores: Array
    gradients: Array
    pair_gradients: Array


@inline
def usual_prior(totals: Array) -> Scalar:
    """The precision that leaves a row's score a variance of 2 before anything is learned."""
    return np.float32(_USUAL_PRIOR_PER_FEATURE * max(totals[FEATURES] / max(totals[ROWS], 1.0), 1.0))


@inline
def trust(totals: Array) -> Scalar:
    """The share of the pairs' score that would have served the recent rows best, from 0 to 1."""
    return min(max(totals[PAIR_EVIDENCE] / (totals[PAIR_PRECISION] + _DISTRUST), 0.0), 1.0)


@inline
def clock_of(totals: Array) -> Clock:
    """The factors take the highest rate that they allow."""
    return Clock(np.float32(1), np.float32(0), np.float32(0), dither_of(totals[ROWS]))


@inline
def _expect_class(batch: Batch, row: Scalar, loop: Loop, output: Scalar) -> None:
    """Among many classes, what was prefetched for the next row has left the cache before that row comes."""
    outputs = loop.loss.outputs()
    if outputs >= _MANY_CLASSES:
        loop.beliefs.expect_row(batch, row, loop.loss.salt(minimum(output + _CLASSES_AHEAD, outputs - 1)))


@inline
def _forward(batch: Batch, by_field: Batch, row: Scalar, loop: Loop, prior: Scalar, scores: Array) -> None:
    totals, loss, outputs = loop.totals, loop.loss, loop.loss.outputs()
    for output in range(outputs):
        start = np.float64(batch.initials[row])
        if loop.has_baseline and totals[ROWS]:
            start += loss.baseline(output, totals[WEIGHT], totals[LIGHTEST]) - totals[INITIALS] / totals[WEIGHT]
        _expect_class(batch, row, loop, output)
        part, held_part, variance = loop.beliefs.score_row(batch, row, loss.salt(output), prior)
        loop.linear[output], loop.variances[output] = start + totals[UNIT] * held_part, variance
        score = start + totals[UNIT] * part
        if loop.has_pairs:
            pairs = loop.pairs.add_pairs(by_field, row, loss.salt(output), clock_of(totals), np.float32(0))
            loop.paired[output] = loss.unit(totals[WEIGHT]) * pairs
            score += trust(totals) * loop.paired[output]
        scores[row * outputs + output] = score
        loop.witness.output_scored(batch, row, output, loop)
    loop.witness.row_scored(batch, row, scores, loop)


@inline
def _relative_weight(weight: Scalar, totals: Array) -> Scalar:
    """The row's weight in units of the first row's, which counts as less if the second shows it to be a stray."""
    if not totals[ROWS]:
        totals[REFERENCE], totals[HEAVIEST], totals[LIGHTEST] = weight, 1.0, 1.0
    elif totals[ROWS] == 1:
        totals[REFERENCE] = minimum(totals[REFERENCE], _WEIGHT_GROWTH * weight)
    growth = _WEIGHT_GROWTH if totals[ROWS] < _USUAL_WEIGHT_ROWS else _LATER_WEIGHT_GROWTH
    relative = minimum(weight / totals[REFERENCE], growth * totals[HEAVIEST])
    totals[HEAVIEST], totals[LIGHTEST] = maximum(totals[HEAVIEST], relative), minimum(totals[LIGHTEST], relative)
    return relative


@inline
def _observe(batch: Batch, row: Scalar, loop: Loop, label: Scalar, weight: Scalar) -> None:
    totals = loop.totals
    loop.loss.observe(label, weight, totals[WEIGHT])
    totals[ROWS] += 1
    totals[WEIGHT] += weight
    totals[SQUARED_WEIGHT] += weight * weight
    totals[INITIALS] += weight * loop.loss.bounded(batch.initials[row])
    totals[FEATURES] += batch.offsets[row + 1] - batch.offsets[row]
    for at in range(batch.offsets[row], batch.offsets[row + 1] if totals[ROWS] <= _ORIGIN_ROWS else 0):
        number = np.int64(batch.hashes[at]) + (label > 0) + (float_bits(batch.values[at]) << 32)
        totals[ORIGIN] = murmur_pair(number, 0, np.int64(totals[ORIGIN]))
    if not totals[UNIT] or totals[ROWS] == 3:
        # After the first labels it stays, so that weights keep their meaning as the labels' spread settles.
        totals[UNIT] = loop.loss.unit(totals[WEIGHT])


@inline
def _differentiate(loop: Loop, label: Scalar, pair_share: Scalar, gradients: Array) -> None:
    """The gradients at the linear score plus a share of the pairs'."""
    for output in range(loop.loss.outputs()):
        loop.scores[output] = loop.linear[output] + (pair_share * loop.paired[output] if loop.has_pairs else 0.0)
    if loop.negative_rate < 1:
        # Among the rows kept, the odds are higher by this much. Predictions stay those of all the rows.
        loop.scores[0] -= math.log(loop.negative_rate)
    loop.loss.differentiate(loop.scores, label, loop.totals[WEIGHT], gradients)


@inline
def _weigh_pairs(loop: Loop, label: Scalar, weight: Scalar) -> None:
    """Take a Newton step on the trust."""
    totals, share, unit = loop.totals, trust(loop.totals), loop.loss.unit(loop.totals[WEIGHT])
    _differentiate(loop, label, share, loop.pair_gradients)
    kept = 1 - _TRUST_WINDOWS / (totals[ROWS] + _FIRST_TRUST_ROWS)
    totals[PAIR_EVIDENCE] *= kept
    totals[PAIR_PRECISION] *= kept
    if loop.has_noise:
        weight /= totals[NOISE] * (totals[UNIT] / unit) ** 2
    for output in range(loop.loss.outputs()):
        pairs, gradient = loop.paired[output] / unit, loop.pair_gradients[output]
        curvature = loop.loss.curvature(loop.scores[output], gradient, label, output, totals[WEIGHT])
        precision = weight * curvature * pairs * pairs
        totals[PAIR_EVIDENCE] += precision * share - weight * gradient * pairs
        totals[PAIR_PRECISION] += precision


@inline
def _backward(
    batch: Batch, by_field: Batch, row: Scalar, loop: Loop, prior: Scalar, label: Scalar, weight: Scalar
) -> None:
    totals, loss, is_repeat = loop.totals, loop.loss, loop.pass_number > 1
    _differentiate(loop, label, 0.0, loop.gradients)
    # A loss measures its gradients in a unit that follows the labels.
    to_unit = loss.unit(totals[WEIGHT]) / totals[UNIT]
    if loop.has_noise:
        most = _MOST_ERROR_DEVIATIONS * math.sqrt(totals[NOISE]) / to_unit
        loop.gradients[0] = minimum(maximum(loop.gradients[0], -most), most)
    if loop.has_noise and not is_repeat:
        new_share = maximum(1 / totals[ROWS], _LEAST_NOISE_SHARE)
        noise = totals[NOISE] + ((loop.gradients[0] * to_unit) ** 2 - totals[NOISE]) * new_share
        totals[NOISE] = maximum(noise, _LEAST_NOISE)
    repeats = repeats_of(weight * totals[REFERENCE], totals[WEIGHT] * totals[REFERENCE], totals[ROWS])
    repeats = minimum(repeats, _MOST_PER_EFFECTIVE_ROW * weight * totals[WEIGHT] / totals[SQUARED_WEIGHT])
    relative = weight * totals[ROWS] / totals[WEIGHT]

    # A row that has been learned before can't judge the priors. It does raise the trust, since factors often need
    # several passes, and it is for the rows held out to say when those do harm.
    is_due = totals[FEATURES] < _FEATURES_FULLY_TUNED or np.int64(totals[ROWS]) % _LATER_TUNED_SHARE == 0
    tunes = is_due and loop.may_tune and not is_repeat
    if loop.has_pairs:
        _weigh_pairs(loop, label, relative)
        _differentiate(loop, label, 1.0, loop.pair_gradients)

    damping = 1.0 if loop.has_noise else _CLASS_DAMPING
    for output in range(loss.outputs()):
        salt = loss.salt(output)
        if loss.outputs() > 1:
            _expect_class(batch, row, loop, output)
            loop.beliefs.score_row(batch, row, salt, prior)
            loop.pairs.add_pairs(by_field, row, salt, clock_of(totals), np.float32(0))
        if loop.has_pairs:
            gradient = np.float32(loop.pair_gradients[output] * relative)
            loop.pairs.step_factors(by_field, row, salt, clock_of(totals), gradient)
        residual = -loop.gradients[output] * to_unit
        curvature = loss.curvature(loop.linear[output], loop.gradients[output], label, output, totals[WEIGHT])
        # The less is known of the row's score, the less the row says of each weight in it.
        share = repeats / (1 + damping * repeats * curvature * loop.variances[output])
        slope = relative * residual / totals[NOISE] if tunes else 0.0
        dither = dither_of(totals[ROWS])
        update = Update(
            np.float32(share * residual), np.float32(share * curvature), dither, is_repeat, np.float32(slope)
        )
        loop.beliefs.learn_row(batch, row, update)

    if tunes:
        totals[TUNED_ROWS] += 1
        if np.int64(totals[TUNED_ROWS]) % _PERIOD_ROWS == 0:
            load_allowed = _PERIOD_ROWS * loss.outputs() * _MOST_GROUP_VARIANCE * prior
            loop.beliefs.priors.end_period(0.0 if loop.has_noise else 1 / load_allowed)


@kernel
def learn_rows(batch: Batch, by_field: Batch, loop: Loop, scores: Array, variances: Array) -> None:
    """Write each row's scores from before it is learned, and their variances if there is room for them.

    `by_field` is the batch as the factors take it.
    """
    totals, outputs = loop.totals, loop.loss.outputs()
    for row in range(len(batch.labels)):
        prior = usual_prior(totals)
        _forward(batch, by_field, row, loop, prior, scores)
        for output in range(outputs if len(variances) else 0):
            variances[row * outputs + output] = loop.variances[output]
        if math.isnan(batch.labels[row]) or batch.importances[row] == 0:
            continue
        label = loop.loss.plausible(batch.labels[row], totals[ROWS], totals[WEIGHT])
        weight = _relative_weight(np.float64(batch.importances[row]), totals)
        _observe(batch, row, loop, label, weight)
        if totals[UNIT] and is_sampled(label, totals, loop.negative_rate, loop.seed):
            _backward(batch, by_field, row, loop, prior, label, weight)
            loop.witness.row_learned(batch, row, label, weight, loop)
