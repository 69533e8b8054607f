"""The hinge loss of a support vector machine. A score above zero means the positive class, and is no probability."""

from typing import NamedTuple

import numpy as np

from streamlearn.labels.target import Output, Target
from streamlearn.losses.logistic import Logistic
from streamlearn.losses.protocol import Rule
from streamlearn.moments import Moments
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum

# The loss has none of its own. With this much, a well-known weight's steps are about right where the margin is met.
_CURVATURE = 0.5


class HingeRule(NamedTuple):
    sums: Array  # the weight of the positive rows

    @inline
    def outputs(self) -> Scalar:
        return 1

    @inline
    def salt(self, output: Scalar) -> Scalar:
        return np.int64(0)

    @inline
    def observe(self, label: Scalar, weight: Scalar, earlier_weight: Scalar) -> None:
        self.sums[0] += weight * maximum(label, 0.0)

    @inline
    def baseline(self, output: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar:
        """The mean label, of -1 and 1. The best constant would leap from one to the other."""
        return (2 * self.sums[0] - weight_sum) / (weight_sum + prior_weight)

    @inline
    def unit(self, weight_sum: Scalar) -> Scalar:
        return 1.0

    @inline
    def bounded(self, score: Scalar) -> Scalar:
        return np.float64(score)

    @inline
    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        share = maximum(label, 0.0)
        gradients[0] = (1 - share) * (scores[0] > -1) - share * (scores[0] < 1)

    @inline
    def curvature(self, score: Scalar, gradient: Scalar, label: Scalar, output: Scalar, weight_sum: Scalar) -> Scalar:
        return _CURVATURE * abs(gradient)

    @inline
    def plausible(self, label: Scalar, rows: Scalar, weight_sum: Scalar) -> Scalar:
        return label


class Hinge(Logistic):
    """The mean of max(0, 1 - label * score), with the labels as -1 and 1."""

    target, output = Target.BINARY, Output.SCORE
    key, title, relative_key = "hinge_loss", "hinge loss", "d2"

    def rule(self, salts: Array, *, has_baseline: bool) -> Rule:
        return HingeRule(np.zeros(1))

    def predictions(self, scores: Array) -> Array:
        return scores[:, 0].copy()

    def losses(self, predictions: Array, targets: Array) -> Array:
        shares = np.maximum(targets, 0)
        losses: Array = shares * np.maximum(1 - predictions, 0) + (1 - shares) * np.maximum(1 + predictions, 0)
        return losses

    def errors(self, predictions: Array, targets: Array) -> tuple[Array, Array]:
        shares = np.maximum(targets, 0)
        return shares * (predictions < 1) - (1 - shares) * (predictions > -1), np.ones(len(targets))

    def constant(self, class_weights: Array, numbers: Moments, summary: Array) -> float:
        return float(2 * class_weights.min() / class_weights.sum())
