"""One gradient model, learning row by row at a rate that its caller chooses."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.linear import Linear
from streamlearn.models.logistic import Logistic
from streamlearn.models.settings import GradientSettings
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, minimum
from streamlearn.optimizers.protocol import Clock

# Sums over the rows learned, by their place in `totals`; LIGHTEST is the smallest weight.
ROWS, WEIGHT, TARGETS, INITIALS, LIGHTEST, ELAPSED = range(6)
# A prediction is linear in each value up to this multiple of the largest seen, and finite beyond.
_PREDICTION_REACH = 1e12


class _Rule(NamedTuple):
    model: Linear
    loss: Logistic
    totals: Array
    has_baseline: bool
    power_t: float
    initial_t: float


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


@kernel
def _score_rows(batch: Batch, rule: _Rule, scores: Array) -> None:
    clock, baseline = _clock(rule, 0.0), _baseline(rule)
    for row in range(len(batch.labels)):
        scores[row] = baseline + batch.initials[row] + rule.model.forward(batch, row, clock, _PREDICTION_REACH)[0]


@kernel
def _learn_rows(batch: Batch, rule: _Rule, rate: float, scores: Array) -> int:
    """Returns how many rows it got through: fewer than all if the model diverged."""
    totals, model = rule.totals, rule.model
    for row in range(len(batch.labels)):
        clock, offset = _clock(rule, rate), _baseline(rule) + batch.initials[row]
        # The step is taken with values capped at their scale, so that an outlier can't throw the weights.
        score, capped = model.forward(batch, row, clock, 1.0)
        scores[row] = offset + score
        if capped:
            scores[row] = offset + model.forward(batch, row, clock, _PREDICTION_REACH)[0]
            model.forward(batch, row, clock, 1.0)
        weight = np.float64(batch.importances[row])
        if math.isnan(batch.labels[row]) or weight == 0:
            continue
        if not abs(score) < rule.loss.diverged_score:
            return row
        target = rule.loss.target(batch.labels[row])
        totals[LIGHTEST] = minimum(totals[LIGHTEST], weight) if totals[ROWS] else weight
        totals[ROWS] += 1
        totals[WEIGHT] += weight
        totals[TARGETS] += weight * target
        totals[INITIALS] += weight * batch.initials[row]
        totals[ELAPSED] += clock.rate
        relative_weight = weight * totals[ROWS] / totals[WEIGHT]
        model.backward(batch, row, clock, np.float32(relative_weight * rule.loss.gradient(offset + score, target)))
    return len(batch.labels)


class Learner:
    def __init__(self, settings: GradientSettings, *, has_baseline: bool) -> None:
        self.loss, self.totals = Logistic(), np.zeros(6)
        self._model = Linear.allocate(settings.bits, settings.build_optimizer())
        self._rule = _Rule(self._model, self.loss, self.totals, has_baseline, *settings.schedule())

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
