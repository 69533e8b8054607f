"""A table of 2^bits buckets, and its sparse form for storage."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from streamlearn.models.memory import zeroed_floats
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, Vector, trailing_zeros, widen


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
    def allocate(cls, bits: int, width: int) -> Self:
        stride = cls.stride_of(width)
        return cls(zeroed_floats(stride << bits, "use a smaller -b"), 2**bits - 1, width, stride)

    @inline
    def bucket(self, hashed: Scalar) -> Scalar:
        """Where the bucket of a hash starts."""
        return (hashed & self.mask) * self.stride

    @inline
    def buckets(self, hashes: Vector) -> Vector:
        """The same for a vector of hashes."""
        return widen(hashes & self.mask) << trailing_zeros(self.stride)

    def arrays(self) -> dict[str, Array]:
        """The used buckets, by rising index."""
        # Untouched pages cost nothing, so room for all spares a pass that counts.
        indices, buckets = np.empty(self.mask + 1, np.uint32), np.empty((self.mask + 1, self.width), np.float32)
        used = _pack(self, indices, buckets)
        return {"indices": indices[:used], "buckets": buckets[:used]}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        indices, buckets = arrays["indices"], arrays["buckets"]
        fits = (
            indices.dtype == np.uint32 and buckets.dtype == np.float32 and buckets.shape == (indices.size, self.width)
        )
        if not fits or indices.max(initial=0) > self.mask:
            raise ValueError("its buckets don't fit its settings")
        _unpack(self, indices, buckets)


@kernel
def _pack(table: Table, indices: Array, buckets: Array) -> int:
    used = 0
    for index in range(table.mask + 1):
        at = table.bucket(index)
        if table.width <= 4 or table.floats[at] != 0:
            # For small buckets, writing them all and keeping some beats a branch that nothing can predict.
            indices[used] = index
            for slot in range(table.width):
                buckets[used * table.width + slot] = table.floats[at + slot]
            used += table.floats[at] != 0
    return used


@kernel
def _unpack(table: Table, indices: Array, buckets: Array) -> None:
    for used in range(len(indices)):
        for slot in range(table.width):
            table.floats[table.bucket(indices[used]) + slot] = buckets[used * table.width + slot]
