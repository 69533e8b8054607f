"""The figures of a loss that a model was trained for, beside the usual ones of its problem."""

from typing import Self

from streamlearn.losses.protocol import Loss
from streamlearn.losses.quantile import Quantile
from streamlearn.metrics.figures import NO_ROWS, Figures
from streamlearn.metrics.mean_loss import Labelled, MeanLoss
from streamlearn.metrics.scored import Scored, weighted_sum


class OwnLoss:
    """Its mean, and the share of a constant's that the predictions save."""

    def __init__(self, loss: Loss) -> None:
        self._mean = MeanLoss(loss)
        self._is_defined = True
        self._weight = self._weight_below = 0.0

    def add(self, rows: Scored) -> None:
        """Count more rows."""
        self._is_defined &= not (self._mean.loss.needs_positive and rows.values.min() <= 0)
        if self._is_defined:
            self._mean.add(Labelled(rows.labels, rows.weights, rows.values))
        self._weight += float(rows.weights.sum())
        self._weight_below += weighted_sum(rows.weights, rows.labels <= rows.values)

    def merge(self, other: Self) -> None:
        """Take in other rows."""
        self._mean.merge(other._mean, None)
        self._is_defined &= other._is_defined
        self._weight += other._weight
        self._weight_below += other._weight_below

    def describe(self, figures: Figures) -> None:
        """Add its figures."""
        loss = self._mean.loss
        unless = "some predictions are not above 0" if not self._is_defined else None if self._weight else NO_ROWS
        figures.put(loss.key, self._mean.value, unless)
        saved = self._mean.relative()[loss.relative_key]
        figures.put(loss.relative_key, saved, unless or (None if saved is not None else "every label is the same"))
        if isinstance(loss, Quantile):
            figures.ratio("share_below", self._weight_below, self._weight, NO_ROWS)
