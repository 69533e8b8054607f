"""Rows that a caller holds in memory, with the labels and weights that come beside them."""

from abc import abstractmethod
from typing import NamedTuple

import mmh3
import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.features.layout import Layout
from streamlearn.labels.classes import TRUTH
from streamlearn.labels.decisions import same_class
from streamlearn.labels.target import Target, explain_label
from streamlearn.native.primitives import Array
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.readers.piece import Request, Tasks
from streamlearn.readers.rows import Rows
from streamlearn.readers.stream import Part, Stream
from streamlearn.settings.input import Reading
from streamlearn.settings.spelling import class_name

_CELLS_WORTH_A_THREAD = 2**18


def name_of(label: object) -> str:
    """A label's class, as a model names it.

    >>> name_of(" spam "), name_of(1.0)
    ('spam', '1')
    """
    return class_name(str(label).strip())


def positives(labels: Array, positive: str | None) -> Array:
    """1 for each positive label, and 0 for the rest.

    >>> positives(np.array(["ham", "spam", "ham"]), "spam").tolist()
    [0, 1, 0]
    """
    distinct, places = np.unique(labels, return_inverse=True)
    names = list(map(name_of, distinct))
    if positive is not None:
        return np.array([same_class(name, positive) for name in names], np.int64)[places]
    for name in names:
        if name.lower() not in TRUTH:
            raise DataError(f"y: {explain_label(name, Target.BINARY)}")
    return np.array([TRUTH[name.lower()] for name in names], np.int64)[places]


class Targets(NamedTuple):
    """The labels and weights that are given beside the rows. Either may be None, which leaves it to the rows."""

    labels: Array | None = None
    weights: Array | None = None

    def encoded(self, wanted: Target, positive: str | None) -> tuple["Targets", dict[float, str]]:
        """These targets with the labels as `Batch.labels` holds them, and the name of each class's key."""
        if self.labels is None:
            return self, {}
        if wanted is Target.BINARY:
            return self._replace(labels=positives(self.labels, positive)), {}
        if wanted in (Target.NUMBER, Target.AMOUNT):
            numbers = self.labels.astype(np.float64)
            fits = (abs(numbers) <= FLOAT32_MAX) & ((numbers >= 0) | (wanted is Target.NUMBER))
            if not fits.all():
                row = np.flatnonzero(~fits)[0]
                raise DataError(f"y, row {row + 1}: {self.labels[row]} is not {wanted.value} within 32 bits")
            return self, {}
        distinct, places = np.unique(self.labels, return_inverse=True)
        names = list(map(name_of, distinct))
        # A model remembers keys between calls, so each follows from its name. No file's label has one this low.
        keys = [-(1 + (mmh3.hash128(name) >> 76)) * 2.0**128 for name in names]
        return self._replace(labels=np.array(keys)[places]), dict(zip(keys, names, strict=True))

    def fill(self, batch: Batch, start: int) -> None:
        """Give encoded targets to a batch that begins at this row. A skipped row stays skipped."""
        for column, given in ((batch.labels, self.labels), (batch.importances, self.weights)):
            if given is not None:
                np.copyto(column, given[start : start + batch.rows], "unsafe", ~np.isnan(batch.initials))


class HeldRows(Rows):
    """Rows in memory, which are read in blocks as a file's are."""

    name = "X"

    def __init__(self, targets: Targets, cells: int) -> None:
        self.targets = targets
        self._cells = cells

    @abstractmethod
    def tasks(self, request: Request) -> Tasks:
        """Cut the rows into blocks, and leave each block's parsing to a task."""

    def batches(self, layout: Layout, target: Target, reading: Reading, *, named: bool = False) -> Stream:
        request = Request(layout, target, reading, named)
        parts = [Part([self.name], 0, self.tasks(request))]
        return Stream(self.name, parts, request, is_small=self._cells < _CELLS_WORTH_A_THREAD)
