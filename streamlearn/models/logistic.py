"""Logistic loss, for two classes. A label above zero is the positive one."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum, minimum

# Probabilities stay about 1e-13 away from 0 and 1, so their logarithms are finite even after printing.
MAX_SCORE = 30.0
_MAX_BASELINE_ODDS = 1e7


class Logistic(NamedTuple):
    # Far beyond any score that a model needs; only a rate that is much too high gets there.
    diverged_score: float = 1e4

    @inline
    def target(self, label: Scalar) -> Scalar:
        return np.float64(label > 0)

    @inline
    def baseline(self, target_sum: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar:
        """The log-odds of the positive share, with half the prior's weight on each side."""
        odds = (target_sum + prior_weight / 2) / (weight_sum - target_sum + prior_weight / 2)
        return math.log(minimum(maximum(odds, 1 / _MAX_BASELINE_ODDS), _MAX_BASELINE_ODDS))

    @inline
    def gradient(self, score: Scalar, target: Scalar) -> Scalar:
        return 1 / (1 + math.exp(-minimum(maximum(score, -MAX_SCORE), MAX_SCORE))) - target

    def predictions(self, scores: Array) -> Array:
        probabilities: Array = 1 / (1 + np.exp(-np.clip(scores, -MAX_SCORE, MAX_SCORE)))
        return probabilities

    def losses(self, predictions: Array, labels: Array) -> Array:
        losses: Array = -np.log(np.where(labels > 0, predictions, 1 - predictions))
        return losses
