"""The fields of a field-aware model: namespaces or columns, numbered as they are first seen."""

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import ModelError
from streamlearn.features.groups import LETTER_BITS, PAIRED
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array

MAX_FIELDS = 256
_GUESSES = 2**12


class Fields:
    """The ids of the fields, in order. A feature is in the field that its namespace's `name_bits` give."""

    def __init__(self, name_bits: int = 0xFFFFFFFF) -> None:
        self.ids = np.empty(0, np.uint32)
        self._name_bits = name_bits

    def number(self, batch: Batch) -> tuple[Array, Array]:
        """For each feature, its field plus one or else 0; and the positions of the features of unknown namespaces."""
        first, end = batch.offsets[0], batch.offsets[-1]
        numbers = np.empty(end, np.uint32)
        unknown = np.empty(end - first, np.int64)
        count = _number(
            batch.namespaces, self._name_bits, first, self.ids, np.zeros(_GUESSES, np.int64), numbers, unknown
        )
        return numbers, unknown[:count]

    def add(self, namespaces: Array) -> None:
        self.ids = np.append(self.ids, np.setdiff1d(namespaces, self.ids))
        if len(self.ids) > MAX_FIELDS:
            raise ModelError(f"--model ffm has a limit of {MAX_FIELDS} fields, and the input has more; use --model fm")


@kernel
def _number(
    namespaces: Array, name_bits: int, first: int, ids: Array, guesses: Array, numbers: Array, unknown: Array
) -> int:
    """`guesses` holds, by some bits of a namespace, the field last found for it. Returns the count of `unknown`."""
    count = 0
    for at in range(first, len(numbers)):
        numbers[at], namespace = 0, namespaces[at] & name_bits
        # The constant and interactions have the letter 0, and belong to no field.
        if namespace & LETTER_BITS and namespace & PAIRED:
            slot = (namespace >> 9 ^ namespace >> 21) & _GUESSES - 1
            field = guesses[slot]
            if field >= len(ids) or ids[field] != namespace:
                field = 0
                while field < len(ids) and ids[field] != namespace:
                    field += 1
                guesses[slot] = field
            numbers[at], unknown[count] = (field + 1) * (field < len(ids)), at
            count += field == len(ids)
    return count
