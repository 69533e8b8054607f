"""A uniform sample of a stream's rows, in bounded memory."""

import numpy as np

from streamlearn.batch import Batch, Origin, concatenate, take
from streamlearn.native.primitives import Array

# What a row costs besides its features and numbers, in cells. This limits a sample of short rows.
_ROW_CELLS = 16
# Rows are gathered up to this multiple of the room, so that few have to be copied more than once.
_OVERFILL = 1.25
# Late in a long input, each batch gives only a row or two.
_MOST_BATCHES = 1000


class RowSample:
    """Gives each row a random ticket, and keeps those with the lowest tickets that fit in so many cells.

    The sample depends on the order of the rows, but not on where batches end.
    """

    def __init__(self, cells: int, seed: int, origin: Origin) -> None:
        """`origin` is that of the sample, whose rows outlive their blocks."""
        self._room = cells
        self._origin = origin
        # Unlike NumPy's newer generators, this one promises the same numbers in every release.
        self._random = np.random.RandomState(seed)
        self._batches: list[Batch] = []
        self._tickets: list[Array] = []
        self._held_cells = 0
        self._cutoff = np.inf
        self.rows_seen = 0

    def add(self, batch: Batch, rows: Array) -> None:
        """Offer these of a batch's rows."""
        self.rows_seen += len(rows)
        tickets = self._random.random_sample(len(rows))
        is_drawn = tickets < self._cutoff
        if is_drawn.any():
            untagged = batch._replace(tag_offsets=np.zeros_like(batch.tag_offsets), origin=self._origin)
            self._hold(take(untagged, rows[is_drawn]), tickets[is_drawn])
        if self._held_cells > _OVERFILL * self._room or len(self._batches) > _MOST_BATCHES:
            self._trim()

    def parts(self) -> list[Batch]:
        """The sampled rows, in their order."""
        self._trim()
        return self._batches

    def _hold(self, batch: Batch, tickets: Array) -> None:
        self._batches.append(batch)
        self._tickets.append(tickets)
        self._held_cells += int(_cells(batch).sum())

    def _trim(self) -> None:
        if self._held_cells <= self._room and len(self._batches) <= _MOST_BATCHES:
            return
        batch = concatenate(self._batches, self._origin)
        tickets = np.concatenate(self._tickets)
        self._batches = []
        self._tickets = []
        self._held_cells = 0
        order = tickets.argsort(kind="stable")
        # Even the longest row is kept, if it is the only one.
        count = max(int(_cells(batch)[order].cumsum().searchsorted(self._room, "right")), 1)
        if count < len(order):
            self._cutoff = tickets[order[count]]
        kept = np.sort(order[:count])
        self._hold(take(batch, kept), tickets[kept])


def _cells(batch: Batch) -> Array:
    cells: Array = np.diff(batch.offsets) + batch.numbers.shape[1] + _ROW_CELLS
    return cells
