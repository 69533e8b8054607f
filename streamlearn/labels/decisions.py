"""From a classifier's probabilities to the class that is acted on."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streamlearn.errors import DataError, SettingsError, quote, quote_some
from streamlearn.labels.classes import TRUTH
from streamlearn.native.primitives import Array
from streamlearn.settings.spelling import class_name

TWO_CLASSES = ("0", "1")
# The choice that stands for no class, and how it is written.
ABSTAIN, ABSTAIN_NAME = -1, "?"
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def class_order(name: str) -> tuple[float, str, str]:
    """A sorting key: numbers by value, and then words.

    >>> sorted(["b", "10", "A", "9"], key=class_order)
    ['9', '10', 'A', 'b']
    """
    return float(name) if _NUMBER.fullmatch(name) else np.inf, name.lower(), name


def same_class(first: str, second: str) -> bool:
    """Whether two names mean one class, as --positive matches labels. 1, true and yes are one.

    >>> same_class("Spam", "spam"), same_class("1", "yes"), same_class("1", "2")
    (True, True, False)
    """
    first, second = (class_name(name.strip()).lower() for name in (first, second))
    return first == second or TRUTH.get(first) == TRUTH.get(second) == 1


def positive_class(names: Sequence[str], given: str | None) -> int | None:
    """The place of the class that --positive names, or else of the later of two, such as 1, yes or spam.

    >>> positive_class(["spam", "ham"], None), positive_class(["spam", "ham"], "ham")
    (0, 1)
    """
    if given is None:
        return names.index(max(names, key=class_order)) if len(names) == 2 else None
    found = [name for name in names if name == given] or [name for name in names if same_class(name, given)]
    if not found:
        raise SettingsError(f"--positive {quote(given)} is not one of the classes, which are {quote_some(names)}")
    return names.index(found[0])


class Costs(NamedTuple):
    """The cost of each predicted class, in columns, for each actual class, in rows."""

    path: str
    actual: Sequence[str]
    predicted: Sequence[str]
    matrix: Array

    def between(self, actual: Sequence[str], predicted: Sequence[str]) -> Array:
        """The matrix for these classes, in their order."""
        rows = self._places(actual, self.actual, "row")
        columns = self._places(predicted, self.predicted, "column")
        matrix: Array = self.matrix[np.ix_(rows, columns)]
        return matrix

    def as_two_classes(self, positive: str) -> Self:
        """The same costs, with the positive class named 1 and the other 0."""
        known = positive if any(same_class(name, positive) for name in self.actual) else "1"
        actual = [TWO_CLASSES[same_class(name, known)] for name in self.actual]
        predicted = [TWO_CLASSES[same_class(name, known)] for name in self.predicted]
        if not sorted(actual) == sorted(predicted) == list(TWO_CLASSES):
            wanted = f"two rows and two columns, one of each for the positive class {quote(positive)}"
            raise DataError(f"{self.path} must have {wanted}")
        return self._replace(actual=actual, predicted=predicted)

    def _places(self, wanted: Sequence[str], names: Sequence[str], part: str) -> Array:
        places = {name: place for place, name in enumerate(names)}
        missing = [name for name in wanted if name not in places]
        if missing:
            raise DataError(f"{self.path} has no {part} for the class {quote(missing[0])}")
        return np.array([places[name] for name in wanted], np.int64)


class Decision(NamedTuple):
    """The rule that picks a class: a threshold if there is one, else the least expected cost, else the likeliest.

    >>> Decision(positive=1, threshold=0.2).choose(np.array([0.1, 0.3])).tolist()
    [0, 1]
    """

    positive: int | None = None
    threshold: float | None = None
    costs: Array | None = None  # actual x predicted, in the order of the probabilities
    reject: float | None = None

    def choose(self, predictions: Array) -> Array:
        """Each row's class, or ABSTAIN. A row has a value for each class, or just that of the positive one."""
        if predictions.ndim == 1:
            if self.threshold is not None and self.reject is None:
                return (predictions >= self.threshold).astype(np.int64)
            predictions = by_class(predictions)
        choices: Array
        if self.threshold is not None:
            assert self.positive is not None
            others = np.where(np.arange(predictions.shape[1]) == self.positive, -1, predictions)
            choices = np.where(predictions[:, self.positive] >= self.threshold, self.positive, others.argmax(axis=1))
        elif self.costs is not None:
            # A matrix product rounds a row differently in batches of other sizes, which would move ties.
            choices = np.einsum("ra,ap->rp", predictions, self.costs).argmin(axis=1)
        else:
            choices = predictions.argmax(axis=1)
        if self.reject is None:
            return choices
        return np.where(predictions.max(axis=1) < self.reject, ABSTAIN, choices)


def by_class(probabilities: Array) -> Array:
    """A column for each class, also where only the positive one's was given.

    >>> by_class(np.array([0.25])).tolist()
    [[0.75, 0.25]]
    """
    return probabilities if probabilities.ndim == 2 else np.column_stack([1 - probabilities, probabilities])


def likeliest(probabilities: Array, count: int) -> tuple[Array, Array]:
    """Each row's `count` likeliest classes and their probabilities, the likeliest first. A tie goes to the earlier.

    >>> [each.tolist() for each in likeliest(np.array([[0.25, 0.5, 0.25]]), 2)]
    [[[1, 0]], [[0.5, 0.25]]]
    """
    # A skipped row is all NaN.
    keys = np.nan_to_num(-probabilities)
    last = np.partition(keys, count - 1, axis=1)[:, count - 1, None]
    is_tied = keys == last
    room = count - (keys < last).sum(axis=1, keepdims=True)
    is_kept = (keys < last) | (is_tied & (is_tied.cumsum(axis=1) <= room))
    places = is_kept.nonzero()[1].reshape(-1, count)
    order = np.take_along_axis(keys, places, axis=1).argsort(axis=1, kind="stable")
    places = np.take_along_axis(places, order, axis=1)
    return places, np.take_along_axis(probabilities, places, axis=1)
