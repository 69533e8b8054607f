"""VW's ways of learning a row, so that an imported model goes on as it would have there.

They are normalized adaptive descent (Ross, Mineiro and Langford, 2013), truncated gradients for L1 (Langford, Li and
Zhang, 2009), and FTRL-Proximal (McMahan and others, 2013).
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.online import FLOAT32_MAX
from streamlearn.models.vw.losses import RowLoss
from streamlearn.models.vw.scoring import (
    ANCHOR,
    CONTRACTION,
    GRAVITY,
    HIGHEST,
    LOWEST,
    MEMORY,
    NO_ANCHOR,
    NORM_SUM,
    NORM_WEIGHT,
    ROWS,
    SQUARES,
    TIME,
    WEIGHT,
    PlainSum,
    truncated,
)
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, maximum, minimum
from streamlearn.settings.vw_model import VW_LOSSES, VwSettings

_TINY = float(np.finfo(np.float32).tiny)
# Past these, the penalties are applied to the table, before the weights lose their precision.
_LEAST_CONTRACTION, _MOST_GRAVITY = 1e-9, 1e3
_LEAST_PENALIZED = 1e-8


class Update(NamedTuple):
    """The settings, as a kernel takes them."""

    loss: RowLoss
    is_ftrl: bool
    is_adaptive: bool
    is_normalized: bool
    is_invariant: bool
    has_fixed_range: bool
    gives_raw_scores: bool
    rate: float
    beta: float
    power_t: float
    initial_t: float
    prior_squares: float
    l1: float
    l2: float

    @classmethod
    def of(cls, settings: VwSettings, *, gives_raw_scores: bool) -> Self:
        return cls(
            RowLoss(VW_LOSSES.index(settings.vw_loss), float(settings.quantile_tau or 0.5)),
            is_ftrl=settings.optimizer == "ftrl",
            is_adaptive=settings.optimizer == "adagrad",
            is_normalized=settings.normalized,
            is_invariant=settings.invariant,
            has_fixed_range=settings.has_fixed_range,
            gives_raw_scores=gives_raw_scores,
            rate=float(settings.learning_rate or 0),
            beta=float(settings.ftrl_beta),
            power_t=float(settings.power_t or 0),
            initial_t=float(settings.initial_t or 0),
            prior_squares=float(settings.prior_squares),
            l1=float(settings.l1),
            l2=float(settings.l2),
        )


class Lesson(NamedTuple):
    """What one output is to learn from one row."""

    row: int
    output: int
    score: float
    label: float
    importance: float


@kernel
def learn_rows(batch: Batch, scorer: PlainSum, update: Update, outputs: int, scores: Array) -> None:
    """Write rows x outputs of scores, each from before its row is learned, and within the range unless raw."""
    totals = scorer.totals
    for row in range(len(batch.labels)):
        for output in range(outputs):
            scores[row * outputs + output] = batch.initials[row] + scorer.forward(batch, row, output, None)
        importance = np.float64(batch.importances[row])
        is_learned = importance > 0 and not math.isnan(batch.labels[row])
        totals[ROWS] += is_learned
        totals[TIME] += importance if is_learned else 0.0
        for output in range(outputs):
            raw = scores[row * outputs + output]
            # The range would give the label away, so the prediction doesn't wait for it to widen.
            scores[row * outputs + output] = raw if update.gives_raw_scores else _limited(raw, totals)
            if is_learned:
                label = _take_label(update, totals, batch.labels[row], output, outputs)
                lesson = Lesson(row, output, _limited(raw, totals), label, importance)
                if update.is_ftrl:
                    _follow_leader(batch, scorer, update, lesson)
                elif not update.loss.is_met(lesson.score, label):
                    _descend(batch, scorer, update, lesson)


@inline
def _limited(score: Scalar, totals: Array) -> Scalar:
    """The score within the model's range. A skipped row's NaN stays."""
    return minimum(totals[HIGHEST], maximum(totals[LOWEST], score))


@inline
def _take_label(update: Update, totals: Array, label: Scalar, output: Scalar, outputs: Scalar) -> Scalar:
    """An output's label, as its loss takes it. The range widens to include it."""
    if outputs > 1:
        label = 1.0 if label == output else -1.0
    share, is_binary = maximum(label, 0.0), update.loss.has_two_classes()
    if not update.has_fixed_range:
        best = 2 * share - 1 if is_binary else label
        totals[LOWEST], totals[HIGHEST] = minimum(totals[LOWEST], best), maximum(totals[HIGHEST], best)
    return share if is_binary else label


@inline
def _follow_leader(batch: Batch, scorer: PlainSum, update: Update, lesson: Lesson) -> None:
    floats, slope = scorer.table.floats, update.loss.slope_at(lesson.score, lesson.label) * lesson.importance
    for at in range(batch.offsets[lesson.row], batch.offsets[lesson.row + 1]):
        start, gradient = scorer.start_of(batch, at, lesson.output), slope * batch.values[at]
        old = np.float64(floats[start + SQUARES])
        root = math.sqrt(old + gradient * gradient)
        pull = floats[start + MEMORY] + gradient - floats[start + WEIGHT] * (root - math.sqrt(old)) / update.rate
        pull = minimum(maximum(pull, -FLOAT32_MAX), FLOAT32_MAX)
        stiffness = maximum(update.l2 + (update.beta + root) / update.rate, _TINY)
        floats[start + ANCHOR], floats[start + WEIGHT] = NO_ANCHOR, -truncated(pull, update.l1) / stiffness
        floats[start + SQUARES], floats[start + MEMORY] = minimum(root * root, FLOAT32_MAX), pull


@inline
def _descend(batch: Batch, scorer: PlainSum, update: Update, lesson: Lesson) -> None:
    floats, totals = scorer.table.floats, scorer.totals
    first, end = batch.offsets[lesson.row], batch.offsets[lesson.row + 1]
    slope = update.loss.slope_at(lesson.score, lesson.label)
    reach = length = 0.0
    for at in range(first, end):
        start, value = scorer.start_of(batch, at, lesson.output), np.float64(batch.values[at])
        length += _observe(floats, start, update, value, lesson.importance * slope * slope)
        reach += value * value * _own_rate(floats, start, update)
    if not reach:
        return
    multiplier = 1.0
    if update.is_normalized:
        totals[NORM_WEIGHT] += lesson.importance
        totals[NORM_SUM] += lesson.importance * length
        multiplier = math.pow(totals[NORM_WEIGHT] / maximum(totals[NORM_SUM], _TINY), _scale_power(update))
    rate = update.rate * lesson.importance * (1.0 if update.is_adaptive else math.pow(totals[TIME], -update.power_t))
    step = -rate * slope
    if update.is_invariant:
        step = update.loss.invariant_step(lesson.score, lesson.label, rate, reach * multiplier)
    if (update.l1 or update.l2) and abs(step) > _LEAST_PENALIZED and abs(slope) > _LEAST_PENALIZED:
        _penalize(scorer, update, abs(step / slope))
    step *= multiplier / totals[CONTRACTION]
    for at in range(first, end):
        start = scorer.start_of(batch, at, lesson.output)
        floats[start + WEIGHT] += step * _own_rate(floats, start, update) * batch.values[at]


@inline
def _scale_power(update: Update) -> Scalar:
    """A weight's rate falls as this power of its largest squared value. --adaptive supplies the rest."""
    return 1 - update.power_t if update.is_adaptive else 1.0


@inline
def _observe(floats: Array, start: Scalar, update: Update, value: Scalar, squared_slope: Scalar) -> Scalar:
    """Add a value to its bucket's state. Returns its square as a share of the largest."""
    floats[start + ANCHOR] = anchor = floats[start + ANCHOR] or np.float32(NO_ANCHOR)
    if update.is_adaptive:
        squares = (np.float64(floats[start + SQUARES]) or update.initial_t) + squared_slope * value * value
        floats[start + SQUARES] = minimum(maximum(squares, _TINY), FLOAT32_MAX)
    if not update.is_normalized:
        return 0.0
    largest = np.float64(floats[start + MEMORY])
    if abs(value) > largest:
        if largest:
            # As if the new scale had always been the scale.
            kept = math.pow(largest / abs(value), 2 * _scale_power(update))
            floats[start + WEIGHT] = anchor + (floats[start + WEIGHT] - anchor) * kept
        floats[start + MEMORY] = largest = abs(value)
    return (value / largest) ** 2


@inline
def _own_rate(floats: Array, start: Scalar, update: Update) -> Scalar:
    squares = np.float64(floats[start + SQUARES]) if update.is_adaptive else 1.0
    largest = np.float64(floats[start + MEMORY]) if update.is_normalized else 1.0
    if not update.is_adaptive:
        return 1 / (largest * largest)
    squares += update.prior_squares * largest * largest
    if update.power_t == 0.5:
        return 1 / (math.sqrt(squares) * largest)
    return math.pow(squares, -update.power_t) * math.pow(largest, -2 * _scale_power(update))


@inline
def _penalize(scorer: PlainSum, update: Update, rate: Scalar) -> None:
    """Shrink every weight, through the two totals that stand for that."""
    floats, totals = scorer.table.floats, scorer.totals
    totals[CONTRACTION] *= maximum(1 - update.l2 * rate, 0.0)
    totals[GRAVITY] += update.l1 * rate
    if totals[CONTRACTION] < _LEAST_CONTRACTION or totals[GRAVITY] > _MOST_GRAVITY:
        for start in range(0, len(floats), scorer.table.stride):
            if floats[start + ANCHOR]:
                weight = truncated(np.float64(floats[start + WEIGHT]), totals[GRAVITY]) * totals[CONTRACTION]
                floats[start + ANCHOR], floats[start + WEIGHT] = NO_ANCHOR, weight
        totals[GRAVITY], totals[CONTRACTION] = 0.0, 1.0
