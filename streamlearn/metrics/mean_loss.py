"""The mean loss of a model's predictions, beside that of the best constant."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.labels.target import Output
from streamlearn.losses.protocol import Loss
from streamlearn.metrics.binned_auc import BinnedAuc
from streamlearn.moments import Moments
from streamlearn.native.primitives import Array

_FIRST_POINT, _POINT_GROWTH = 16, 2**0.25


class Labelled(NamedTuple):
    """Rows that have a label and a weight, with their predictions."""

    targets: Array
    weights: Array
    predictions: Array

    @classmethod
    def of(cls, batch: Batch, targets: Array, predictions: Array) -> Self:
        """Those among a batch's rows."""
        rows = cls(targets, batch.importances.astype(np.float64), predictions)
        learnable = batch.learnable()
        return rows if learnable.all() else rows.take(learnable)

    def take(self, chosen: Array | slice) -> Self:
        """Some of the rows."""
        return type(self)(self.targets[chosen], self.weights[chosen], self.predictions[chosen])


class MeanLoss:
    """A loss's figure over the rows that it is shown. Those of different rows can be merged."""

    def __init__(self, loss: Loss, *, traced: bool = False, ranks: bool = False) -> None:
        """With `traced`, it takes a point for `curve` each time the rows have grown by about a fifth.

        With `ranks`, it keeps the AUC of probabilities too, which is neither merged nor stored.
        """
        self._auc = BinnedAuc() if ranks else None
        self.loss = loss
        self.rows = 0
        self.class_weights = np.zeros(2)
        self._weight = self._loss_sum = 0.0
        self._numbers = Moments.blank(1, 1)
        self._summary = np.zeros(0)
        self._points: list[list[float]] = []
        self._next_point = _FIRST_POINT if traced else 0

    def add(self, rows: Labelled, also: "MeanLoss | None" = None) -> None:
        """Count more rows, here and at no further cost `also` in another."""
        if self._auc:
            self._auc.add(*rows)
        while 0 < self._next_point - self.rows <= len(rows.targets):
            cut = self._next_point - self.rows
            self._add(rows.take(slice(cut)), also)
            self._points.append(self._point())
            self._next_point = math.ceil(self._next_point * _POINT_GROWTH)
            rows = rows.take(slice(cut, None))
        if len(rows.targets):
            self._add(rows, also)

    def merge(self, other: Self, places: Array | None) -> None:
        """Take in the loss over other rows. `places` gives the number here of each of their named classes."""
        self.rows += other.rows
        self._weight += other._weight
        self._loss_sum += other._loss_sum
        self._numbers = self._numbers.merged(other._numbers)
        self._add_summary(other._summary)
        seen = np.flatnonzero(other.class_weights)
        self._add_class_weights(seen if places is None else places[seen], other.class_weights[seen])

    @property
    def value(self) -> float:
        """The figure, or NaN before the first row."""
        return float(self.loss.figure(self._loss_sum / self._weight)) if self._weight else math.nan

    @property
    def constant(self) -> float:
        """The figure of the best constant for these rows."""
        return float(self.loss.figure(self.loss.constant(self.class_weights, self._numbers, self._summary)))

    @property
    def mean_label(self) -> float:
        """That of numbers, or 0 before the first."""
        return float(self._numbers.means.item())

    @property
    def auc(self) -> float | None:
        """None unless it `ranks` and has seen both classes."""
        return self._auc.value if self._auc else None

    def relative(self) -> dict[str, float | None]:
        """The figure that compares the loss with a constant's, by its name. It is None if every label is the same."""
        ratio = self.value / self.constant if self.rows and self.constant else None
        key = self.loss.relative_key
        if ratio is None or key == "normalized_entropy":
            return {key: ratio}
        return {key: 1 - ratio**2 if key == "r2" else 1 - ratio}

    def curve(self) -> tuple[Array, Array, Array]:
        """At each point: the rows, the figure over all of them, and that over about their latest half."""
        rows, weights, sums = np.unique([[0, 0, 0], *self._points, self._point()], axis=0).T
        halves = rows.searchsorted(rows[1:] / 2, "right") - 1
        with np.errstate(invalid="ignore"):
            latest = (sums[1:] - sums[halves]) / (weights[1:] - weights[halves])
        return rows[1:], self.loss.figure(sums[1:] / weights[1:]), self.loss.figure(latest)

    def state(self) -> dict[str, Any]:
        """JSON values, for a checkpoint."""
        arrays = {"class_weights": self.class_weights.tolist(), "_numbers": [each.tolist() for each in self._numbers]}
        arrays["_summary"] = self._summary.tolist()
        return {name: value for name, value in vars(self).items() if name not in ("loss", "_auc")} | arrays

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from an earlier `state`."""
        vars(self).update({name: state[name] for name in self.state()})
        self.class_weights = np.array(state["class_weights"], np.float64)
        self._summary = np.array(state["_summary"], np.float64)
        self._numbers = Moments._make(np.array(each, np.float64) for each in state["_numbers"])

    def _add(self, rows: Labelled, also: "MeanLoss | None") -> None:
        weight = float(rows.weights.sum())
        loss_sum = float((rows.weights * self.loss.losses(rows.predictions, rows.targets)).sum())
        numbers = None
        by_class: Array = np.zeros(0)
        if self.loss.output is Output.NUMBER:
            numbers = Moments.of(rows.targets, rows.weights)
        elif self.loss.output.is_binary:
            positive = (rows.weights * np.maximum(rows.targets, 0)).sum()
            by_class = np.array([weight - positive, positive])
        else:
            by_class = np.bincount(np.maximum(rows.targets, 0).astype(np.intp), rows.weights)
        summary = self.loss.summary(rows.targets, rows.weights)
        for each in filter(None, (self, also)):
            each._add_summary(summary)
            each.rows += len(rows.targets)
            each._weight += weight
            each._loss_sum += loss_sum
            each._numbers = each._numbers.merged(numbers) if numbers else each._numbers
            each._add_class_weights(np.arange(len(by_class)), by_class)

    def _add_summary(self, summary: Array) -> None:
        if summary.size:
            self._summary = self.loss.joined(self._summary, summary) if self._summary.size else summary

    def _add_class_weights(self, classes: Array, weights: Array) -> None:
        found = np.bincount(classes, weights, len(self.class_weights)).astype(np.float64)
        found[: len(self.class_weights)] += self.class_weights
        self.class_weights = found

    def _point(self) -> list[float]:
        return [self.rows, self._weight, self._loss_sum]
