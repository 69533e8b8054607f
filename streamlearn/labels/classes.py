"""The classes of a model, numbered in the order in which they were given or first seen."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from typing import Self

import mmh3
import numpy as np

from streamlearn.batch import FILE_SHIFT, Batch
from streamlearn.errors import DataError, ModelError, quote
from streamlearn.labels.target import Output, Target
from streamlearn.native.primitives import Array
from streamlearn.settings.lists import MAX_CLASSES, MAX_SOFTMAX_CLASSES
from streamlearn.settings.spelling import class_name

_UNKNOWN = -1
_ROWS_TO_SETTLE_A_PAIR = 1000
_MANY_CLASSES = 50
# Among fewer rows, a real class may well have just one.
_ROWS_OF_TWO_CLASSES = 50
_log = logging.getLogger(__name__)
# The negative and the positive name of each pair.
_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))
TRUTH = {name: truth for pair in _PAIRS for truth, name in enumerate(pair)}


def class_offset(name: str) -> int:
    """What a class adds to each hash. It follows from the name, so models that met classes in any order can merge."""
    return mmh3.hash(name.encode(errors="surrogateescape"), signed=False)


class Classes:
    """The names of classes, in the order of their numbers. Those that are `given` are the only ones allowed.

    >>> classes = Classes(["cat", "dog"])
    >>> classes.absorb(Classes(["emu", "cat"])).tolist(), classes.names
    ([2, 0], ['cat', 'dog', 'emu'])
    """

    way_out = "for numbers, use --loss squared"
    limit = MAX_SOFTMAX_CLASSES
    _keys: Array
    _numbers: Array

    def __init__(self, given: Sequence[str] | None) -> None:
        self.names = list(given or ())
        self._fixed = given is not None
        self._names_by_key: dict[float, str] = {}
        self._forget_keys()

    def number(self, batch: Batch) -> Array:
        """Each row's class: -1 for one that the model lacks, and NaN for no label."""
        places = self._keys.searchsorted(batch.labels)
        numbers: Array = self._numbers[places]
        missed = np.flatnonzero((self._keys[places] != batch.labels) & ~np.isnan(batch.labels))
        if missed.size:
            keys, firsts, inverse = np.unique(batch.labels[missed], return_index=True, return_inverse=True)
            known = self._numbers_by_identity()
            names = (self._name(batch, row) for row in missed[firsts].tolist())
            found = np.array([known.get(self._identity(name), _UNKNOWN) for name in names], np.float64)
            numbers[missed] = found[inverse]
            kept = found != _UNKNOWN
            at = self._keys.searchsorted(keys[kept])
            self._keys = np.insert(self._keys, at, keys[kept])
            self._numbers = np.insert(self._numbers, at, found[kept])
        return numbers

    def grow(self, batch: Batch) -> Array:
        """Add the new classes in the order seen. Returns each row's class, or -1 where it can't be learned from."""
        for row in self.new_rows(batch):
            self.add(batch, row)
        return np.where(batch.learnable(), self.number(batch), _UNKNOWN).astype(np.intp)

    def new_rows(self, batch: Batch) -> Iterator[int]:
        """The first learnable row of each class that is lacking. Labels are named only as far as the caller goes."""
        is_known = self._keys[self._keys.searchsorted(batch.labels)] == batch.labels
        rows = np.flatnonzero(batch.learnable() & ~is_known)
        _, firsts = np.unique(batch.labels[rows], return_index=True)
        for row in np.sort(rows[firsts]).tolist():
            if self.find(self._name(batch, row)) is None:
                yield row

    def find(self, name: str) -> int | None:
        """The number of the class with this name, or None."""
        return self._numbers_by_identity().get(self._identity(name))

    def add(self, batch: Batch, row: int) -> None:
        """Make the row's label a class."""
        name = self._name(batch, row)
        if self._fixed:
            raise DataError(f"{batch.place(row)}: the label {quote(name)} is not one of --classes")
        if name.lower().lstrip("+-") in ("nan", "inf"):
            raise DataError(f"{batch.place(row)}: the label {quote(name)} is neither a class nor a finite number")
        if len(self.names) >= self.limit:
            raise self.too_many(batch, row)
        self.names.append(name)

    def too_many(self, batch: Batch, row: int) -> DataError:
        """The error for a row whose class is one past the limit."""
        problem = f"the label {quote(self._name(batch, row))} exceeds the limit of {self.limit:,} classes"
        return DataError(f"{batch.place(row)}: {problem}; {self.way_out}")

    def absorb(self, other: Self) -> Array:
        """Add the classes that only the other has. Returns the number here of each of its classes."""
        known = self._numbers_by_identity()
        new = [name for name in other.names if self._identity(name) not in known]
        if len(self.names) + len(new) > self.limit:
            raise ModelError(f"the models together exceed the limit of {self.limit:,} classes")
        self.names += new
        known = self._numbers_by_identity()
        return np.array([known[self._identity(name)] for name in other.names], np.intp)

    def to_array(self) -> Array:
        """The names as bytes of JSON, for storage."""
        return np.frombuffer(json.dumps(self.names).encode(), np.uint8)

    @classmethod
    def restored(cls, array: Array) -> "Classes":
        """The classes that `to_array` gave."""
        classes = Classes(None)
        classes.restore(array)
        return classes

    def restore(self, array: Array) -> None:
        """Replace the names with those that `to_array` gave. Impossible ones raise a ValueError."""
        names = json.loads(array.tobytes())
        if not isinstance(names, list) or len({name for name in names if isinstance(name, str)}) < len(names):
            raise ValueError("its classes are not different names")
        self.names[:] = names
        self._forget_keys()

    def _forget_keys(self) -> None:
        """Empty the cache of labels' keys. It is kept in rising order, so a row without a label finds the last, NaN."""
        self._keys, self._numbers = np.array([np.nan]), np.array([np.nan])
        self._by_identity: dict[str, int] = {}
        self._identified = 0

    def _numbers_by_identity(self) -> dict[str, int]:
        """Names are only ever added, so only the new ones are looked at."""
        new = enumerate(self.names[self._identified :], self._identified)
        self._by_identity.update((self._identity(name), number) for number, name in new)
        self._identified = len(self.names)
        return self._by_identity

    def _identity(self, name: str) -> str:
        """What all the spellings of a class share."""
        return name

    def _name(self, batch: Batch, row: int) -> str:
        key = float(batch.labels[row])
        if key in self._names_by_key:
            return self._names_by_key[key]
        name = class_name(batch.label_name(row))
        if len(self._names_by_key) < 2 * self.limit:
            self._names_by_key[key] = name
        return name


class SeenClasses(Classes):
    """The classes of a one-pass classifier, which is binary for as long as they all belong to one pair such as 0/1.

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
        return any(self._numbers_by_identity().keys() <= set(pair) for pair in _PAIRS)

    @property
    def positive(self) -> int | None:
        """The number of a binary model's positive class, once it has been seen."""
        if not self.is_binary:
            return None
        numbers = (self.find(name) for _, name in _PAIRS)
        return next((number for number in numbers if number is not None), None)

    def answers(self, batch: Batch) -> Array:
        """Each held-out row's class, or -1. To a binary model, the labels of every pair mean the same."""
        numbers = self.number(batch)
        if self.is_binary and _UNKNOWN in numbers:
            rows = np.flatnonzero(numbers == _UNKNOWN)
            _, firsts, inverse = np.unique(batch.labels[rows], return_index=True, return_inverse=True)
            own = {TRUTH[name.lower()]: number for number, name in enumerate(self.names)}
            truths = (TRUTH.get(self._name(batch, row).lower(), _UNKNOWN) for row in rows[firsts].tolist())
            numbers[rows] = np.array([own.get(truth, _UNKNOWN) for truth in truths])[inverse]
        return np.where(np.isnan(numbers), _UNKNOWN, numbers).astype(np.intp)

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
