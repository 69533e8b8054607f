"""The progressive loss of a model whose rows were learned in several processes."""

import math
from typing import Any, Self

import numpy as np

from streamlearn.metrics.curve import LossCurve
from streamlearn.models.gradient.model import GradientModel
from streamlearn.native.primitives import Array


class SharedLoss(LossCurve):
    def __init__(self, model: GradientModel) -> None:
        super().__init__(model, traced=False)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled copy leaves the model behind, and serves only to be merged."""
        return {name: value for name, value in vars(self).items() if name != "_model"}

    def merge(self, other: Self, places: Array) -> None:
        """Take in the loss over other rows. Under softmax, `places` gives the number here of each of their classes."""
        if not other.rows:
            return
        if self._is_squared:
            self._origin = other._origin if math.isnan(self._origin) else self._origin
            shift, first = other._origin - self._origin, other._moments[0]
            self._moments += other._moments + shift * np.array([other._weight, 2 * first + shift * other._weight])
        self.rows, self._weight = self.rows + other.rows, self._weight + other._weight
        self._loss_sum += other._loss_sum
        if self._model.classes is None:
            self.class_weights += other.class_weights
            return
        seen = np.flatnonzero(other.class_weights)
        numbers = np.append(np.arange(len(self.class_weights)), places[seen])
        weights = np.append(self.class_weights, other.class_weights[seen])
        self.class_weights = np.bincount(numbers, weights).astype(float)
