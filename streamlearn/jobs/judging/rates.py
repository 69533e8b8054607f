"""An aggregated row, whose label is a rate, is judged as the positive and the negative rows that it stands for."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streamlearn.jobs.judging.converters import Converter
from streamlearn.metrics.scored import SECOND_HALF, Problem, Scored
from streamlearn.native.primitives import Array


class Judged(NamedTuple):
    """Rows that have a label and a weight."""

    targets: Array
    weights: Array
    predictions: list[Array]  # of each model
    members: tuple[Array, Array] | None = None  # rows in rising order, and a slice of each
    groups: Array | None = None

    def converted(
        self, converters: Sequence[Converter]
    ) -> tuple[list[Scored], tuple[Array, Array] | None, Array | None]:
        """The arguments of `Evaluation.add`, by each model's converter."""
        rows = self._with_rates_split() if converters[0].task.problem is Problem.BINARY else self
        pairs = zip(converters, rows.predictions, strict=True)
        return [each.convert(rows.targets, rows.weights, values) for each, values in pairs], rows.members, rows.groups

    def _with_rates_split(self) -> Self:
        is_rate = (self.targets > 0) & (self.targets < 1)
        if not is_rate.any():
            return self
        rows = np.repeat(np.arange(len(is_rate)), 1 + is_rate)
        is_second = np.diff(rows, prepend=-1) == 0
        rates = self.targets[rows]
        targets = np.where(is_second, SECOND_HALF, np.ceil(rates))
        weights = self.weights[rows] * np.where(is_second, 1 - rates, np.where(is_rate[rows], rates, 1))
        members = None
        if self.members:
            old_rows, slices = self.members
            pairs = np.repeat(np.arange(len(old_rows)), 1 + is_rate[old_rows])
            members = rows.searchsorted(old_rows[pairs]) + (np.diff(pairs, prepend=-1) == 0), slices[pairs]
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(targets, weights, [each[rows] for each in self.predictions], members, groups)
