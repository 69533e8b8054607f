"""What the accumulator of each kind of task offers."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from streamlearn.metrics.figures import Figures, amount
from streamlearn.metrics.own_loss import OwnLoss
from streamlearn.metrics.score_table import ScoreTable
from streamlearn.metrics.scored import Problem, Scored, Task, own_losses
from streamlearn.metrics.timeline import Timeline
from streamlearn.native.primitives import Array

# Enough for any chart.
CHART_ENTRIES = 2**14


class Tally(ABC):
    """The sums over one model's predictions for one set of rows."""

    def __init__(self, task: Task, capacity: int) -> None:
        self.task = task
        self.rows = 0
        self.weight = 0.0
        self.table = ScoreTable(capacity)
        # It is filled only for charts.
        self.timeline = Timeline()
        self._own = OwnLoss(task.loss) if task.loss else None

    def add(self, rows: Scored) -> None:
        """Count rows, of which there is at least one. Every weight is above 0."""
        self.rows += len(rows.labels)
        if self.task.problem is Problem.BINARY:
            self.rows -= int(np.signbit(rows.labels).sum())
        self.weight += float(rows.weights.sum())
        self._add(rows)
        if self._own:
            self._own.add(rows)
        if self.task.charts and not self.task.no_probabilities:
            losses = own_losses(rows, dataclasses.replace(self.task, loss=None))
            self.timeline.add(rows.weights, losses, rows.labels, rows.values)

    def merge(self, other: Self, places: Array) -> None:
        """Take in the tally of other rows. `places` gives the number here of each of its classes."""
        self.rows += other.rows
        self.weight += other.weight
        self.table.merge(other.table)
        self.timeline.merge(other.timeline)
        if self._own and other._own:
            self._own.merge(other._own)
        self._merge(other, places)

    def figures(self) -> Figures:
        """The metrics of the rows so far."""
        figures = Figures()
        figures.put("rows", self.rows)
        figures.put("weight", amount(self.weight))
        if self._own:
            self._own.describe(figures)
        self._describe(figures)
        return figures

    @abstractmethod
    def _add(self, rows: Scored) -> None: ...

    @abstractmethod
    def _merge(self, other: Self, places: Array) -> None: ...

    @abstractmethod
    def _describe(self, figures: Figures) -> None: ...
