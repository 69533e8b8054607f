"""A cell as 32 bits: its form in the top three, and its value in the rest.

Sorting codes groups them by form, and puts numbers in their order.
"""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, float_bits

# UNKNOWN stands for the rows from before a table had the column.
MISSING, NUMBER, CATEGORY, BOOLEAN, TIME, UNKNOWN = range(6)
FORM_NAMES = ("missing", "numbers", "categories", "booleans", "times")
FORM_SHIFT = 29
VALUE_BITS = 2**FORM_SHIFT - 1
MISSING_CODE, UNKNOWN_CODE = MISSING << FORM_SHIFT, UNKNOWN << FORM_SHIFT
_SIGN = 2**31
_DROPPED_BITS = 32 - FORM_SHIFT
# The code of the number 0. Those of other numbers lie as far from it as their float32's bits say.
ZERO_CODE = NUMBER << FORM_SHIFT | _SIGN >> _DROPPED_BITS
_LARGEST = 0x7F7FFFFF >> _DROPPED_BITS


@inline
def code_of(form: Scalar, value: Scalar) -> Scalar:
    """The code of anything but a number."""
    return np.int64(form) << FORM_SHIFT | np.int64(value) & VALUE_BITS


@inline
def number_code(number: Scalar) -> Scalar:
    """The code of a number, which keeps six significant digits."""
    bits = float_bits(np.float32(number))
    size = min((bits & (_SIGN - 1)) >> _DROPPED_BITS, _LARGEST)
    return ZERO_CODE - size if bits & _SIGN else ZERO_CODE + size


def forms_of(codes: Array) -> Array:
    """The form of each code."""
    return codes >> FORM_SHIFT


def numbers_of(codes: Array) -> Array:
    """The number that each code stands for, or 0 if it has another form.

    >>> numbers_of(np.array([ZERO_CODE, ZERO_CODE - (0x40200000 >> 3), MISSING_CODE])).tolist()
    [0.0, -2.5, 0.0]
    """
    distances = np.where(forms_of(codes) == NUMBER, codes.astype(np.int64) - ZERO_CODE, 0)
    bits = np.minimum(abs(distances), _LARGEST) << _DROPPED_BITS
    numbers: Array = np.copysign(bits.astype(np.uint32).view(np.float32), distances, dtype=np.float64)
    return numbers
