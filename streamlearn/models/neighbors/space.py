"""How far apart two rows are."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamlearn.models.grades import standardized
from streamlearn.moments import Moments
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, absolute, broadcast, load_vector, total, where
from streamlearn.settings.models import NeighborSettings

# Squares of this, summed over any allowed number of columns, fit in a float32.
_FARTHEST = 1e15
# With numbers of up to 3.4e38, no sum of squared differences times this squared overflows a float64.
_LARGEST_SCALE = 1e100


class Space(NamedTuple):
    """The distance between rows whose columns are scaled.

    A missing number is its column's mean. A column that never varies has the scale 0: it can't reorder neighbors.
    """

    means: Array
    scales: Array
    squared: bool  # L2, whose distances are left squared; otherwise L1

    @classmethod
    def fit(cls, moments: Moments, grades: Array, settings: NeighborSettings) -> Self:
        """The space for rows with these moments, standardized as the settings and the grades say."""
        means = moments.means[0].copy()
        variances = moments.variances()[0]
        deviations = np.where(standardized(settings, grades, means, variances), np.sqrt(variances), 1)
        scales = 1 / np.maximum(deviations, 1 / _LARGEST_SCALE)
        return cls(means, np.where(variances > 0, scales, 0.0), settings.distance == "l2")

    def filled(self, rows: Array) -> Array:
        """A copy of the rows with each missing number replaced by its column's mean."""
        return np.where(np.isnan(rows), self.means, rows)

    def sketch(self, rows: Array, out: Array) -> None:
        """Write each row as a column of float32 coordinates, and below them its distance from the origin.

        Centering comes before rounding, so a large offset costs no precision. Clipping only brings rows closer.
        """
        _sketch(self, rows, len(rows), out, out.shape[1])

    @inline
    def distance(self, rows: Array, row: Scalar, queries: Array, query: Scalar) -> Scalar:
        """The distance from one row to one query.

        In float64 from the numbers as given, and always in the same order. The query has no missing number.
        """
        width = len(self.means)
        sums = broadcast(0.0, 8)
        for at in range(0, width - 7, 8):
            numbers = load_vector(rows, row * width + at, 8)
            numbers = where(numbers <= math.inf, numbers, load_vector(self.means, at, 8))
            gaps = absolute(numbers - load_vector(queries, query * width + at, 8)) * load_vector(self.scales, at, 8)
            sums += gaps * gaps if self.squared else gaps
        distance = total(sums)
        for at in range(width & ~7, width):
            number = rows[row * width + at]
            number = self.means[at] if math.isnan(number) else number
            gap = abs(number - queries[query * width + at]) * self.scales[at]
            distance += gap * gap if self.squared else gap
        return distance


@kernel
def _sketch(space: Space, rows: Array, count: int, out: Array, stride: int) -> None:
    width = len(space.means)
    for row in range(count):
        norm = 0.0
        for at in range(width):
            coordinate = (rows[row * width + at] - space.means[at]) * space.scales[at]
            coordinate = 0.0 if math.isnan(coordinate) else min(max(coordinate, -_FARTHEST), _FARTHEST)
            out[at * stride + row] = coordinate
            norm += coordinate * coordinate if space.squared else abs(coordinate)
        out[width * stride + row] = norm
