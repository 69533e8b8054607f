"""Numbers as people write them: with a currency sign or a percent, in brackets if negative, or in groups of digits."""

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, load_word
from streamlearn.readers.numbers import POINT, read_digits

NO_AMOUNT, AMOUNT, TWO_READINGS = range(3)
_SPACE, _DOLLAR, _PERCENT, _APOSTROPHE, _OPEN, _CLOSE, _PLUS, _COMMA, _MINUS, _ZERO = b" $%'()+,-0"
_POUND, _YEN, _NO_BREAK_SPACE, _NARROW_SPACE, _EURO, _TRUE_MINUS, _CURLY_APOSTROPHE = (
    int.from_bytes(sign.encode(), "little") for sign in "\xa3\xa5\xa0\u202f\u20ac\u2212\u2019"
)
# The first two bytes of U+2080 to U+20BF, of which the signs of currencies are those from 0xA0 on.
_CURRENCY_BLOCK = _EURO & 0xFFFF
_MOST_DIGITS = 15


@inline
def _currency_bytes(text: Array, at: Scalar) -> Scalar:
    word = load_word(text, at)
    if word & 0xFFFF == _CURRENCY_BLOCK:
        return 3 * (text[at + 2] >= 0xA0)
    return 2 if word & 0xFFFF == _POUND or word & 0xFFFF == _YEN else 1 * (text[at] == _DOLLAR)


@inline
def _space_bytes(text: Array, at: Scalar) -> Scalar:
    word = load_word(text, at)
    if word & 0xFFFFFF == _NARROW_SPACE:
        return 3
    return 2 if word & 0xFFFF == _NO_BREAK_SPACE else 1 * (text[at] == _SPACE)


@inline
def _sign(text: Array, at: Scalar) -> tuple[Scalar, Scalar]:
    """Whether there is a minus, and where any sign ends."""
    if load_word(text, at) & 0xFFFFFF == _TRUE_MINUS:
        return True, at + 3
    return text[at] == _MINUS, at + (text[at] == _MINUS or text[at] == _PLUS)


@inline
def _separator_bytes(text: Array, at: Scalar, point: Scalar) -> Scalar:
    if text[at] != point and (text[at] == _COMMA or text[at] == POINT or text[at] == _APOSTROPHE):
        return 1
    return 3 if load_word(text, at) & 0xFFFFFF == _CURLY_APOSTROPHE else _space_bytes(text, at)


@inline
def read_amount(text: Array, start: Scalar, end: Scalar, point: Scalar, thousands: Scalar) -> tuple[Scalar, Scalar]:
    """Whether this is an amount, and its value. Without `thousands`, 1,234 may be a fraction or two ids."""
    is_bracketed = text[start] == _OPEN and text[end - 1] == _CLOSE
    is_negative, at = _sign(text, start + is_bracketed)
    end -= is_bracketed
    unit_first = _currency_bytes(text, at)
    is_euro = load_word(text, at) & 0xFFFFFF == _EURO
    if unit_first:
        at += unit_first
        is_later_negative, at = _sign(text, at + _space_bytes(text, at))
        is_negative |= is_later_negative

    first = at
    whole, at = read_digits(text, at, end)
    digits, groups = at - first, 0
    may_group = 1 <= digits <= 3 and text[first] != _ZERO
    has_other_mark = False
    while at < end and _separator_bytes(text, at, point):
        group_start = at + _separator_bytes(text, at, point)
        group, after = read_digits(text, group_start, end)
        if after == group_start:
            break
        has_other_mark |= text[at] == _COMMA or text[at] == POINT
        may_group &= after - group_start == 3
        whole, digits, groups, at = whole * 1000 + group, digits + 3, groups + 1, after
    number, has_fraction = whole * 1.0, at < end and text[at] == point
    if has_fraction:
        fraction, after = read_digits(text, at + 1, end)
        scale = 10.0 ** min(after - at - 1, 18)
        number, digits, at = (number * scale + fraction) / scale, max(digits, 1) * (after > at + 1), after

    has_unit = unit_first > 0
    if at < end and not unit_first:
        at += _space_bytes(text, at)
        is_percent = text[at] == _PERCENT
        has_unit = is_percent or _currency_bytes(text, at) > 0
        at += 1 if is_percent else _currency_bytes(text, at)
        number = number / 100 if is_percent else number
    is_decorated = has_unit or groups > 0 or (is_bracketed and has_fraction) or text[start] > 0x7F
    if at != end or not 1 <= digits <= _MOST_DIGITS or not is_decorated:
        return NO_AMOUNT, 0.0
    # Where amounts begin with $, £ or ¥, a comma is a separator.
    is_clear = thousands or has_fraction or not has_other_mark or (has_unit and groups > 1)
    is_clear = is_clear or (unit_first > 0 and not is_euro and point == POINT)
    if groups and not (may_group and is_clear):
        return (TWO_READINGS if has_unit and has_other_mark else NO_AMOUNT), 0.0
    return AMOUNT, -number if is_negative or is_bracketed else number
