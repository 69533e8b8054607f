"""A table of 2^bits buckets, and its sparse form for storage."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.models.arrays import stored_ids
from streamlearn.models.memory import zeroed_floats
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, Vector, trailing_zeros, widen

_BUCKETS_WORTH_A_THREAD = 2**19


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

    def arrays(self) -> dict[str, Array]:
        """The used buckets, by rising index."""
        # Most of the time goes on the copy's new pages, which two threads get twice as fast as one.
        half = (self.mask + 1) // 2
        with ThreadPoolExecutor(2, "streamlearn-pack") as pool:
            each: Callable[..., Iterable[Any]] = pool.map if half >= _BUCKETS_WORTH_A_THREAD else map
            middle, end = itertools.accumulate(each(lambda first: _count(self, first, first + half), (0, half)))
            indices, buckets = np.empty(end, np.uint32), np.empty((end, self.width), np.float32)
            parts = (slice(middle), slice(middle, end))
            list(each(lambda first, part: _pack(self, first, indices[part], buckets[part]), (0, half), parts))
        return {"indices": indices, "buckets": buckets}

    def arrays_among(self, indices: Array) -> dict[str, Array]:
        """The same, for a table that uses no other buckets than these rising ones."""
        buckets = self.floats.reshape(-1, self.stride)[indices, : self.width]
        used = buckets[:, 0] != 0
        return {"indices": indices[used], "buckets": buckets[used]}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        indices, buckets = stored_ids(arrays["indices"], rising=True), arrays["buckets"]
        fits = buckets.dtype == np.float32 and buckets.shape == (indices.size, self.width)
        if not fits or indices.max(initial=0) > self.mask:
            raise ValueError("its buckets don't fit its settings")
        _unpack(self, indices, buckets)


@kernel
def _count(table: Table, first: int, end: int) -> int:
    used = 0
    for index in range(first, end):
        used += table.floats[table.bucket(index)] != 0
    return used


@kernel
def _pack(table: Table, index: int, indices: Array, buckets: Array) -> None:
    """Fill the arrays with the used buckets from this index on."""
    used = 0
    while used < len(indices):
        at = table.bucket(index)
        if table.width <= 4 or table.floats[at] != 0:
            # For small buckets, writing them all and keeping some beats a branch that nothing can predict.
            indices[used] = index
            for slot in range(table.width):
                buckets[used * table.width + slot] = table.floats[at + slot]
            used += table.floats[at] != 0
        index += 1


@kernel
def _unpack(table: Table, indices: Array, buckets: Array) -> None:
    for used in range(len(indices)):
        for slot in range(table.width):
            table.floats[table.bucket(indices[used]) + slot] = buckets[used * table.width + slot]
