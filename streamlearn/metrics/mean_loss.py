"""A model's mean loss over the rows that it is shown, beside that of the best constant."""

import math

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.gradient.model import GradientModel
from streamlearn.native.primitives import Array


class MeanLoss:
    """Weighted log loss, or for squared loss the root of the weighted mean."""

    def __init__(self, model: GradientModel) -> None:
        self._model, self._is_squared = model, model.settings.loss == "squared"
        self.key, self.name = ("rmse", "RMSE") if self._is_squared else ("log_loss", "log loss")
        self.rows = 0
        self._weight = self._loss_sum = 0.0
        self.class_weights = np.zeros(2)
        self._origin, self._moments = math.nan, np.zeros(2)

    def add(self, batch: Batch, predictions: Array) -> None:
        counted = batch.learnable()
        targets, weights = self._model.targets(batch)[counted], batch.importances[counted].astype(float)
        if not len(targets):
            return
        self.rows += len(targets)
        self._weight += float(weights.sum())
        self._loss_sum += float((weights * self._model.losses(predictions[counted], targets)).sum())
        if self._is_squared:
            self._origin = targets[0] if math.isnan(self._origin) else self._origin
            self._moments += [(weights * (targets - self._origin) ** power).sum() for power in (1, 2)]
        else:
            found = np.bincount(np.maximum(targets, 0).astype(int), weights, len(self.class_weights)).astype(float)
            found[: len(self.class_weights)] += self.class_weights
            self.class_weights = found

    @property
    def value(self) -> float:
        """NaN before the first labelled row."""
        mean = self._loss_sum / self._weight if self._weight else math.nan
        return math.sqrt(mean) if self._is_squared else mean

    @property
    def constant(self) -> float:
        if self._is_squared:
            mean, mean_square = self._moments / self._weight
            return math.sqrt(max(mean_square - mean**2, 0))
        shares = self.class_weights[self.class_weights > 0] / self.class_weights.sum()
        return abs(float((shares * np.log(shares)).sum()))
