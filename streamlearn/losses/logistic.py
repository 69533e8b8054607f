"""Logistic loss, for two classes. A label is the share of its row that is positive, and -1 stands for 0."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.labels.target import Output, Target, has_rates
from streamlearn.losses.protocol import MAX_SCORE, Loss, Rule, probability_curvature
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum, minimum

_MAX_BASELINE_ODDS = 1e7


class LogisticRule(NamedTuple):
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
        """The log-odds of the positive share, with half the prior's weight on each side."""
        odds = (self.sums[0] + prior_weight / 2) / (weight_sum - self.sums[0] + prior_weight / 2)
        return math.log(min(max(odds, 1 / _MAX_BASELINE_ODDS), _MAX_BASELINE_ODDS))

    @inline
    def unit(self, weight_sum: Scalar) -> Scalar:
        return 1.0

    @inline
    def bounded(self, score: Scalar) -> Scalar:
        return minimum(maximum(np.float64(score), -MAX_SCORE), MAX_SCORE)

    @inline
    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        gradients[0] = 1 / (1 + math.exp(-self.bounded(scores[0]))) - maximum(label, 0.0)

    @inline
    def curvature(self, score: Scalar, gradient: Scalar, label: Scalar, output: Scalar, weight_sum: Scalar) -> Scalar:
        return probability_curvature(gradient, maximum(label, 0.0))

    @inline
    def plausible(self, label: Scalar, rows: Scalar, weight_sum: Scalar) -> Scalar:
        return label


class Logistic(Loss):
    """The log loss of the sigmoid of a score."""

    target, output = Target.BINARY, Output.PROBABILITY

    def rule(self, salts: Array, *, has_baseline: bool) -> Rule:
        return LogisticRule(np.zeros(1))

    def class_weights(self, sums: Array, weight: float) -> Array:
        return np.append(weight - sums, sums)

    def facts(self, sums: Array, weight: float, *, has_baseline: bool) -> dict[str, float]:
        return {"positive_share": float(sums[0] / weight)}

    def predictions(self, scores: Array) -> Array:
        # For one row, `np.clip` would take longer than all the rest of a request.
        probabilities: Array = 1 / (1 + np.exp(np.maximum(np.minimum(-scores[:, 0], MAX_SCORE), -MAX_SCORE)))
        return probabilities

    def losses(self, predictions: Array, targets: Array) -> Array:
        if has_rates(targets):
            shares = np.maximum(targets, 0)
            return np.asarray(-shares * np.log(predictions) - (1 - shares) * np.log1p(-predictions))
        # The probability of the label, without the branches that make `np.where` several times slower.
        losses: Array = -np.log(abs(predictions - (targets <= 0)))
        return losses
