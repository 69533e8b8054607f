"""One gradient model, learning row by row at a rate that its caller chooses."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.linear import Linear
from streamlearn.models.logistic import MAX_SCORE, Logistic
from streamlearn.models.settings import GradientSettings
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, maximum, minimum
from streamlearn.optimizers.protocol import Clock

# Sums over the rows learned, by their place in `totals`; LIGHTEST is the smallest weight.
ROWS, WEIGHT, TARGETS, INITIALS, LIGHTEST, ELAPSED = range(6)
_MOST_MEAN_REPEATS, _MOST_REPEATS = 2.0**12, 2.0**24


class _Rule(NamedTuple):
    model: Linear
    loss: Logistic
    totals: Array
    has_baseline: bool
    power_t: float
    initial_t: float
    diverged_score: float


@inline
def _clock(rule: _Rule, rate: Scalar) -> Clock:
    if rule.power_t:
        rate *= math.pow(rule.initial_t / (rule.initial_t + rule.totals[ROWS]), rule.power_t)
    return Clock(np.float32(rate), np.float32(rule.totals[ELAPSED]))


@inline
def _baseline(rule: _Rule) -> Scalar:
    """The best constant score so far, less what initial scores already supply. Weights learn only the rest."""
    totals = rule.totals
    if not (rule.has_baseline and totals[ROWS]):
        return 0.0
    return rule.loss.baseline(totals[TARGETS], totals[WEIGHT], totals[LIGHTEST]) - totals[INITIALS] / totals[WEIGHT]


@inline
def _repeats(weight: Scalar, totals: Array) -> Scalar:
    """How many rows a weight stands for: itself, unless the mean weight shows that only ratios can be meant.

    The first rows stand for fewer, because with no history a heavy row would drag the model to its own label.
    """
    mean = totals[WEIGHT] / totals[ROWS]
    mean_repeats = maximum(minimum(minimum(mean, totals[ROWS] / 2), _MOST_MEAN_REPEATS), 1)
    return minimum(weight * (mean_repeats / mean), _MOST_REPEATS)


@kernel
def _score_rows(batch: Batch, rule: _Rule, scores: Array) -> None:
    clock, baseline = _clock(rule, 0.0), _baseline(rule)
    for row in range(len(batch.labels)):
        scores[row] = baseline + batch.initials[row] + rule.model.forward(batch, row, clock)


@kernel
def _learn_rows(batch: Batch, rule: _Rule, rate: float, scores: Array) -> int:
    """Returns how many rows it got through: fewer than all if the model diverged."""
    totals, model = rule.totals, rule.model
    for row in range(len(batch.labels)):
        clock, offset = _clock(rule, rate), _baseline(rule) + batch.initials[row]
        score = model.forward(batch, row, clock)
        scores[row] = offset + score
        weight = np.float64(batch.importances[row])
        if math.isnan(batch.labels[row]) or weight == 0:
            continue
        if not abs(score) < rule.diverged_score:
            return row
        target = rule.loss.target(batch.labels[row])
        totals[LIGHTEST] = minimum(totals[LIGHTEST], weight) if totals[ROWS] else weight
        totals[ROWS] += 1
        totals[WEIGHT] += weight
        totals[TARGETS] += weight * target
        totals[INITIALS] += weight * minimum(maximum(batch.initials[row], -MAX_SCORE), MAX_SCORE)
        repeats = _repeats(weight, totals)
        totals[ELAPSED] += clock.rate * repeats
        done, last = 0.0, np.float32(0)
        if repeats > 2:
            offset = _baseline(rule) + batch.initials[row]
        while True:
            # A step that stands for n rows adds n squared gradients to the optimizer's state, and goes n times as far.
            chunk = minimum(maximum(done, 1), repeats - done)
            root, gradient = np.float32(math.sqrt(chunk)), np.float32(rule.loss.gradient(offset + score, target))
            if gradient * last < 0:
                break
            model.backward(batch, row, Clock(clock.rate * root, clock.elapsed), gradient * root)
            done += chunk
            if done >= repeats:
                break
            last = gradient
            score = model.forward(batch, row, clock)
    return len(batch.labels)


class Learner:
    def __init__(self, settings: GradientSettings, *, has_baseline: bool) -> None:
        self.loss, self.totals = Logistic(), np.zeros(6)
        self._model = Linear.allocate(settings.bits, settings.build_optimizer())
        self._rule = _Rule(
            self._model,
            self.loss,
            self.totals,
            has_baseline,
            *settings.schedule(),
            1e4 if settings.learning_rate else math.inf,
        )

    def learn(self, batch: Batch, rate: float) -> Array:
        """Each row's prediction from before its update. It stops short at a row where the model has diverged."""
        scores = np.empty(batch.rows)
        return self.loss.predictions(scores[: _learn_rows(batch, self._rule, float(rate), scores)])

    def predict(self, batch: Batch) -> Array:
        scores = np.empty(batch.rows)
        _score_rows(batch, self._rule, scores)
        return self.loss.predictions(scores)

    def copy_from(self, other: "Learner") -> None:
        self.totals[:], self._model.table.floats[:] = other.totals, other._model.table.floats

    def arrays(self) -> dict[str, Array]:
        return {"totals": self.totals, **self._model.table.arrays()}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.totals[:] = arrays["totals"]
        self._model.table.restore(arrays)
