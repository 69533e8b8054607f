"""The first pass over text: where its delimiters are, found 64 bytes at a time."""

import numpy as np

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import BIT_PLACES, Array, Scalar, bitmask, count_ones, load_vector, store_bit_places

_LF = ord("\n")


@inline
def append_marks(marks: Array, count: Scalar, base: Scalar, found: Scalar) -> Scalar:
    """Append the position of each bit of `found`, and return the new count. It overwrites up to 16 more marks."""
    new_count = count + count_ones(found)
    while count < new_count:
        found = store_bit_places(marks, count, found, base)
        count += BIT_PLACES
    return new_count


@kernel
def count_lines(text: Array, size: int) -> int:
    """The LFs in text[:size]. It reads up to 64 bytes past that."""
    count = 0
    for base in range(0, size, 64):
        found = bitmask(load_vector(text, base, 64) == _LF)
        count += count_ones(found << np.uint64(max(base + 64 - size, 0)))
    return count


@kernel
def is_plain_ascii(text: Array, size: int) -> int:
    """Whether text[:size] has only bytes from 1 to 127. It reads up to 64 bytes past that."""
    odd = np.uint64(0)
    for base in range(0, size, 64):
        chunk = load_vector(text, base, 64)
        odd |= bitmask((chunk == 0) | (chunk > 0x7F)) << np.uint64(max(base + 64 - size, 0))
    return int(odd == 0)
