"""Each column's weighted mean and variance within each group of rows, leaving out the missing numbers."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array


class Moments(NamedTuple):
    """The weighted mean and variance of each column within each group of rows.

    Rows are added one by one (Welford 1962, West 1979), so neither block size nor a large offset matters.
    """

    totals: Array  # the weight of each group's rows
    weights: Array  # groups x columns, like the rest: the weight of the rows that have a number there
    means: Array
    squares: Array  # the weighted sum of squared deviations

    @classmethod
    def blank(cls, groups: int, columns: int) -> Self:
        """The moments of no rows."""
        return cls(np.zeros(groups), *np.zeros((3, groups, columns)))

    @classmethod
    def restored(cls, arrays: Mapping[str, Array], groups: int, columns: int) -> Self:
        """The moments that `arrays` gave. Impossible ones raise a ValueError."""
        moments = cls._make(arrays[name].astype(np.float64) for name in cls._fields)
        if [part.shape for part in moments] != [(groups,), *[(groups, columns)] * 3]:
            raise ValueError("its moments don't fit its classes and columns")
        if min(moments.weights.min(initial=0), moments.squares.min(initial=0)) < 0:
            raise ValueError("its moments are negative")
        return moments

    def arrays(self) -> dict[str, Array]:
        """A copy of each field, for storage."""
        return {name: part.copy() for name, part in self._asdict().items()}

    def grown(self, groups: int, columns: int) -> Self:
        """The same moments with more groups and columns. A new column was 0 in every earlier row."""
        if self.means.shape == (groups, columns):
            return self
        return self.placed(np.arange(len(self.totals)), np.arange(self.means.shape[1]), groups, columns)

    def placed(self, group_places: Array, column_places: Array, groups: int, columns: int) -> Self:
        """The same moments within a larger table."""
        larger = self.blank(groups, columns)
        larger.totals[group_places] = self.totals
        larger.weights[:] = larger.totals[:, None]
        for part, source in zip(larger[1:], self[1:], strict=True):
            part[np.ix_(group_places, column_places)] = source
        return larger

    def add(self, matrix: Array, groups: Array, importances: Array) -> None:
        """Add the matrix's rows in place, each to its group. Rows of the group -1 are passed over."""
        _add_rows(self, matrix, self.means.shape[1], groups, importances)

    @classmethod
    def of(cls, values: Array, weights: Array) -> Self:
        """The moments of one column, as one group. The weights are those of a batch's rows, in any type."""
        moments = cls.blank(1, 1)
        # Measuring from one of the values keeps the digits that a large offset would take from the running mean.
        moments.add(values - values[0], np.zeros(len(values), np.intp), weights.astype(np.float32))
        return moments._replace(means=moments.means + values[0])

    def merged(self, other: Self) -> Self:
        """The moments of the rows of both (Chan, Golub and LeVeque, 1979).

        >>> one = Moments(np.ones(1), np.ones((1, 1)), means=np.ones((1, 1)), squares=np.zeros((1, 1)))
        >>> one_and_five = one.merged(one._replace(means=5 * one.means))
        >>> one_and_five.means.item(), one_and_five.variances().item()
        (3.0, 4.0)
        """
        weights = self.weights + other.weights
        gaps = other.means - self.means
        shares = np.divide(other.weights, weights, np.zeros_like(weights), where=weights > 0)
        squares = self.squares + other.squares + gaps**2 * self.weights * shares
        return type(self)(self.totals + other.totals, weights, self.means + gaps * shares, squares)

    def pooled(self) -> Self:
        """All the rows as one group."""
        pooled = self.blank(1, self.means.shape[1])
        for group in range(len(self.totals)):
            pooled = pooled.merged(type(self)(*(part[group : group + 1] for part in self)))
        return pooled

    def variances(self) -> Array:
        """The maximum-likelihood variances, which are 0 where there is no number."""
        variances: Array = np.divide(self.squares, self.weights, np.zeros_like(self.squares), where=self.weights > 0)
        return variances


@kernel
def _add_rows(moments: Moments, matrix: Array, width: int, groups: Array, importances: Array) -> None:
    for row in range(len(groups)):
        if groups[row] < 0:
            continue
        weight = np.float64(importances[row])
        moments.totals[groups[row]] += weight
        for column in range(width):
            number = matrix[row * width + column]
            at = groups[row] * width + column
            if not math.isnan(number):
                before = moments.weights[at]
                gap = number - moments.means[at]
                share = weight / (before + weight)
                moments.weights[at] = before + weight
                moments.means[at] += gap * share
                moments.squares[at] += gap * gap * before * share
