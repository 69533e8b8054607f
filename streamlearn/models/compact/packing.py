"""A compact model's buckets as whole numbers, and the compressed arrays that store them."""

import math
import zlib
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.models.arrays import Arrays
from streamlearn.native.primitives import Array

LARGEST_CODE = 2**15 - 1
# The upper 16 bits of the largest finite float32.
LARGEST_SCALE = 0x7F7F


class Codes(NamedTuple):
    """The buckets that are kept. A weight or a factor is its code times a step."""

    indices: Array  # uint32, rising
    scales: Array  # uint16: the upper half of a float32
    weights: Array  # int16
    factors: Array  # int16, buckets x fields x factors

    def packed(self) -> dict[str, Array]:
        """The compressed arrays that store them. Most gaps between indices and most codes are small."""
        return {
            "gaps": deflated(np.diff(self.indices, prepend=np.uint32(0))),
            "scales": deflated(self.scales),
            "weights": deflated(_folded(self.weights)),
            "factors": deflated(_folded(self.factors)),
        }

    @classmethod
    def unpacked(cls, arrays: Arrays, buckets: int, fields: int, factors: int) -> Self:
        """The inverse of `packed`. Anything else raises a ValueError."""
        scales = inflated(arrays["scales"], (buckets,), np.uint16)
        if scales.min(initial=1) == 0 or scales.max(initial=1) > LARGEST_SCALE:
            raise ValueError("a bucket has no scale")
        return cls(
            inflated(arrays["gaps"], (buckets,), np.uint32).cumsum(dtype=np.uint32),
            scales,
            _unfolded(inflated(arrays["weights"], (buckets,), np.uint16)),
            _unfolded(inflated(arrays["factors"], (buckets, fields, factors), np.uint16)),
        )


def scale_values(scales: Array) -> Array:
    """The float32s of which these are the upper halves.

    >>> scale_values(np.array([0x3F80], np.uint16)).tolist()
    [1.0]
    """
    return (scales.astype(np.uint32) << 16).view(np.float32)


def _folded(codes: Array) -> Array:
    """Signed numbers in the order of their size, so that small ones have an upper byte of 0.

    >>> _folded(np.array([0, -1, 1, -2], np.int16)).tolist()
    [0, 1, 2, 3]
    """
    folded: Array = (codes << 1 ^ codes >> 15).view(np.uint16)
    return folded


def _unfolded(folded: Array) -> Array:
    codes: Array = (folded >> 1).view(np.int16) ^ -(folded & 1).view(np.int16)
    return codes


def deflated(numbers: Array) -> Array:
    """A zlib stream of every number's lowest byte, then of every number's next, and so on."""
    planes = np.ascontiguousarray(numbers).reshape(-1, 1).view(np.uint8).T
    # Hashed buckets repeat no sequences, so looking for any but runs would only take time.
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return np.frombuffer(compressor.compress(planes.tobytes()) + compressor.flush(), np.uint8)


def inflated(stream: Array, shape: tuple[int, ...], dtype: type[Any]) -> Array:
    """The inverse of `deflated`. It takes no more memory than the shape calls for, whatever the stream holds."""
    width = np.dtype(dtype).itemsize
    count = math.prod(shape)
    decompressor = zlib.decompressobj()
    try:
        content = decompressor.decompress(stream.tobytes(), width * count + 1)
    except zlib.error as error:
        raise ValueError(f"its buckets don't decompress: {error}") from None
    if len(content) != width * count or not decompressor.eof or decompressor.unused_data:
        raise ValueError("its buckets are not as many as it says")
    planes = np.frombuffer(content, np.uint8).reshape(width, count)
    numbers: Array = np.ascontiguousarray(planes.T).reshape(-1).view(dtype)
    return numbers.reshape(shape)
