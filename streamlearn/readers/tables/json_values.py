"""The strings and the literals of JSON (RFC 8259), in a kernel."""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, bitmask, load_vector, load_word, trailing_zeros
from streamlearn.readers.numbers import POINT
from streamlearn.readers.words import put_character

# A POWER is a number such as 1e5, which as a cell would be an id.
NO_LITERAL, NULL, PLAIN, FRACTION, POWER = range(5)
_TAB, _LF, _CR, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _NINE, _BACKSLASH, _LOWER_E, _LOWER_U = b'\t\n\r "+-09\\eu'
# Python's encoder writes the last two, though they are not JSON.
_NULL, _TRUE, _FALSE, _NAN, _INFINITY = (
    int.from_bytes(word, "little") for word in (b"null", b"true", b"false", b"NaN", b"Infinity")
)
_ESCAPED = np.array(
    [dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)).get(byte, 0) for byte in range(256)], np.uint8
)
_HEX = np.array([int(chr(byte), 16) if chr(byte) in "0123456789abcdefABCDEF" else -(2**20) for byte in range(256)])
_HIGH_SURROGATE, _LOW_SURROGATE, _SURROGATE_BITS = 0xD800, 0xDC00, 0xFC00


@inline
def skip_spaces(text: Array, at: Scalar) -> Scalar:
    """The first place from here that isn't white. The end of the line is not."""
    while text[at] <= _SPACE and (text[at] == _SPACE or text[at] == _TAB or text[at] == _CR):
        at += 1
    return at


@inline
def _code_unit(text: Array, at: Scalar) -> Scalar:
    """The value of a `\\uXXXX` here, or a negative number."""
    if text[at] != _BACKSLASH or text[at + 1] != _LOWER_U:
        return -1
    return _HEX[text[at + 2]] * 4096 + _HEX[text[at + 3]] * 256 + _HEX[text[at + 4]] * 16 + _HEX[text[at + 5]]


@inline
def string_end(text: Array, at: Scalar) -> tuple[Scalar, Scalar]:
    """From a string's first byte: its closing quote, or else where it goes wrong; and whether it has an escape."""
    has_escape = False
    while True:
        chunk = load_vector(text, at, 32)
        stops = bitmask((chunk == _QUOTE) | (chunk == _BACKSLASH) | (chunk == _LF))
        if not stops:
            at += 32
            continue
        at += trailing_zeros(stops)
        if text[at] != _BACKSLASH or not (_ESCAPED[text[at + 1]] or _code_unit(text, at) >= 0):
            return at, has_escape
        has_escape, at = True, at + 2


@inline
def unescape(text: Array, at: Scalar, end: Scalar) -> Scalar:
    """Rewrite a sound string's content in place as UTF-8, and return its new end."""
    written = at
    while at < end:
        code = _code_unit(text, at)
        if code < 0:
            is_escape = text[at] == _BACKSLASH
            text[written] = _ESCAPED[text[at + 1]] if is_escape else text[at]
            written, at = written + 1, at + 1 + is_escape
            continue
        at += 6
        low = _code_unit(text, at)
        if code & _SURROGATE_BITS == _HIGH_SURROGATE and low >= 0 and low & _SURROGATE_BITS == _LOW_SURROGATE:
            code, at = 0x10000 + (code - _HIGH_SURROGATE << 10) + low - _LOW_SURROGATE, at + 6
        size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        put_character(text, written, code, size)
        written += size
    text[written] = _QUOTE
    return written


@inline
def _digits_end(text: Array, at: Scalar) -> Scalar:
    while True:
        chunk = load_vector(text, at, 16)
        others = bitmask((chunk < _ZERO) | (chunk > _NINE))
        if others:
            return at + trailing_zeros(others)
        at += 16


@inline
def read_literal(text: Array, start: Scalar) -> tuple[Scalar, Scalar]:
    """What kind of number or word begins here, and its end."""
    first = start + (text[start] == _MINUS)
    at = _digits_end(text, first)
    if at == first:
        word = load_word(text, first)
        if word == _INFINITY:
            return FRACTION, first + 8
        if first > start:
            return NO_LITERAL, start
        if word & 0xFFFFFFFF == _NULL or word & 0xFFFFFFFF == _TRUE:
            return (NULL if word & 0xFFFFFFFF == _NULL else PLAIN), start + 4
        if word & 0xFFFFFF == _NAN:
            return FRACTION, start + 3
        return (PLAIN, start + 5) if word & 0xFFFFFFFFFF == _FALSE else (NO_LITERAL, start)
    whole_end, is_sound = at, text[first] != _ZERO or at == first + 1
    if text[at] == POINT:
        at = _digits_end(text, at + 1)
        is_sound &= at > whole_end + 1
    if text[at] | 0x20 == _LOWER_E:
        digits = at + 1 + (text[at + 1] == _PLUS or text[at + 1] == _MINUS)
        at = _digits_end(text, digits)
        is_sound &= at > digits
    if not is_sound:
        return NO_LITERAL, start
    if at == whole_end:
        return PLAIN, at
    return (POWER if text[whole_end] != POINT and text[whole_end + 1] >= _ZERO else FRACTION), at


@inline
def with_point(text: Array, start: Scalar) -> Scalar:
    """Rewrite a key's POWER as 1.e5, over the colon or the space before it, and return its new start."""
    at = start
    while text[at] | 0x20 != _LOWER_E:
        text[at - 1] = text[at]
        at += 1
    text[at - 1] = POINT
    return start - 1
