"""Progressive validation: the loss of each row's prediction from before the model learned it."""

import math

from streamlearn.batch import Batch
from streamlearn.models.logistic import Logistic
from streamlearn.native.primitives import Array


class ProgressiveLoss:
    def __init__(self, loss: Logistic) -> None:
        self._loss = loss
        self.rows = 0
        self.weight = self.loss_sum = self._positive_weight = 0.0

    def add(self, batch: Batch, predictions: Array) -> None:
        learned = batch.learnable()
        labels, weights = batch.labels[learned], batch.importances[learned].astype(float)
        self.rows += len(labels)
        self.weight += float(weights.sum())
        self._positive_weight += float((weights * (labels > 0)).sum())
        self.loss_sum += float((weights * self._loss.losses(predictions[learned], labels)).sum())

    @property
    def mean(self) -> float | None:
        return self.loss_sum / self.weight if self.weight else None

    @property
    def positive_share(self) -> float:
        return self._positive_weight / self.weight

    @property
    def constant_loss(self) -> float:
        """The loss of always predicting the positive share."""
        return -sum(share * math.log(share) for share in (self.positive_share, 1 - self.positive_share) if share > 0)
