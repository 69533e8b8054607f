"""Softmax loss, for any number of classes. A label is a class's number, or -1 for a class that the model lacks."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.labels.target import Output, Target
from streamlearn.losses.protocol import MAX_SCORE, Loss, Rule, probability_curvature
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum


class SoftmaxRule(NamedTuple):
    sums: Array  # the weight of each class
    salts: Array

    @inline
    def outputs(self) -> Scalar:
        return len(self.sums)

    @inline
    def salt(self, output: Scalar) -> Scalar:
        return self.salts[output]

    @inline
    def observe(self, label: Scalar, weight: Scalar, earlier_weight: Scalar) -> None:
        self.sums[np.int64(label)] += weight

    @inline
    def baseline(self, output: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar:
        return math.log((self.sums[output] + prior_weight / 2) / weight_sum)

    @inline
    def unit(self, weight_sum: Scalar) -> Scalar:
        return 1.0

    @inline
    def bounded(self, score: Scalar) -> Scalar:
        """An initial score moves every class alike, which changes nothing."""
        return 0.0

    @inline
    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        highest, total = -math.inf, 0.0
        for output in range(len(self.sums)):
            highest = maximum(highest, scores[output])
        for output in range(len(self.sums)):
            gradients[output] = math.exp(maximum(scores[output] - highest, -MAX_SCORE))
            total += gradients[output]
        for output in range(len(self.sums)):
            gradients[output] = gradients[output] / total - (output == label)

    @inline
    def curvature(self, score: Scalar, gradient: Scalar, label: Scalar, output: Scalar, weight_sum: Scalar) -> Scalar:
        return probability_curvature(gradient, output == label)

    @inline
    def plausible(self, label: Scalar, rows: Scalar, weight_sum: Scalar) -> Scalar:
        return label


class Softmax(Loss):
    """The log loss of the softmax of a score for each class."""

    target, output = Target.CLASS, Output.CLASSES

    def rule(self, salts: Array, *, has_baseline: bool) -> Rule:
        return SoftmaxRule(np.zeros(len(salts)), salts)

    def class_weights(self, sums: Array, weight: float) -> Array:
        return sums

    def predictions(self, scores: Array) -> Array:
        shares = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True, initial=-np.inf), -MAX_SCORE))
        probabilities: Array = shares / shares.sum(axis=1, keepdims=True)
        return probabilities

    def losses(self, predictions: Array, targets: Array) -> Array:
        chosen = np.where(targets < 0, 0, predictions[np.arange(len(targets)), targets.astype(int)])
        losses: Array = -np.log(np.maximum(chosen, math.exp(-MAX_SCORE)))
        return losses
