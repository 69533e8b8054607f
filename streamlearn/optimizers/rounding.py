"""Stochastic rounding, without which a float32 loses every step below half of its last place, always the same way."""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, Scalar, bits_of, floats_of, maximum, minimum, where, wrap32

_EXPONENT = 0x7F800000
_GOLDEN_RATIO = 0x9E3779B1


@inline
def dither_of(row: Scalar) -> Scalar:
    """What `add` takes for a row. It depends only on the row's number, and any run of rows covers its range evenly."""
    return np.float32((wrap32(np.int64(row) * _GOLDEN_RATIO) / 2**32 - 0.5) * 2**-23)


@inline
def add(sums: Lanes, step: Lanes, dither: Scalar) -> Lanes:
    """The new sums, which are right on average. With a dither of 0, they are the nearest."""
    dithered = step + floats_of(wrap32(bits_of(sums) & _EXPONENT)) * dither
    # Just below a power of two the places are finer, so a dither that went against the step would hold the sum there.
    return sums + where(step < 0, minimum(dithered, np.float32(0)), maximum(dithered, np.float32(0)))
