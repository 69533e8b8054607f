"""What a cell's text stands for. The rule looks at one cell alone, so it can't depend on the rows around it."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, bitmask, load_vector, load_word, minimum
from streamlearn.readers.numbers import POINT, read_digits, read_number, short_integer
from streamlearn.readers.tables.amounts import AMOUNT, TWO_READINGS, read_amount
from streamlearn.readers.tables.dates import DAY_FIRST, MONTH_FIRST, NO_ORDER, any_moment, iso_moment
from streamlearn.readers.words import FALSE, LONGEST_WORD, TRUE, lower_word, means_missing
from streamlearn.settings.input import Schema

# The last two are text that could be a number or a date, written in a way that has several readings.
MISSING, TEXT, WHOLE, FRACTION, MOMENT, BOOLEAN, LOCAL_NUMBER, LOCAL_DATE = range(8)
UNCLEAR = -1
# Longer runs of digits are ids, and are hashed as text.
WHOLE_LIMIT = 10**18

_INF, _MINUS_INF, _INFINITY = (int.from_bytes(word, "little") for word in (b"inf", b"-inf", b"infinity"))
_WORD_INITIALS = sum(1 << (letter & 31) for letter in b"fint\\")
_SPACE, _PLUS, _COMMA, _MINUS, _SLASH, _ZERO, _NINE, _LOWER_E, _LOWER_F, _LOWER_T, _BACKSLASH, _N, _T = (
    b" +,-/09eft\\NT"
)
# The first bytes of the signs of currencies differ only in the bit of a letter's case.
_SIGN_LEAD = 0xE2
_SHORTEST_DATE = len("1/2/24")


class Spelling(NamedTuple):
    """How a table writes its numbers and dates, and whether its model has `Schema.plain_cells`."""

    point: int
    thousands: bool
    date_order: int
    is_plain: bool

    @classmethod
    def of(cls, schema: Schema, *, is_text: bool) -> Self:
        """Only a file of text has a decimal mark of its own."""
        order = {None: NO_ORDER, "dmy": DAY_FIRST, "mdy": MONTH_FIRST}[schema.date_order]
        return cls(ord(schema.decimal) if is_text else POINT, schema.thousands, order, schema.plain_cells)


@inline
def trim(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    while start < end and text[start] <= _SPACE:
        start += 1
    while start < end and text[end - 1] <= _SPACE:
        end -= 1
    return start, end


@inline
def number_meaning(number: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """So that 260.0 is 260."""
    if abs(number) < WHOLE_LIMIT and np.int64(number) == number:
        return WHOLE, np.int64(number), number
    return (MISSING if math.isnan(number) else FRACTION), 0, number


@inline
def _local_form(text: Array, first: Scalar, at: Scalar, end: Scalar, point: Scalar) -> Scalar:
    """Spots 1,5 and 1.234,5 and 3/4/2024, given the digits text[first:at] that begin them."""
    mark, second_end = text[at], read_digits(text, at + 1, end)[1]
    if 1 <= at - first <= 2 and 2 <= second_end - at <= 3 and text[second_end] == mark and mark != _COMMA:
        year, year_end = read_digits(text, second_end + 1, end)
        is_year = 1900 <= year <= 2100 or (mark == _SLASH and year_end - second_end == 3)
        if is_year and (year_end == end or text[year_end] == _SPACE) and _MINUS <= mark <= _SLASH:
            return LOCAL_DATE
    foreign, length = False, 3
    while first < at < end and length == 3 and (text[at] == _COMMA or text[at] == POINT):
        foreign |= text[at] != point
        length = read_digits(text, at + 1, end)[1] - at - 1
        at += length + 1
    return LOCAL_NUMBER if foreign and at == end and length else TEXT


@inline
def _careful_meaning(text: Array, start: Scalar, end: Scalar, point: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    first = start + ((text[start] == _MINUS) | (text[start] == _PLUS))
    whole, at = read_digits(text, first, end)
    if at == start + 4 and first == start and end - start >= 10 and (text[at] == _MINUS or text[at] == _SLASH):
        valid, seconds = iso_moment(text, start, end)
        return (MOMENT if valid else TEXT), seconds, 0.0
    # Ids keep their identity: 007 and 12345678e9 are not how any program writes a number.
    is_id = (at - first > 1 and text[first] == _ZERO) or (text[at] | 0x20 == _LOWER_E and text[at + 1] >= _ZERO)
    if at == end:
        whole = -whole if text[start] == _MINUS else whole
        return (TEXT if is_id or not 1 <= at - first <= 18 else WHOLE), whole, np.float64(whole)
    number, after = read_number(text, start, end, point)
    if after == end and not is_id and abs(number) < math.inf:
        return number_meaning(number)
    return _local_form(text, first, at, end, point), 0, 0.0


@inline
def _further_meaning(
    text: Array, start: Scalar, end: Scalar, spelling: Spelling, plainly: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """Of a cell that is `plainly` text, or has two readings. A plain model reads only what it would have refused."""
    if spelling.is_plain and plainly == TEXT:
        return plainly, 0, 0.0
    if end - start == 1 and (text[start] == _LOWER_T or text[start] == _LOWER_F):
        return BOOLEAN, np.int64(text[start] == _LOWER_T), np.float64(text[start] == _LOWER_T)
    is_signed = text[start] == _MINUS or text[start] == _PLUS
    if end - start - is_signed == 8 and load_word(text, start + is_signed) | 0x2020202020202020 == _INFINITY:
        return FRACTION, 0, -math.inf if text[start] == _MINUS else math.inf
    if end - start >= _SHORTEST_DATE:
        valid, seconds = any_moment(text, start, end, spelling.date_order)
        if valid:
            return MOMENT, seconds, 0.0
    found, number = read_amount(text, start, end, spelling.point, spelling.thousands)
    if found == AMOUNT:
        return number_meaning(number)
    return (LOCAL_NUMBER if found == TWO_READINGS else plainly), 0, 0.0


@inline
def plain_meaning(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """For a cell that needs no trimming or second look: MISSING, TEXT, or WHOLE with its value. Else UNCLEAR."""
    length, first = end - start, text[start]
    chunk = load_vector(text, start, 16)
    within = (1 << minimum(length, 16)) - 1
    if np.int64(bitmask((chunk < _ZERO) | (chunk > _NINE))) & within == 0:
        if (np.uint64(length - 1) < np.uint64(8)) & ((first != _ZERO) | (length == 1)):
            return WHOLE, short_integer(text, start, end)
        return (UNCLEAR if length else MISSING), 0
    # Whatever else isn't text has a sign, a point, a comma, a slash or a space early on, or a currency at an end.
    is_unmarked = np.int64(bitmask(chunk < _ZERO)) & within == 0
    is_name = (first > _NINE) & (np.int64(bitmask(chunk == _SPACE)) & within == 0)
    has_plain_ends = (np.uint8(text[end - 1] - _SPACE - 1) < 0x7F - _SPACE) & (first | 0x20 != _SIGN_LEAD)
    may_be_word = (length <= LONGEST_WORD) & (_WORD_INITIALS >> (first & 31) & 1 != 0)
    may_be_word |= load_word(text, start) | 0x2020202020202020 == _INFINITY
    may_be_date = (length > 10) & (text[start + 8] == _T)
    return (TEXT if (is_unmarked | is_name) & has_plain_ends & (not (may_be_word | may_be_date)) else UNCLEAR), 0


@inline
def exact_meaning(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """For a category's trimmed text: MISSING, TEXT, or WHOLE with its value if no other text has that value."""
    if start == end or (end - start == 2 and text[start] == _BACKSLASH and text[start + 1] == _N):
        return MISSING, 0
    first = start + (text[start] == _MINUS)
    whole, at = read_digits(text, first, end)
    if at == end and 1 <= at - first <= 18 and (text[first] != _ZERO or end - start == 1):
        return WHOLE, -whole if first > start else whole
    return TEXT, 0


@inline
def meaning(
    text: Array, start: Scalar, end: Scalar, spelling: Spelling, is_category: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """For trimmed text that a delimiter follows: what it is, its value as an integer, and as a float.

    `is_category` is for the --categorical columns of a plain model.
    """
    length = end - start
    chunk = load_vector(text, start, 16)
    within = (1 << min(length, 16)) - 1
    others = np.int64(bitmask((chunk < _ZERO) | (chunk > _NINE))) & within
    if (others == 0) & (np.uint64(length - 1) < np.uint64(8)) & ((text[start] != _ZERO) | (length == 1)):
        whole = short_integer(text, start, end)
        return WHOLE, whole, np.float64(whole)
    if length <= LONGEST_WORD:
        word = lower_word(text, start, end)
        if means_missing(word):
            return MISSING, 0, 0.0
        if word == _INF or word == _MINUS_INF:
            return FRACTION, 0, math.inf if word == _INF else -math.inf
        if word == TRUE or word == FALSE:
            return BOOLEAN, np.int64(word == TRUE), np.float64(word == TRUE)
    # A plain number or date has a sign, a point, a comma or a slash early on, or is all digits.
    what, whole, number = np.int64(TEXT), 0, 0.0
    if (others == 0) | (np.int64(bitmask((chunk >= _PLUS) & (chunk <= _SLASH))) & within != 0):
        what, whole, number = _careful_meaning(text, start, end, spelling.point)
    if (what == TEXT or what >= LOCAL_NUMBER) and not is_category:
        return _further_meaning(text, start, end, spelling, what)
    return what, whole, number
