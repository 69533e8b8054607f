"""Chosen rows of a large table, which are copied out only a chunk at a time. Saving a model so takes no second copy."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, load_vector, minimum, prefetch, store

# A chunk stays in the processor's cache.
_CHUNK_FLOATS = 2**18
_QUAD, _LINE_FLOATS, _AHEAD_FLOATS = 4, 16, 256


class Gathered:
    """Stands for `table[indices, :width]`, for as long as the table is left alone.

    >>> Gathered(np.eye(3, dtype=np.float32), np.array([2], np.uint32), 3).whole().tolist()
    [[0.0, 0.0, 1.0]]
    """

    dtype = np.dtype(np.float32)
    itemsize = dtype.itemsize

    def __init__(self, table: Array, indices: Array, width: int) -> None:
        self._table = table
        self._indices = indices
        self.shape = len(indices), width
        self.nbytes = len(indices) * width * self.itemsize

    def whole(self) -> Array:
        """A copy."""
        return self._copied(self._indices, np.empty(self.shape, np.float32))

    def chunks(self) -> Iterator[Array]:
        """Runs of its rows. Each is overwritten by the next."""
        rows, width = self.shape
        step = max(_CHUNK_FLOATS // max(width, 1), 1)
        room = np.empty((min(step, rows), width), np.float32)
        for start in range(0, rows, step):
            indices = self._indices[start : start + step]
            yield self._copied(indices, room[: len(indices)])

    def _copied(self, indices: Array, room: Array) -> Array:
        _gather(self._table, self._table.shape[1], indices, self.shape[1], room)
        return room


Stored: TypeAlias = Mapping[str, Array | Gathered]


def copied_out(stored: Stored) -> dict[str, Array]:
    """With an array in the place of each `Gathered`."""
    return {name: each.whole() if isinstance(each, Gathered) else each for name, each in stored.items()}


@kernel
def _gather(table: Array, stride: int, indices: Array, width: int, room: Array) -> None:
    ahead = _AHEAD_FLOATS // max(width, 1) + 1
    for row in range(len(indices)):
        coming = indices[minimum(row + ahead, len(indices) - 1)] * stride
        for slot in range(0, width, _LINE_FLOATS):
            prefetch(table, coming + slot)
        source, target = indices[row] * stride, row * width
        for slot in range(0, width - _QUAD + 1, _QUAD):
            store(room, target + slot, load_vector(table, source + slot, _QUAD))
        for slot in range(width - width % _QUAD, width):
            room[target + slot] = table[source + slot]
