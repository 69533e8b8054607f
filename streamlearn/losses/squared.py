"""Squared loss, for numbers. Scores are measured in the labels' standard deviation, so their units don't matter."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlearn.labels.target import Output, Target
from streamlearn.losses.protocol import Loss, Rule
from streamlearn.moments import Moments
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum, minimum

SUMS = 4
_MEAN, _SQUARES, _LOWEST, _HIGHEST = range(SUMS)
# In standard deviations.
_REACH_PER_ROOT_ROW, _LEAST_REACH, _FIRST_REACH = 0.3, 10.0, 1000.0


class SquaredRule(NamedTuple):
    sums: Array
    # Without a baseline the weights must carry the mean too, so spread and range are then measured from zero.
    has_baseline: bool
    limits: Array  # those of `Loss.learn_within`

    @inline
    def outputs(self) -> Scalar:
        return 1

    @inline
    def salt(self, output: Scalar) -> Scalar:
        return np.int64(0)

    @inline
    def observe(self, label: Scalar, weight: Scalar, earlier_weight: Scalar) -> None:
        """West's weighted update, which stays accurate when the mean dwarfs the spread."""
        sums, share = self.sums, weight / (earlier_weight + weight)
        if not self.has_baseline:
            sums[_SQUARES] += weight * label * label
            sums[_LOWEST], sums[_HIGHEST] = minimum(sums[_LOWEST], label), maximum(sums[_HIGHEST], label)
            return
        distance = label - sums[_MEAN]
        sums[_MEAN] += share * distance
        sums[_SQUARES] += earlier_weight * share * distance * distance
        sums[_LOWEST] = minimum(sums[_LOWEST], label) if earlier_weight else label
        sums[_HIGHEST] = maximum(sums[_HIGHEST], label) if earlier_weight else label

    @inline
    def baseline(self, output: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar:
        return self.sums[_MEAN]

    @inline
    def unit(self, weight_sum: Scalar) -> Scalar:
        return math.sqrt(self.sums[_SQUARES] / weight_sum) if weight_sum else 0.0

    @inline
    def bounded(self, score: Scalar) -> Scalar:
        return np.float64(score)

    @inline
    def clipped(self, score: Scalar) -> Scalar:
        lowest, highest = minimum(self.limits[0], self.sums[_LOWEST]), maximum(self.limits[1], self.sums[_HIGHEST])
        return minimum(maximum(np.float64(score), lowest), highest)

    @inline
    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        """No error counts for more than the labels' range, so that a step that overshoots can't start a spiral."""
        unit, most = self.unit(weight_sum), self.sums[_HIGHEST] - self.sums[_LOWEST]
        gradients[0] = minimum(maximum(self.clipped(scores[0]) - label, -most), most) / unit if unit else 0.0

    @inline
    def curvature(self, score: Scalar, gradient: Scalar, label: Scalar, output: Scalar, weight_sum: Scalar) -> Scalar:
        """A score that is clipped to its label says nothing of the weights."""
        return 0.0 if (self.clipped(score) == label) & (score != label) else 1.0

    @inline
    def plausible(self, label: Scalar, rows: Scalar, weight_sum: Scalar) -> Scalar:
        """One row may add about a tenth to the squares so far. The first rows say too little to hold it to that."""
        if rows == 2 and self.has_baseline:
            _drop_stray(self.sums, label)
        unit, mean = self.unit(weight_sum), self.sums[_MEAN]
        if not unit:
            return label
        reach = unit * maximum(maximum(_REACH_PER_ROOT_ROW * math.sqrt(rows), _LEAST_REACH), _FIRST_REACH / rows)
        return minimum(maximum(label, mean - reach), mean + reach)


@inline
def _drop_stray(sums: Array, third: Scalar) -> None:
    """If the third label shows one of the first two to be a stray, count that one as the other."""
    low, high = abs(third - sums[_LOWEST]), abs(third - sums[_HIGHEST])
    if 0 < minimum(low, high) * _FIRST_REACH < maximum(low, high):
        sums[_MEAN] = sums[_LOWEST] = sums[_HIGHEST] = sums[_LOWEST] if low < high else sums[_HIGHEST]
        sums[_SQUARES] = 0


class Squared(Loss):
    """The squared error, which is reported as the root of its mean."""

    target, output = Target.NUMBER, Output.NUMBER
    key, title, relative_key = "rmse", "RMSE", "r2"
    has_noise = True
    sampling_noise = 0.0
    has_constant_curvature = True
    # Errors are measured in standard deviations, and are larger than those of a probability.
    factor_l2 = 0.06

    def __init__(self) -> None:
        self._limits = np.array([-np.inf, np.inf])

    def rule(self, salts: Array, *, has_baseline: bool) -> Rule:
        return SquaredRule(np.zeros(SUMS), has_baseline, self._limits)

    def learn_within(self, lowest: float, highest: float) -> None:
        self._limits[:] = lowest, highest

    def figure(self, mean_loss: Any) -> Any:
        return np.sqrt(mean_loss)

    def constant(self, class_weights: Array, numbers: Moments, summary: Array) -> float:
        return float(numbers.variances().item())

    def extra(self, moved: float, error: float, class_weights: Array, facts: Mapping[str, Any]) -> float:
        return math.sqrt(error**2 + moved) - error

    def scaled(self, sums: Array, factor: float) -> Array:
        scaled = sums.copy()
        scaled[_SQUARES] *= factor
        return scaled

    def merged(self, sums: Array, weights: Array) -> Array:
        means, squares, lowest, highest = sums.T
        mean = weights / weights.sum() @ means
        all_squares = squares.sum() + weights @ (means - mean) ** 2
        return np.array([mean, max(all_squares, 0), lowest.min(), highest.max()])

    def facts(self, sums: Array, weight: float, *, has_baseline: bool) -> dict[str, float]:
        if not has_baseline:
            return {}
        return {"label_mean": float(sums[_MEAN]), "label_deviation": float(sums[_SQUARES] / weight) ** 0.5}

    def predictions(self, scores: Array) -> Array:
        return scores[:, 0].copy()

    def losses(self, predictions: Array, targets: Array) -> Array:
        losses: Array = (predictions - targets) ** 2
        return losses
