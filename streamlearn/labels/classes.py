"""The classes of a model, numbered in the order in which they were given or first seen."""

import json
from collections.abc import Iterator, Sequence
from typing import Self

import mmh3
import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, ModelError, quote
from streamlearn.native.primitives import Array
from streamlearn.settings.lists import MAX_SOFTMAX_CLASSES
from streamlearn.settings.spelling import class_name

UNKNOWN = -1
# The negative and the positive name of each pair.
PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))
TRUTH = {name: truth for pair in PAIRS for truth, name in enumerate(pair)}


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
            found = np.array([known.get(self._identity(name), UNKNOWN) for name in names], np.float64)
            numbers[missed] = found[inverse]
            kept = found != UNKNOWN
            at = self._keys.searchsorted(keys[kept])
            self._keys = np.insert(self._keys, at, keys[kept])
            self._numbers = np.insert(self._numbers, at, found[kept])
        return numbers

    def grow(self, batch: Batch) -> Array:
        """Add the new classes in the order seen. Returns each row's class, or -1 where it can't be learned from."""
        for row in self.new_rows(batch):
            self.add(batch, row)
        return np.where(batch.learnable(), self.number(batch), UNKNOWN).astype(np.intp)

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
