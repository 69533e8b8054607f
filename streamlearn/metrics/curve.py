"""A mean loss that remembers how it fell, and that a checkpoint can hold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.metrics.mean_loss import MeanLoss
from streamlearn.models.gradient.model import GradientModel
from streamlearn.native.primitives import Array

_FIRST_POINT, _GROWTH = 16, 2**0.25


class LossCurve(MeanLoss):
    """With `traced`, it takes a point each time the rows have grown by about a fifth."""

    def __init__(self, model: GradientModel, *, traced: bool) -> None:
        super().__init__(model)
        self._points: list[list[float]] = []
        self._shown, self._next_point = 0, _FIRST_POINT * traced

    def add(self, batch: Batch, predictions: Array) -> None:
        while 0 < (rows := self._next_point - self._shown) <= batch.rows:
            super().add(batch.slice(0, rows), predictions[:rows])
            batch, predictions = batch.slice(rows, batch.rows), predictions[rows:]
            self._shown, self._next_point = self._next_point, math.ceil(self._next_point * _GROWTH)
            self._points.append(self._point())
        super().add(batch, predictions)
        self._shown += batch.rows

    def curve(self) -> tuple[Array, Array, Array]:
        """At each point: the rows learned, the loss over all of them, and the loss over about their latest half."""
        rows, weights, sums = np.unique([[0, 0, 0], *self._points, self._point()], axis=0).T
        halves = rows.searchsorted(rows[1:] / 2, "right") - 1
        power = 0.5 if self.key == "rmse" else 1
        with np.errstate(invalid="ignore"):
            latest = (sums[1:] - sums[halves]) / (weights[1:] - weights[halves])
        return rows[1:], (sums[1:] / weights[1:]) ** power, latest**power

    def state(self) -> dict[str, Any]:
        """JSON values, but for NaN."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items() if name != "_model"}

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, value in self.state().items():
            is_array = isinstance(getattr(self, name), np.ndarray)
            setattr(self, name, np.array(state[name], float) if is_array else type(value)(state[name]))

    def _point(self) -> list[float]:
        return [self.rows, self._weight, self._loss_sum]
