"""Predictions with Vowpal Wabbit's own digits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar
from streamlearn.report.prediction_lines import styled_lines, write_digits

_MINUS, _PLUS, _ZERO, _LOWER_E = b"-+0e"
# A number this large is whole as a float32, and one much larger has no room for its digits.
_MOST_PLAIN = 1e18


class _VwDigits(NamedTuple):
    """C's %f, with no decimals for a whole number; or, beside a class, its %g."""

    is_beside_class: bool

    @inline
    def write(self, text: Array, at: Scalar, number: Scalar) -> Scalar:
        text[at] = _MINUS  # which the digits overwrite, unless the number is negative
        at += number < 0
        size = abs(number)
        if size >= _MOST_PLAIN or (self.is_beside_class and size > 0):
            return _write_six_digits(text, at, size)
        if size == math.floor(size):
            return write_digits(text, at, np.uint64(size), 0)
        return write_digits(text, at, np.uint64(np.rint(size * 1e6)), 6)


@inline
def _write_six_digits(text: Array, at: Scalar, size: Scalar) -> Scalar:
    exponent = math.floor(math.log10(size))
    digits = np.int64(np.rint(size / math.pow(10.0, exponent - 5)))
    if digits >= 10**6:
        digits //= 10
        exponent += 1
    is_plain = -4 <= exponent < 6
    decimals = 5 - exponent * is_plain
    while decimals > 0 and digits % 10 == 0:
        digits //= 10
        decimals -= 1
    at = write_digits(text, at, np.uint64(digits), decimals)
    if is_plain:
        return at
    text[at], text[at + 1] = _LOWER_E, _MINUS if exponent < 0 else _PLUS
    text[at + 2], text[at + 3] = _ZERO + abs(exponent) // 10, _ZERO + abs(exponent) % 10
    return at + 4


def score_lines(rows: Batch, scores: Array) -> memoryview:
    """A number for each row, and then its tag."""
    return styled_lines(rows, _as_float32(scores)[:, None], None, [], _VwDigits(False))


def class_lines(rows: Batch, places: Array, names: Sequence[str]) -> memoryview:
    """The name at each row's place."""
    return styled_lines(rows, None, places[:, None], names, _VwDigits(False))


def class_number_lines(rows: Batch, numbers: Array, names: Sequence[str]) -> memoryview:
    """`class:number` for each of rows x classes."""
    places = np.tile(np.arange(len(names)), (rows.rows, 1))
    return styled_lines(rows, _as_float32(numbers), places, names, _VwDigits(True))


def _as_float32(numbers: Array) -> Array:
    most = np.finfo(np.float32).max
    rounded: Array = np.minimum(np.maximum(numbers, -most), most).astype(np.float32).astype(np.float64)
    return rounded
