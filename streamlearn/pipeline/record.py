"""The files that a model has learned."""

import functools
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.files.fingerprints import Fingerprint
from streamlearn.models.arrays import Arrays, json_array
from streamlearn.native.primitives import Array

MAX_FILES = 2**20
_MOST_NAMES, _LONGEST_NAME = 1000, 200
_WIDTH = len(Fingerprint._fields)
_MOST_FORGOTTEN = 2**48


class LearnedFile(NamedTuple):
    """A file's content, and what it was called when it was learned."""

    fingerprint: Fingerprint
    name: str | None


class Record:
    """Fingerprints from the oldest to the latest, with the names of the latest. It never changes.

    >>> record = Record().plus([LearnedFile(Fingerprint(7, 0, 0, 100), "monday.csv")])
    >>> record.find("whole", 7).name, record.find("whole", 8)
    ('monday.csv', None)
    """

    def __init__(self, prints: Array | None = None, names: Sequence[str | None] = (), forgotten: int = 0) -> None:
        self._prints = np.zeros((0, _WIDTH), np.uint64) if prints is None else prints
        self._names = list(names)
        self.forgotten = forgotten

    def __len__(self) -> int:
        return len(self._prints)

    def find(self, field: str, value: int) -> LearnedFile | None:
        """The latest file with this value in a field of its fingerprint."""
        place = self._places[field].get(value) if value else None
        return None if place is None else self._file(place)

    def find_named(self, name: str) -> LearnedFile | None:
        """The latest file that had this name."""
        place = self._named_places.get(_shortened(name))
        return None if place is None else self._file(place)

    def plus(self, files: Iterable[LearnedFile], in_use: Collection[int] = ()) -> Self:
        """With those of these files that are new. Past the limit the oldest go, but for those whose hash is in use."""
        new = {each.fingerprint.whole: each for each in files if not self.find("whole", each.fingerprint.whole)}
        added = np.array([each.fingerprint for each in new.values()], np.uint64).reshape(-1, _WIDTH)
        prints = np.concatenate([self._prints, added])
        names = [*self._names, *(each.name and _shortened(each.name) for each in new.values())]
        excess = max(len(prints) - MAX_FILES, 0)
        if excess:
            is_in_use = np.isin(prints[:, 0], np.array([*in_use, *new], np.uint64))
            kept = np.sort(is_in_use.argsort(kind="stable")[excess:])
            first_named = len(prints) - len(names)
            prints = prints[kept]
            names = [names[place - first_named] for place in kept[kept >= first_named]]
        return type(self)(prints, names[-_MOST_NAMES:], self.forgotten + excess)

    def first(self, count: int) -> Self:
        """The record as it was with so many files."""
        names = self._names[: max(len(self._names) - (len(self) - count), 0)]
        return type(self)(self._prints[:count], names, self.forgotten)

    @classmethod
    def merged(cls, records: Sequence[Self]) -> Self:
        """The files of several models."""
        first, *others = records
        merged = first.plus(record._file(place) for record in others for place in range(len(record)))
        merged.forgotten += sum(record.forgotten for record in others)
        return merged

    def facts(self) -> dict[str, Any]:
        """Its part of `model info --json`."""
        named = map(self._file, range(len(self) - len(self._names), len(self)))
        files = [
            {"name": name, "bytes": each.size or None, "fingerprint": f"{each.whole:016x}"} for each, name in named
        ]
        return {"files_learned": len(self) + self.forgotten, "files": files}

    def arrays(self) -> dict[str, Array]:
        """For storage. A blank record has none."""
        if not len(self):
            return {}
        return {"prints": self._prints, "names": json_array(self._names), "forgotten": np.array([self.forgotten])}

    @classmethod
    def restored(cls, arrays: Arrays) -> Self:
        """The record that `arrays` gave. Impossible ones raise a ValueError."""
        if not arrays:
            return cls()
        prints = arrays["prints"]
        names = json.loads(arrays["names"].tobytes())
        are_names = isinstance(names, list) and all(isinstance(name, str | None) for name in names)
        if prints.dtype != np.uint64 or prints.shape[1:] != (_WIDTH,) or not are_names or len(names) > len(prints):
            raise ValueError("its record of files is not a list of fingerprints and names")
        forgotten = int(arrays["forgotten"].item())
        if not 0 <= forgotten <= _MOST_FORGOTTEN:
            raise ValueError("its count of forgotten files is impossible")
        return cls(prints.copy(), names, forgotten)

    def _file(self, place: int) -> LearnedFile:
        among_names = place - (len(self) - len(self._names))
        name = self._names[among_names] if among_names >= 0 else None
        return LearnedFile(Fingerprint(*self._prints[place].tolist()), name)

    @functools.cached_property
    def _places(self) -> dict[str, dict[int, int]]:
        columns = zip(Fingerprint._fields, self._prints.T, strict=True)
        return {field: dict(zip(column.tolist(), range(len(self)), strict=True)) for field, column in columns}

    @functools.cached_property
    def _named_places(self) -> dict[str | None, int]:
        return {name: place for place, name in enumerate(self._names, len(self) - len(self._names))}


def _shortened(name: str) -> str:
    """A URL's query may hold a token, which has no place in a model."""
    name = name.partition("?")[0] if "://" in name else name
    return name if len(name) <= _LONGEST_NAME else "..." + name[3 - _LONGEST_NAME :]
