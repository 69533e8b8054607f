"""The fields of a field-aware model: namespaces or columns, numbered as they are first seen."""

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import ModelError
from streamlearn.native.primitives import Array

MAX_FIELDS = 256


class Fields:
    def __init__(self) -> None:
        self.ids = np.empty(0, np.uint32)

    def number(self, batch: Batch) -> tuple[Array, Array]:
        """For each feature, its field plus one or else 0; and the positions of the features of unknown namespaces."""
        first, end = batch.offsets[0], batch.offsets[-1]
        namespaces = batch.namespaces[first:end]
        ids = np.append(np.uint32(0), self.ids)
        order = ids.argsort()
        nearest = order[ids[order].searchsorted(namespaces, "right") - 1]
        numbers = np.empty(end, np.uint32)
        numbers[first:] = np.where(ids[nearest] == namespaces, nearest, 0)
        # The constant and interactions have the letter 0, and belong to no field.
        return numbers, first + np.flatnonzero((numbers[first:] == 0) & (namespaces & 0xFF != 0))

    def add(self, namespaces: Array) -> None:
        self.ids = np.append(self.ids, np.setdiff1d(namespaces, self.ids))
        if len(self.ids) > MAX_FIELDS:
            raise ModelError(f"--model ffm has a limit of {MAX_FIELDS} fields, and the input has more; use --model fm")
