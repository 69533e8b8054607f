"""From a label's text to its number, for every format."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamlearn.features.murmur import murmur
from streamlearn.features.tokens import name_bytes
from streamlearn.labels.target import Target
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, wrap32
from streamlearn.readers.numbers import FLOAT32_MAX, read_number
from streamlearn.readers.words import FALSE, NO, TRUE, YES, lower_word

_BINARY, _NUMBER, _ANY, _CLASS, MATCH = range(5)
AMOUNT = -1
# A float can't tell longer numbers apart, so as classes they are text.
_CLASS_NUMBER_LIMIT = 1e15
# Keys of text labels are multiples of this, and so larger than any label that is a number.
_TEXT_KEY_UNIT = 2.0**128
_COMMA, _MINUS, _NINE, _COLON, _T, _F, _Y, _N = b",-9:tfyn"


class LabelRule(NamedTuple):
    """How a kernel turns a label's text into its number."""

    mode: int
    positive: float  # the key of the positive label, under MATCH
    point: int  # the decimal mark
    lowered: Array  # room for one label

    @classmethod
    def of(cls, labels: Target, positive: str | None, decimal: str) -> Self:
        """The rule for a kind of label. Each thread needs one of its own."""
        mode = _CLASS if labels is Target.CLASS else _ANY
        rule = cls(mode, 0.0, ord(decimal), np.zeros(256 + 8, np.uint8))
        if labels in (Target.CLASS, Target.ANY) or (labels is Target.UNUSED and positive is not None):
            return rule
        if positive is None:
            # A word where a VW line's label belongs may be a misplaced tag, so even an unused label is checked.
            return rule._replace(mode={Target.BINARY: _BINARY, Target.AMOUNT: AMOUNT}.get(labels, _NUMBER))
        rule = rule._replace(mode=MATCH)
        text = name_bytes(positive.strip())
        key = np.empty(1)
        _positive_key(np.frombuffer(text + bytes(16), np.uint8), len(text), rule, key)
        return rule._replace(positive=float(key[0]))


@inline
def _key(text: Array, start: Scalar, end: Scalar, rule: LabelRule) -> Scalar:
    """The label's value if it is a number, so that 1 and 1.0 are one class, else a 52-bit hash of its text."""
    number, after = read_number(text, start, end, rule.point)
    if after == end and (abs(number) < _CLASS_NUMBER_LIMIT if rule.mode >= _CLASS else abs(number) <= FLOAT32_MAX):
        return number + 0.0
    size = min(end - start, len(rule.lowered) - 8)
    for at in range(size):
        byte = text[start + at]
        rule.lowered[at] = byte | 0x20 if rule.mode == MATCH and 0x41 <= byte <= 0x5A else byte
    low = murmur(rule.lowered, 0, size, murmur(text, start + size, end, wrap32(0)))
    high = murmur(rule.lowered, 0, size, low) & 0xFFFFF
    return (1 + low + high * 2.0**32) * _TEXT_KEY_UNIT


@kernel
def _positive_key(text: Array, size: int, rule: LabelRule, key: Array) -> None:
    key[0] = _key(text, 0, size, rule)


@inline
def read_label(text: Array, start: Scalar, end: Scalar, rule: LabelRule) -> Scalar:
    """The label of text[start:end], or NaN if the rule doesn't allow it."""
    key = _key(text, start, end, rule)
    if rule.mode == MATCH:
        return np.float64(key == rule.positive)
    if rule.mode >= _ANY:
        return key
    if key >= _TEXT_KEY_UNIT:
        word = lower_word(text, start, end)
        if word == TRUE or word == YES or word == _T or word == _Y:
            return 1.0
        return 0.0 if word == FALSE or word == NO or word == _F or word == _N else math.nan
    if rule.mode == _BINARY:
        return key if (key == -1) | ((key >= 0) & (key <= 1)) else math.nan
    return key if (rule.mode == _NUMBER) | (key >= 0) else math.nan


@inline
def read_line_label(text: Array, start: Scalar, end: Scalar, rule: LabelRule) -> Scalar:
    """As `read_label`, but NaN for VW's and LIBSVM's other grammars: several labels, or a label with a cost."""
    for at in range(start, end):
        if text[at] == _COMMA or (text[at] == _COLON and _MINUS <= text[at + 1] <= _NINE):
            return math.nan
    return read_label(text, start, end, rule)
