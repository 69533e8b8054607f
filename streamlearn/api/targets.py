"""Labels and weights that come beside the rows, as `y` and `sample_weight`."""

from typing import NamedTuple

import mmh3
import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.models.classes import TRUTH, class_name
from streamlearn.models.decision import same_class
from streamlearn.native.primitives import Array
from streamlearn.readers.labels import Labels, explain_label
from streamlearn.readers.numbers import FLOAT32_MAX


def name_of(label: object) -> str:
    """A label's class, as a model names it."""
    return class_name(str(label).strip())


def positives(labels: Array, positive: str | None) -> Array:
    """1 for each positive label, and 0 for the rest."""
    distinct, places = np.unique(labels, return_inverse=True)
    names = list(map(name_of, distinct))
    if positive is not None:
        return np.array([same_class(name, positive) for name in names], np.int64)[places]
    for name in names:
        if name.lower() not in TRUTH:
            raise DataError(f"y: {explain_label(name, Labels.BINARY)}")
    return np.array([TRUTH[name.lower()] for name in names], np.int64)[places]


class Targets(NamedTuple):
    """Either may be None, which leaves it to the rows."""

    labels: Array | None = None
    weights: Array | None = None

    def encoded(self, wanted: Labels, positive: str | None) -> tuple["Targets", dict[float, str]]:
        """With the labels as `Batch.labels` holds them, and the name of each class's key."""
        if self.labels is None:
            return self, {}
        if wanted is Labels.BINARY:
            return self._replace(labels=positives(self.labels, positive)), {}
        if wanted is Labels.NUMBER:
            if (beyond := np.flatnonzero(~(abs(self.labels.astype(np.float64)) <= FLOAT32_MAX))).size:
                raise DataError(f"y, row {beyond[0] + 1}: {self.labels[beyond[0]]} is not a finite 32-bit number")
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
