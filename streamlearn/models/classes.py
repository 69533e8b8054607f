"""The classes of a model, numbered in the order in which they were given or first seen."""

import json
import re
from collections.abc import Sequence

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, quote
from streamlearn.native.primitives import Array

MAX_CLASSES = 1000
_UNKNOWN = -1
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def class_name(written: str) -> str:
    """One name for 1, +1 and 1.0."""
    return f"{float(written) + 0:.15g}" if _NUMBER.fullmatch(written) and abs(float(written)) < 1e15 else written


class Classes:
    def __init__(self, given: Sequence[str] | None) -> None:
        self.names = list(given or ())
        self._fixed = given is not None
        self._names_by_key: dict[float, str] = {}

    def number(self, batch: Batch) -> Array:
        """Each row's class: -1 for one that the model lacks, and NaN for no label."""
        keys, rows, inverse = np.unique(batch.labels, return_index=True, return_inverse=True)
        known = {name: number for number, name in enumerate(self.names)}
        numbers = [
            key if np.isnan(key) else known.get(self._name(batch, row), _UNKNOWN)
            for key, row in zip(keys.tolist(), rows.tolist(), strict=True)
        ]
        return np.array(numbers, np.float64)[inverse]

    def add(self, batch: Batch, row: int) -> None:
        """Make the row's label a class."""
        name = self._name(batch, row)
        if self._fixed:
            raise DataError(f"{batch.place(row)}: the label {quote(name)} is not one of --classes")
        if len(self.names) == MAX_CLASSES:
            problem = f"the label {quote(name)} exceeds the limit of {MAX_CLASSES:,} classes"
            raise DataError(f"{batch.place(row)}: {problem}; for numbers, use --loss squared")
        self.names.append(name)

    def to_array(self) -> Array:
        return np.frombuffer(json.dumps(self.names).encode(), np.uint8)

    def restore(self, array: Array) -> None:
        self.names[:] = [str(name) for name in json.loads(array.tobytes())]

    def _name(self, batch: Batch, row: int) -> str:
        key = float(batch.labels[row])
        if key in self._names_by_key:
            return self._names_by_key[key]
        name = class_name(batch.label_name(row))
        if len(self._names_by_key) < 2 * MAX_CLASSES:
            self._names_by_key[key] = name
        return name
