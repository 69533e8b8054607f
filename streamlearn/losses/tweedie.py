"""The Tweedie deviance, for counts and amounts (Jørgensen, 1987). A score is the logarithm of the mean.

A label's variance is taken to grow as its mean to a power: 1 is Poisson's, for counts, and one between 1 and 2 suits
amounts that are often exactly 0, such as revenue.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlearn.labels.target import Output, Target
from streamlearn.losses.protocol import Loss, Rule
from streamlearn.moments import Moments
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum, minimum

# Weighted sums of the labels and of their squares, and the weight of the labels above 0.
_LABELS, _SQUARES, _POSITIVE = range(3)
# The range of a 32-bit float.
_MAX_LOG = 85.0
# Labels that hardly vary would otherwise make the first steps huge.
_LEAST_DISPERSION = 0.05
_MOST_GRADIENT, _LEAST_CURVATURE = 100.0, 0.1
_FIRST_REACH = 1000.0


class TweedieRule(NamedTuple):
    sums: Array
    power: float

    @inline
    def outputs(self) -> Scalar:
        return 1

    @inline
    def salt(self, output: Scalar) -> Scalar:
        return np.int64(0)

    @inline
    def observe(self, label: Scalar, weight: Scalar, earlier_weight: Scalar) -> None:
        self.sums[_LABELS] += weight * label
        self.sums[_SQUARES] += weight * label * label
        self.sums[_POSITIVE] += weight * (label > 0)

    @inline
    def baseline(self, output: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar:
        """The logarithm of the mean. While every label is 0, half a row counts as 1."""
        return math.log((self.sums[_LABELS] if self.sums[_LABELS] > 0 else prior_weight / 2) / weight_sum)

    @inline
    def unit(self, weight_sum: Scalar) -> Scalar:
        return 1.0

    @inline
    def bounded(self, score: Scalar) -> Scalar:
        return minimum(maximum(np.float64(score), -_MAX_LOG), _MAX_LOG)

    @inline
    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        """The gradient is divided by the labels' dispersion, so that their units don't matter."""
        gradients[0] = 0.0
        if self.sums[_LABELS] > 0:
            mean = math.exp(self.bounded(scores[0]))
            gradient = _information(self, scores[0], weight_sum) * (1 - label / mean)
            gradients[0] = minimum(maximum(gradient, -_MOST_GRADIENT), _MOST_GRADIENT)

    @inline
    def curvature(self, score: Scalar, gradient: Scalar, label: Scalar, output: Scalar, weight_sum: Scalar) -> Scalar:
        """A curvature that grows with the label, as a gamma posterior's shape does, and is Fisher's on average.

        Fisher's own is too high while a mean is overestimated, and would leave small means stuck there.
        """
        if self.sums[_LABELS] <= 0:
            return 0.0
        information = minimum(_information(self, score, weight_sum), _MOST_GRADIENT)
        return maximum(information - gradient, _LEAST_CURVATURE * abs(gradient))

    @inline
    def plausible(self, label: Scalar, rows: Scalar, weight_sum: Scalar) -> Scalar:
        """One row may double the squares so far. The first few labels above 0 say too little to hold it to that."""
        if self.sums[_LABELS] <= 0:
            return label
        positives = rows * self.sums[_POSITIVE] / weight_sum
        reach = math.sqrt(rows * self.sums[_SQUARES] / weight_sum) * maximum(_FIRST_REACH / positives, 1.0)
        return minimum(label, reach)


@inline
def _information(rule: TweedieRule, score: Scalar, weight_sum: Scalar) -> Scalar:
    """What a row with this score is expected to tell of it."""
    overall = rule.sums[_LABELS] / weight_sum
    dispersion = maximum(rule.sums[_SQUARES] / weight_sum / (overall * overall) - 1, _LEAST_DISPERSION)
    return math.exp((2 - rule.power) * (rule.bounded(score) - math.log(overall))) / dispersion


class Tweedie(Loss):
    """The mean deviance, as scikit-learn defines it."""

    target, output = Target.AMOUNT, Output.NUMBER
    key, title, relative_key = "tweedie_deviance", "Tweedie deviance", "d2"
    sampling_noise = 0.0
    needs_positive = True
    factor_l2 = 0.01

    def __init__(self, tweedie_power: float = 1.5) -> None:
        self.power = tweedie_power

    def rule(self, salts: Array, *, has_baseline: bool) -> Rule:
        return TweedieRule(np.zeros(3), float(self.power))

    def predictions(self, scores: Array) -> Array:
        means: Array = np.exp(np.minimum(np.maximum(scores[:, 0], -_MAX_LOG), _MAX_LOG))
        return means

    def losses(self, predictions: Array, targets: Array) -> Array:
        losses: Array = self._of_labels(targets) + self._of_means(predictions, targets)
        return np.maximum(losses, 0)

    def errors(self, predictions: Array, targets: Array) -> tuple[Array, Array]:
        return (targets - predictions) * predictions ** (1 - self.power), predictions ** (2 - self.power)

    def summary(self, targets: Array, weights: Array) -> Array:
        return np.array([(weights * self._of_labels(targets)).sum()])

    def constant(self, class_weights: Array, numbers: Moments, summary: Array) -> float:
        mean = numbers.means.item()
        if not numbers.squares.item():
            return 0.0
        return max(float(summary[0] / numbers.totals.item() + self._of_means(mean, mean)), 0.0)

    def extra(self, moved: float, error: float, class_weights: Array, facts: Mapping[str, Any]) -> float:
        return float(facts.get("label_mean", 0.0) ** (2 - self.power) * moved)

    def facts(self, sums: Array, weight: float, *, has_baseline: bool) -> dict[str, float]:
        return {"label_mean": float(sums[_LABELS] / weight)}

    def _of_labels(self, labels: Array) -> Any:
        """The part of the deviance that no prediction changes."""
        power = self.power
        if power == 1:
            return 2 * labels * (np.log(np.where(labels > 0, labels, 1)) - 1)
        return 2 * labels ** (2 - power) / ((1 - power) * (2 - power))

    def _of_means(self, means: Any, labels: Any) -> Any:
        power = self.power
        if power == 1:
            return 2 * (means - labels * np.log(means))
        return 2 * means ** (1 - power) * (means / (2 - power) - labels / (1 - power))


class Poisson(Tweedie):
    """The Tweedie deviance with the power 1."""

    key, title = "poisson_deviance", "Poisson deviance"

    def __init__(self) -> None:
        super().__init__(1.0)
