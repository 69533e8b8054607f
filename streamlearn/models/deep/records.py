"""What the earlier stages hand to the network for each row, all of it from before the row was learned."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.native.primitives import Array

# A column's summaries: its summed weights, its share of the pairs, and its value's commonness and label rate.
WEIGHT, SHARE, COMMONNESS, RATE = range(4)
SUMMARIES = 4
# Softmax's later classes share the last slot, and so get one correction.
CLASS_SLOTS = 32
# Those of an outcome. The scores follow them.
LABEL, IMPORTANCE, SCORES = range(3)


class Shape(NamedTuple):
    """A record is each column's summaries, a figure for each slot's score, each column's number, and its signature."""

    columns: int
    slots: int  # one for each score
    scores: int  # where that part of a record starts
    numbers: int
    signatures: int
    width: int

    @classmethod
    def of(cls, columns: int, slots: int) -> Self:
        """The shape for so many columns and scores."""
        scores = SUMMARIES * columns
        numbers = scores + slots
        return cls(columns, slots, scores, numbers, numbers + columns, numbers + 2 * columns)


class Records(NamedTuple):
    """A record and an outcome for each of some rows. A row that teaches nothing has no importance."""

    figures: Array
    outcomes: Array

    @classmethod
    def allocate(cls, shape: Shape, rows: int) -> Self:
        """Rows of zeros."""
        return cls(np.zeros((rows, shape.width), np.float32), np.zeros((rows, SCORES + shape.slots)))

    def rows(self, which: slice | Array) -> Self:
        """Some of them."""
        return type(self)(self.figures[which], self.outcomes[which])
