"""The first pass over text: where its delimiters are, found 64 bytes at a time."""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, count_ones, trailing_zeros


@inline
def append_marks(marks: Array, count: Scalar, base: Scalar, found: Scalar) -> Scalar:
    """Append the position of each bit of `found`, and return the new count. It overwrites up to 12 more marks."""
    new_count = count + count_ones(found)
    # Writing a fixed number, needed or not, spares the branch that a loop over the bits would mispredict.
    while count < new_count:
        for step in range(12):
            marks[count + step] = base + trailing_zeros(found)
            found &= found - np.uint64(1)
        count += 12
    return new_count
