"""The classes of a one-pass classifier, which finds out from the labels whether it is binary."""

import logging
import re
from typing import Self

import numpy as np

from streamlearn.batch import FILE_SHIFT, Batch
from streamlearn.errors import DataError, quote
from streamlearn.labels.classes import PAIRS, TRUTH, UNKNOWN, Classes
from streamlearn.labels.target import Output, Target
from streamlearn.native.primitives import Array
from streamlearn.settings.lists import MAX_CLASSES

_ROWS_TO_SETTLE_A_PAIR = 1000
_MANY_CLASSES = 50
# Among fewer rows, a real class may well have just one.
_ROWS_OF_TWO_CLASSES = 50
_log = logging.getLogger(__name__)


class SeenClasses(Classes):
    """They are binary for as long as they all belong to one pair such as 0/1.

    With `by_positive`, the reader has matched the labels with --positive, and the classes are 0 and 1.
    """

    limit = MAX_CLASSES

    def __init__(self, *, by_positive: bool, way_out: str = "for numbers, use 'train --loss squared'") -> None:
        super().__init__(None)
        self.by_positive = by_positive
        self.way_out = way_out
        # The classes that this run has met in only one row, with that row's place.
        self.lone_places: dict[str, str] = {}
        self._rows_seen = 0
        self._latest_file: str | None = None

    def grow(self, batch: Batch) -> Array:
        known = len(self.names)
        numbers = super().grow(batch)
        self._rows_seen += batch.rows
        if self.lone_places:
            counts = np.bincount(numbers + 1, minlength=len(self.names) + 1)[1:]
            counts[:known] += 1
            self.lone_places = {
                name: at for name, at in self.lone_places.items() if counts[self.names.index(name)] == 1
            }
        return numbers

    def add(self, batch: Batch, row: int) -> None:
        """Make the row's label a class, but refuse a second spelling of yes or no.

        -1, 0 and 1 are three classes if they begin together.
        """
        name = self._name(batch, row)
        file = batch.origin.place(int(batch.lines[row]) >> FILE_SHIFT << FILE_SHIFT)
        begins_together = file == self._latest_file and self._rows_seen + row < _ROWS_TO_SETTLE_A_PAIR
        is_sentiment = begins_together and {name, *self.names} == {"-1", "0", "1"}
        if self._is_full_pair and name.lower() in TRUTH and not is_sentiment:
            raise DataError(f"{batch.place(row)}: {self._respelled(name)}")
        super().add(batch, row)
        self.lone_places[name] = batch.place(row)
        self._latest_file = file

    def absorb(self, other: Self) -> Array:
        new = [name for name in other.names if self.find(name) is None]
        if new and self._is_full_pair and other.is_binary:
            raise DataError(self._respelled(new[0]))
        self.lone_places = {name: at for name, at in self.lone_places.items() if other.find(name) is None}
        self.lone_places |= {name: at for name, at in other.lone_places.items() if name in new}
        return super().absorb(other)

    def check(self, rows: int, positive: str | None, input_name: str) -> None:
        """Refuse the labels of a model of so many rows if they can't be what was meant, and warn if they may not be."""
        if positive is not None and self.positive is None:
            raise DataError(f"no label in {input_name} is {quote(positive)}, which --positive names")
        repeated_classes = len(self.names) - len(self.lone_places)
        if self.lone_places and repeated_classes == 2 and rows >= _ROWS_OF_TWO_CLASSES:
            name, place = next(iter(self.lone_places.items()))
            raise DataError(
                f"{place}: only one row has the label {quote(name)}, which would make a model of two classes one of "
                "more; remove it if it is a total or a stray, or give --positive"
            )
        negatives = [name for name in self.names if TRUTH.get(name.lower()) == 0]
        if len(self.names) == 1:
            _log.warning(f"every label in {input_name} is the same")
        elif len(negatives) > 1:
            both = " and ".join(map(quote, negatives[:2]))
            _log.warning(f"the labels {both} are taken as different classes; if both mean no, train with --positive")
        elif len(self.names) > _MANY_CLASSES and all(re.fullmatch(r"[-+.e\d]+", name) for name in self.names):
            _log.warning(f"the labels are {len(self.names):,} different numbers, each taken as a class; {self.way_out}")

    @property
    def _is_full_pair(self) -> bool:
        return len(self.names) == 2 and self.is_binary

    def _respelled(self, name: str) -> str:
        pair = " and ".join(map(quote, self.names))
        return (
            f"the label {quote(name)} would be a third class beside {pair}. If it means one of them, spell them alike "
            "or train with --positive; if not, name the three otherwise"
        )

    @property
    def target(self) -> Target:
        """How the labels have to be read."""
        return Target.BINARY if self.by_positive else Target.CLASS

    @property
    def output(self) -> Output:
        """What a model of these classes predicts."""
        return Output.PROBABILITY if self.is_binary else Output.CLASSES

    @property
    def is_binary(self) -> bool:
        """Whether the model's output is `Output.PROBABILITY` rather than `Output.CLASSES`."""
        return any(self._numbers_by_identity().keys() <= set(pair) for pair in PAIRS)

    @property
    def positive(self) -> int | None:
        """The number of a binary model's positive class, once it has been seen."""
        if not self.is_binary:
            return None
        numbers = (self.find(name) for _, name in PAIRS)
        return next((number for number in numbers if number is not None), None)

    def answers(self, batch: Batch) -> Array:
        """Each held-out row's class, or -1. To a binary model, the labels of every pair mean the same."""
        numbers = self.number(batch)
        if self.is_binary and UNKNOWN in numbers:
            rows = np.flatnonzero(numbers == UNKNOWN)
            _, firsts, inverse = np.unique(batch.labels[rows], return_index=True, return_inverse=True)
            own = {TRUTH[name.lower()]: number for number, name in enumerate(self.names)}
            truths = (TRUTH.get(self._name(batch, row).lower(), UNKNOWN) for row in rows[firsts].tolist())
            numbers[rows] = np.array([own.get(truth, UNKNOWN) for truth in truths])[inverse]
        return np.where(np.isnan(numbers), UNKNOWN, numbers).astype(np.intp)

    def predictions(self, probabilities: Array, batch: Batch) -> Array:
        """Rows x classes of probabilities in the shape of the model's output, with NaN for the skipped rows."""
        if self.is_binary:
            positive = self.positive
            probabilities = np.zeros(batch.rows) if positive is None else probabilities[:, positive].copy()
        probabilities[np.isnan(batch.initials)] = np.nan
        return probabilities

    def _identity(self, name: str) -> str:
        return name.lower() if name.lower() in TRUTH else name

    def _name(self, batch: Batch, row: int) -> str:
        return str(int(batch.labels[row] > 0)) if self.by_positive else super()._name(batch, row)
