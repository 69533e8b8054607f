"""A table of 2^bits buckets, and its sparse form for storage."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from streamlearn.models.arrays import stored_ids
from streamlearn.models.gathered import Gathered
from streamlearn.models.memory import zeroed_floats
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, Vector, prefetch, trailing_zeros, widen

_AHEAD_FLOATS = 1024


class Table(NamedTuple):
    """A bucket is `width` floats, the first of them non-zero once it is used.

    Buckets are `stride` apart, so that a small one never straddles two cache lines.
    """

    floats: Array
    mask: int
    width: int
    stride: int

    @staticmethod
    def stride_of(width: int) -> int:
        return max(1 << (width - 1).bit_length(), 4)

    @classmethod
    def allocate(cls, bits: int, width: int, *, is_sparse: bool = False) -> Self:
        """An empty table. For `is_sparse`, see `zeroed_floats`."""
        stride = cls.stride_of(width)
        return cls(zeroed_floats(stride << bits, "use a smaller -b", is_sparse=is_sparse), 2**bits - 1, width, stride)

    @inline
    def bucket(self, hashed: Scalar) -> Scalar:
        """Where the bucket of a hash starts."""
        return (hashed & self.mask) * self.stride

    @inline
    def buckets(self, hashes: Vector) -> Vector:
        """The same for a vector of hashes."""
        return widen(hashes & self.mask) << trailing_zeros(self.stride)

    def used(self) -> Array:
        """The indices of the used buckets, rising."""
        # Room that stays unused costs no memory.
        indices = np.empty(self.mask + 2, np.uint32)
        return indices[: _list_used(self, indices)]

    def used_among(self, indices: Array) -> Array:
        """The same, for a table that uses no other buckets than these rising ones."""
        used: Array = indices[self.floats.reshape(-1, self.stride)[indices, 0] != 0]
        return used

    def gathered(self, indices: Array) -> Gathered:
        """These buckets."""
        return Gathered(self.floats.reshape(-1, self.stride), indices, self.width)

    def restore(self, arrays: Mapping[str, Array]) -> None:
        indices = stored_ids(arrays["indices"], rising=True)
        buckets = arrays["buckets"]
        fits = buckets.dtype == np.float32 and buckets.shape == (indices.size, self.width)
        if not fits or indices.max(initial=0) > self.mask:
            raise ValueError("its buckets don't fit its settings")
        _unpack(self, indices, buckets)


@kernel
def _list_used(table: Table, indices: Array) -> int:
    used = 0
    for index in range(table.mask + 1):
        prefetch(table.floats, table.bucket(index) + _AHEAD_FLOATS)
        # Writing them all and keeping some beats a branch that nothing can predict.
        indices[used] = index
        used += table.floats[table.bucket(index)] != 0
    return used


@kernel
def _unpack(table: Table, indices: Array, buckets: Array) -> None:
    for used in range(len(indices)):
        for slot in range(table.width):
            table.floats[table.bucket(indices[used]) + slot] = buckets[used * table.width + slot]
