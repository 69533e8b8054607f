"""Decimal numbers in text."""

import math

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, load_word

FLOAT32_MAX = float(np.finfo(np.float32).max)
_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(309)])
_MOST_EXACT = 10**17
_PLUS, _MINUS, POINT, _ZERO, _NINE, _LOWER_E = b"+-.09e"
_NAN, _INF = (int.from_bytes(word, "little") for word in (b"nan", b"inf"))


@inline
def short_integer(text: Array, start: Scalar, end: Scalar) -> Scalar:
    """The value of text[start:end] if it is 1 to 8 digits, else -1. All eight are converted at once, in one word."""
    length = end - start
    digits = np.uint64(load_word(text, start) ^ 0x3030303030303030) << np.uint64((64 - 8 * length) & 63)
    strays = (digits | (digits + np.uint64(0x7676767676767676))) & np.uint64(0x8080808080808080)
    if (strays != 0) | (np.uint64(length - 1) > np.uint64(7)):
        return -1
    pairs = (digits * np.uint64(2561) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    fours = (pairs * np.uint64(6553601) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    return np.int64(fours * np.uint64(42949672960001) >> np.uint64(32))


@inline
def read_digits(text: Array, at: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """The value of the first 18 of a run of digits, and the run's end."""
    value, first = 0, at
    while at < end and _ZERO <= text[at] <= _NINE:
        value = value * 10 + text[at] - _ZERO if at - first < 18 else value
        at += 1
    return value, at


@inline
def read_number(text: Array, start: Scalar, end: Scalar, point: Scalar) -> tuple[Scalar, Scalar]:
    """The longest number at `start`, before a delimiter at `end`, and where it ends: at `start` if there is none.

    As in C, a word that begins with `nan` or `inf` counts as a number; both come back as NaN.
    """
    at = start + ((text[start] == _MINUS) | (text[start] == _PLUS))
    mantissa = exponent = digits = decimals = 0
    while True:
        byte = text[at]
        if _ZERO <= byte <= _NINE:
            digits += 1
            exponent -= decimals
            if mantissa < _MOST_EXACT:
                mantissa = mantissa * 10 + byte - _ZERO
            else:
                exponent += 1
        elif byte == point and not decimals and at < end:
            decimals = 1
        else:
            break
        at += 1
    if digits == 0:
        word = (load_word(text, at) & 0xFFFFFF) | 0x202020
        return math.nan, (at + 3 if (word == _NAN or word == _INF) and not decimals else start)

    if text[at] | 0x20 == _LOWER_E:
        negative = text[at + 1] == _MINUS
        digit = at + 1 + (negative | (text[at + 1] == _PLUS))
        written = 0
        while _ZERO <= text[digit] <= _NINE:
            written = min(written * 10 + text[digit] - _ZERO, 10**9)
            digit += 1
            at = digit
        exponent += -written if negative else written
    while exponent < 0 and mantissa > 2**53 and mantissa % 10 == 0:
        # The zero of 7234567890123457.0 would take the mantissa past what a float holds exactly.
        mantissa //= 10
        exponent += 1
    power = _POWERS_OF_TEN[min(abs(exponent), 308)]
    magnitude = mantissa / power if exponent < 0 else mantissa * power
    return (-magnitude if text[start] == _MINUS else magnitude), at
