"""What a cell's text stands for. The rule looks at one cell alone, so it can't depend on the rows around it."""

import math

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, bitmask, load_vector, minimum
from streamlearn.readers.numbers import POINT, read_number, short_integer
from streamlearn.readers.words import FALSE, LONGEST_WORD, TRUE, lower_word, means_missing

# The last two are text that could be a number or a date, written in a way that has several readings.
MISSING, TEXT, WHOLE, FRACTION, MOMENT, BOOLEAN, LOCAL_NUMBER, LOCAL_DATE = range(8)
UNCLEAR = -1
# Longer runs of digits are ids, and are hashed as text.
WHOLE_LIMIT = 10**18

_UTC, _INF, _MINUS_INF = (int.from_bytes(word, "little") for word in (b"utc", b"inf", b"-inf"))
_WORD_INITIALS = sum(1 << (letter & 31) for letter in b"fint\\")
_SPACE, _PLUS, _COMMA, _MINUS, _SLASH, _ZERO, _NINE, _COLON, _T, _Z, _LOWER_E = b" +,-/09:TZe"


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
def _digits(text: Array, at: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """The value of the first 18 of a run of digits, and the run's end."""
    value, first = 0, at
    while at < end and _ZERO <= text[at] <= _NINE:
        value = value * 10 + text[at] - _ZERO if at - first < 18 else value
        at += 1
    return value, at


@inline
def _moment(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """Whether this is an ISO 8601 date, with or without a time, and its seconds since 1970 in UTC."""
    year, month = short_integer(text, start, start + 4), short_integer(text, start + 5, start + 7)
    day, at = _digits(text, start + 8, end)
    valid = (at == start + 10) & (text[start + 7] == text[start + 4]) & (1 <= month <= 12) & (1 <= day <= 31)
    # Years that begin in March put the leap day last. 400 more years keep the divisions positive.
    year, month = year + 400 - (month < 3), (month + 9) % 12
    seconds = 86400 * (365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 865566)
    if at < end and (text[at] == _SPACE or text[at] == _T):
        hour, minute = short_integer(text, at + 1, at + 3), short_integer(text, at + 4, at + 6)
        valid &= (text[at + 3] == _COLON) & (0 <= hour < 24) & (0 <= minute < 60)
        seconds, at = seconds + 3600 * hour + 60 * minute, at + 6
        if at < end and text[at] == _COLON:
            second, at = _digits(text, at + 1, end)
            seconds += second % 100
        if at < end and text[at] == POINT:
            at = _digits(text, at + 1, end)[1]
        at += (at < end) & (text[at] == _SPACE)
        if lower_word(text, minimum(at, end), end) == _UTC:
            at = end
        if at < end and (text[at] == _PLUS or text[at] == _MINUS):
            hour, sign = short_integer(text, at + 1, at + 3), 1 if text[at] == _PLUS else -1
            minute, at = _digits(text, at + 3 + (text[at + 3] == _COLON), end)
            seconds -= sign * (3600 * hour + 60 * (minute % 100))
        elif at < end and text[at] == _Z:
            at += 1
    return valid & (at == end), seconds


@inline
def _local_form(text: Array, first: Scalar, at: Scalar, end: Scalar, point: Scalar) -> Scalar:
    """Spots 1,5 and 1.234,5 and 3/4/2024, given the digits text[first:at] that begin them."""
    mark, second_end = text[at], _digits(text, at + 1, end)[1]
    if 1 <= at - first <= 2 and 2 <= second_end - at <= 3 and text[second_end] == mark and mark != _COMMA:
        year, year_end = _digits(text, second_end + 1, end)
        is_year = 1900 <= year <= 2100 or (mark == _SLASH and year_end - second_end == 3)
        if is_year and (year_end == end or text[year_end] == _SPACE) and _MINUS <= mark <= _SLASH:
            return LOCAL_DATE
    foreign, length = False, 3
    while first < at < end and length == 3 and (text[at] == _COMMA or text[at] == POINT):
        foreign |= text[at] != point
        length = _digits(text, at + 1, end)[1] - at - 1
        at += length + 1
    return LOCAL_NUMBER if foreign and at == end and length else TEXT


@inline
def _careful_meaning(text: Array, start: Scalar, end: Scalar, point: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    first = start + ((text[start] == _MINUS) | (text[start] == _PLUS))
    whole, at = _digits(text, first, end)
    if at == start + 4 and first == start and end - start >= 10 and (text[at] == _MINUS or text[at] == _SLASH):
        valid, seconds = _moment(text, start, end)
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
def plain_meaning(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """For a cell that needs no trimming or second look: MISSING, TEXT, or WHOLE with its value. Else UNCLEAR."""
    length, first = end - start, text[start]
    chunk = load_vector(text, start, 16)
    within = (1 << minimum(length, 16)) - 1
    if np.int64(bitmask((chunk < _ZERO) | (chunk > _NINE))) & within == 0:
        if (np.uint64(length - 1) < np.uint64(8)) & ((first != _ZERO) | (length == 1)):
            return WHOLE, short_integer(text, start, end)
        return (UNCLEAR if length else MISSING), 0
    # Whatever isn't text and begins with a digit has a sign, a point, a comma or a slash early on.
    unmarked = np.int64(bitmask(chunk < _ZERO)) & within == 0
    may_be_word = (length <= LONGEST_WORD) & (_WORD_INITIALS >> (first & 31) & 1 != 0)
    return (TEXT if (unmarked | (first > _NINE)) & (text[end - 1] > _SPACE) & (not may_be_word) else UNCLEAR), 0


@inline
def meaning(text: Array, start: Scalar, end: Scalar, point: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """For trimmed text that a delimiter follows: what it is, its value as an integer, and as a float."""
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
    # Whatever else isn't plain text has a sign, a point, a comma or a slash early on, or is all digits.
    if (others != 0) & (np.int64(bitmask((chunk >= _PLUS) & (chunk <= _SLASH))) & within == 0):
        return TEXT, 0, 0.0
    return _careful_meaning(text, start, end, point)
