"""How the loss and the predictions go from the first rows of an input to the last, in bounded memory."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.native.primitives import Array

_MOST_POINTS, _FIRST_STRIDE = 512, 16


class Stretches(NamedTuple):
    """Runs of rows. All but `ends` are weighted means."""

    ends: Array  # the number of rows up to the end of each
    losses: Array
    labels: Array
    predictions: Array


class Timeline:
    """Running sums at every so many rows. The stride doubles whenever there are too many.

    >>> timeline = Timeline()
    >>> timeline.add(np.ones(64), np.repeat([1.0, 3.0], 32), np.ones(64), np.ones(64))
    >>> timeline.stretches(2).losses.tolist()
    [1.0, 3.0]
    """

    def __init__(self) -> None:
        # A point is the rows, the weight, and the three weighted sums. The last one is at the latest row.
        self._points = np.zeros((1, 5))
        self._stride = _FIRST_STRIDE

    def add(self, weights: Array, losses: Array, labels: Array, predictions: Array) -> None:
        """Count the next rows."""
        terms = np.column_stack(
            [np.ones(len(weights)), weights, weights * losses, weights * labels, weights * predictions]
        )
        self._extend(terms.cumsum(axis=0))

    def merge(self, other: Self) -> None:
        """Take in the rows that come next."""
        self._extend(other._points[1:])

    def stretches(self, most: int) -> Stretches:
        """At most so many, of about equal length."""
        rows = self._points[:, 0]
        chosen = self._points[np.unique(rows.searchsorted(np.linspace(0, rows[-1], most + 1)))]
        _, weights, *sums = np.diff(chosen, axis=0).T
        return Stretches(chosen[1:, 0], *(each / weights for each in sums))

    def _extend(self, running: Array) -> None:
        points = np.concatenate([self._points, self._points[-1] + running])
        while points[-1, 0] > self._stride * _MOST_POINTS:
            self._stride *= 2
        is_kept = np.diff(points[:, 0] // self._stride, prepend=-1) > 0
        is_kept[-1] = True
        self._points = points[is_kept]
