"""The pinball loss (Koenker and Bassett, 1978), whose best prediction has a share tau of the labels below it."""

import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlearn.losses.protocol import Rule
from streamlearn.losses.squared import SUMS, Squared, SquaredRule
from streamlearn.moments import Moments
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum, minimum

# After the sums of squared loss: the recent mean size of an error, and how many errors there have been.
_ERROR, _ERRORS = SUMS, SUMS + 1
_LEAST_NEW_SHARE = 0.001
# A normal curve's standard deviation over its mean absolute one.
_DEVIATIONS_PER_ERROR = 1.25
# In units. Larger steps could make larger errors, and so on.
_MOST_ERROR = 3.0
_SUMMARY_POINTS = 512


class QuantileRule(NamedTuple):
    """The pinball loss of one row. It measures labels and scores as squared loss does."""

    sums: Array
    squared: SquaredRule  # of the first of those sums
    tau: float
    stretch: float  # the inverse of the errors' density at the quantile, if their mean size is 1

    @inline
    def outputs(self) -> Scalar:
        return 1

    @inline
    def salt(self, output: Scalar) -> Scalar:
        return np.int64(0)

    @inline
    def observe(self, label: Scalar, weight: Scalar, earlier_weight: Scalar) -> None:
        self.squared.observe(label, weight, earlier_weight)

    @inline
    def baseline(self, output: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar:
        return self.squared.baseline(output, weight_sum, prior_weight)

    @inline
    def unit(self, weight_sum: Scalar) -> Scalar:
        return self.squared.unit(weight_sum)

    @inline
    def bounded(self, score: Scalar) -> Scalar:
        return np.float64(score)

    @inline
    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        """The slope is divided by the density of the errors, which makes it a Newton step of curvature 1."""
        unit, sums, score = self.unit(weight_sum), self.sums, self.squared.clipped(scores[0])
        sums[_ERRORS] += 1
        sums[_ERROR] += (abs(score - label) - sums[_ERROR]) * maximum(1 / sums[_ERRORS], _LEAST_NEW_SHARE)
        is_clipped_to_label = (score == label) & (score != scores[0])
        slope = 0.0 if is_clipped_to_label else np.float64(score > label) - self.tau
        gradients[0] = slope * self.stretch * minimum(sums[_ERROR] / unit, _MOST_ERROR) if unit else 0.0

    @inline
    def curvature(self, score: Scalar, gradient: Scalar, label: Scalar, output: Scalar, weight_sum: Scalar) -> Scalar:
        return self.squared.curvature(score, gradient, label, output, weight_sum)

    @inline
    def plausible(self, label: Scalar, rows: Scalar, weight_sum: Scalar) -> Scalar:
        return self.squared.plausible(label, rows, weight_sum)


def _density(tau: float) -> float:
    normal = statistics.NormalDist()
    return normal.pdf(normal.inv_cdf(tau))


class Quantile(Squared):
    """The mean pinball loss, as scikit-learn defines it."""

    key, title, relative_key = "pinball_loss", "pinball loss", "d2"

    def __init__(self, quantile_tau: float = 0.5) -> None:
        super().__init__()
        self.tau = quantile_tau

    def rule(self, salts: Array, *, has_baseline: bool) -> Rule:
        sums = np.zeros(SUMS + 2)
        stretch = _DEVIATIONS_PER_ERROR / _density(self.tau)
        return QuantileRule(sums, SquaredRule(sums[:SUMS], has_baseline, self._limits), float(self.tau), stretch)

    def figure(self, mean_loss: Any) -> Any:
        return mean_loss

    def losses(self, predictions: Array, targets: Array) -> Array:
        errors = targets - predictions
        losses: Array = np.maximum(self.tau * errors, (self.tau - 1) * errors)
        return losses

    def errors(self, predictions: Array, targets: Array) -> tuple[Array, Array]:
        return self.tau - (predictions > targets), np.ones(len(targets))

    def summary(self, targets: Array, weights: Array) -> Array:
        """The weights and the means of runs of the sorted labels. The runs are shorter towards both ends."""
        order = targets.argsort()
        targets, weights = targets[order], weights[order]
        shares = (weights.cumsum() - weights / 2) / weights.sum()
        runs = (np.arccos(np.clip(1 - 2 * shares, -1, 1)) / np.pi * _SUMMARY_POINTS).astype(np.intp)
        totals = np.bincount(runs, weights)
        sums = np.bincount(runs, weights * targets)
        return np.concatenate([totals[totals > 0], sums[totals > 0] / totals[totals > 0]])

    def joined(self, first: Array, second: Array) -> Array:
        weights, means = np.concatenate([first.reshape(2, -1), second.reshape(2, -1)], axis=1)
        return self.summary(means, weights)

    def constant(self, class_weights: Array, numbers: Moments, summary: Array) -> float:
        if not numbers.squares.item():
            return 0.0
        weights, means = summary.reshape(2, -1)
        best = means[min(weights.cumsum().searchsorted(self.tau * weights.sum()), len(means) - 1)]
        return float(np.average(self.losses(best, means), weights=weights))

    def extra(self, moved: float, error: float, class_weights: Array, facts: Mapping[str, Any]) -> float:
        """The curvature is the errors' density at the quantile, taken as a normal curve's."""
        return _density(self.tau) / error * moved / 2 if error else 0.0

    def merged(self, sums: Array, weights: Array) -> Array:
        """The errors' size only sets that of the steps, so the heaviest part's will do."""
        return np.append(super().merged(sums[:, :SUMS], weights), sums[weights.argmax(), SUMS:])
