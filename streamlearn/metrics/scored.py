"""What is judged: the kind of task, and rows with their labels and predictions."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamlearn.losses.protocol import Loss
from streamlearn.native.primitives import Array

CHUNK_ROWS = 2**17
# The label of the negative half of a row that was split by its rate. It equals 0, and its sign says that it is no row.
SECOND_HALF = -0.0
# How many rows show what kind of predictions a file holds.
FIRST_ROWS = 10_000
# As in scikit-learn, so that one confident miss costs 36 and not infinity.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


class Problem(enum.Enum):
    """What is predicted. The values are words for messages."""

    BINARY = "two classes"
    MULTICLASS = "many classes"
    REGRESSION = "numbers"


@dataclass(frozen=True)
class Task:
    """What one model's predictions are, which decides the figures that they get."""

    problem: Problem
    # Why the predictions are not probabilities, if they aren't.
    no_probabilities: str | None = None
    threshold: float | None = None
    has_costs: bool = False
    # With two classes: the costs, actual by predicted, with the negative class first.
    costs: tuple[tuple[float, ...], ...] | None = None
    rejects: bool = False
    # Whether to keep what only the report's charts need.
    charts: bool = False
    # A loss whose figure the problem's usual ones don't include.
    loss: Loss | None = None


class Scored(NamedTuple):
    """Rows with their labels and predictions, as float64 columns. Of two classes, the positive one is 1."""

    labels: Array
    weights: Array
    values: Array  # the positive class's probability or score, the actual class's probability, or the number
    choices: Array  # the predicted class, which is negative for none
    costs: Array  # that of the choice


def log_losses(rows: Scored, problem: Problem) -> Array:
    """Each row's negative log of the probability that its actual class was given."""
    actual = abs(1 - rows.labels - rows.values) if problem is Problem.BINARY else rows.values
    losses: Array = -np.log(np.clip(actual, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    return losses


def own_losses(rows: Scored, task: Task) -> Array:
    """Each row's loss by the task's own, or else its squared error or its log loss."""
    if task.loss:
        floor = np.finfo(np.float64).tiny if task.loss.needs_positive else -np.inf
        with np.errstate(over="ignore"):
            return task.loss.losses(np.maximum(rows.values, floor), rows.labels)
    return (rows.values - rows.labels) ** 2 if task.problem is Problem.REGRESSION else log_losses(rows, task.problem)


def weighted_sum(weights: Array, values: Array) -> float:
    """The sum of the products, which unlike a dot product rounds the same with any number of threads.

    >>> weighted_sum(np.array([1, 2]), np.array([10, 100]))
    210.0
    """
    return float((weights * values).sum())


class Chunks:
    """Regroups rows in chunks of one size, so that sums don't depend on where batches end."""

    def __init__(self) -> None:
        self._buffer = np.empty((0, 0))
        self._filled = 0

    def add(self, columns: Sequence[Array]) -> Iterator[Array]:
        """Each chunk that fills up, as columns x rows."""
        rows = len(columns[0])
        done = 0
        while done < rows:
            count = min(rows - done, CHUNK_ROWS - self._filled)
            if not self._filled:
                self._buffer = np.empty((len(columns), CHUNK_ROWS))
            for held, column in zip(self._buffer, columns, strict=True):
                held[self._filled : self._filled + count] = column[done : done + count]
            done += count
            self._filled = (self._filled + count) % CHUNK_ROWS
            if not self._filled:
                yield self._buffer

    def drain(self) -> list[Array]:
        """The chunk that is partly filled, if there is one."""
        rest = [self._buffer[:, : self._filled]] if self._filled else []
        self._buffer = np.empty((0, 0))
        self._filled = 0
        return rest
