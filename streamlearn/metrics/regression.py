"""The figures of predicted numbers."""

import math
from typing import Self

import numpy as np

from streamlearn.metrics.figures import NO_ROWS, Figures
from streamlearn.metrics.score_table import ScoreTable
from streamlearn.metrics.scored import Scored, Task, weighted_sum
from streamlearn.metrics.tally import CHART_ENTRIES, Tally
from streamlearn.moments import Moments
from streamlearn.native.primitives import Array


class RegressionTally(Tally):
    """The sums for predicted numbers.

    For charts, `table` has the weight and the weighted error of each prediction, and `errors` each one's weight.
    """

    def __init__(self, task: Task, capacity: int) -> None:
        super().__init__(task, CHART_ENTRIES)
        self.errors = ScoreTable(CHART_ENTRIES)
        self._labels = Moments.blank(1, 1)
        self._sums = np.zeros(3)  # weighted, of the signed, the absolute and the squared errors

    def _add(self, rows: Scored) -> None:
        errors = rows.values - rows.labels
        self._sums += [weighted_sum(rows.weights, each) for each in (errors, abs(errors), errors**2)]
        self._labels = self._labels.merged(Moments.of(rows.labels, rows.weights))
        if self.task.charts:
            self.table.add(rows.values, rows.weights, rows.weights * errors)
            self.errors.add(errors, rows.weights, rows.weights)

    def _merge(self, other: Self, places: Array) -> None:
        self._sums = self._sums + other._sums
        self._labels = self._labels.merged(other._labels)
        self.errors.merge(other.errors)

    def _describe(self, figures: Figures) -> None:
        signed, absolute, squared = self._sums.tolist()
        spread = self._labels.squares.item()
        figures.ratio("rmse", math.sqrt(squared), math.sqrt(self.weight), NO_ROWS)
        figures.ratio("constant_rmse", math.sqrt(spread), math.sqrt(self.weight), NO_ROWS)
        figures.ratio("mae", absolute, self.weight, NO_ROWS)
        figures.ratio("r2", spread - squared, spread, "every label is the same")
        figures.ratio("mean_error", signed, self.weight, NO_ROWS)
