"""Dates and times in text, as seconds since 1970."""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, load_word, minimum
from streamlearn.readers.numbers import POINT, read_digits, short_integer
from streamlearn.readers.words import lower_word

# How to read 3/4/2024.
NO_ORDER, DAY_FIRST, MONTH_FIRST = range(3)
_UTC, _GMT, _AM, _PM = (int.from_bytes(word, "little") for word in (b"utc", b"gmt", b"am", b"pm"))
_NAMES = b"january february march april may june july august september october november december".split()
_MONTHS = np.array([int.from_bytes(name[:8], "little") for name in _NAMES])
_SPACE, _PLUS, _COMMA, _MINUS, _SLASH, _ZERO, _NINE, _COLON, _T, _Z, _BRACKET, _LOWER_A, _LOWER_Z = b" +,-/09:TZ[az"
# As in POSIX, the years from 69 to 99 are of the last century.
_PIVOT_YEAR = 69
_LONGEST_ZONE = 5


@inline
def _midnight(year: Scalar, month: Scalar, day: Scalar) -> Scalar:
    # Years that begin in March put the leap day last. 400 more years keep the divisions positive.
    year, month = year + 400 - (month < 3), (month + 9) % 12
    return 86400 * (365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 865566)


@inline
def iso_moment(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """Whether this is an ISO 8601 date, with or without a time, and its seconds in UTC. Plain cells have no other."""
    year, month = short_integer(text, start, start + 4), short_integer(text, start + 5, start + 7)
    day, at = read_digits(text, start + 8, end)
    valid = (at == start + 10) & (text[start + 7] == text[start + 4]) & (1 <= month <= 12) & (1 <= day <= 31)
    seconds = _midnight(year, month, day)
    if at < end and (text[at] == _SPACE or text[at] == _T):
        hour, minute = short_integer(text, at + 1, at + 3), short_integer(text, at + 4, at + 6)
        valid &= (text[at + 3] == _COLON) & (0 <= hour < 24) & (0 <= minute < 60)
        seconds, at = seconds + 3600 * hour + 60 * minute, at + 6
        if at < end and text[at] == _COLON:
            second, at = read_digits(text, at + 1, end)
            seconds += second % 100
        if at < end and text[at] == POINT:
            at = read_digits(text, at + 1, end)[1]
        at += (at < end) & (text[at] == _SPACE)
        if lower_word(text, minimum(at, end), end) == _UTC:
            at = end
        if at < end and (text[at] == _PLUS or text[at] == _MINUS):
            hour, sign = short_integer(text, at + 1, at + 3), 1 if text[at] == _PLUS else -1
            minute, at = read_digits(text, at + 3 + (text[at + 3] == _COLON), end)
            seconds -= sign * (3600 * hour + 60 * (minute % 100))
        elif at < end and text[at] == _Z:
            at += 1
    return valid & (at == end), seconds


@inline
def any_moment(text: Array, start: Scalar, end: Scalar, order: Scalar) -> tuple[Scalar, Scalar]:
    """The same for every spelling that has one reading, or that `order` gives one."""
    valid, seconds, at = _date(text, start, end, order)
    if valid and at < end:
        at += text[at] == _COMMA
        valid = at < end and (text[at] == _SPACE or text[at] == _T)
        is_time, since_midnight, at = _time(text, minimum(at + 1, end), end)
        offset, at = _zone(text, at, end)
        valid, seconds = valid and is_time, seconds + since_midnight - offset
    return valid and at == end, seconds


@inline
def _letters_end(text: Array, at: Scalar, end: Scalar) -> Scalar:
    while at < end and _LOWER_A <= text[at] | 0x20 <= _LOWER_Z:
        at += 1
    return at


@inline
def _field(text: Array, at: Scalar, end: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """A number or an English month: its value, its count of digits or 0 for a name, and its end. Else a count of -1."""
    value, after = read_digits(text, at, end)
    if after > at:
        return value, after - at, after
    after = _letters_end(text, at, end)
    if 3 <= after - at <= 9:
        mask = np.int64(-1) if after - at >= 8 else (1 << 8 * (after - at)) - 1
        word = (np.int64(load_word(text, at)) | 0x2020202020202020) & mask
        for month in range(12):
            if _MONTHS[month] & mask == word:
                return month + 1, 0, after
    return 0, -1, at


@inline
def _mark(text: Array, at: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """The separator between two fields or 0, and where the next begins. A space may follow a comma or a point."""
    if at >= end or not (text[at] == _SPACE or _COMMA <= text[at] <= _SLASH):
        return 0, at
    is_spaced = at + 1 < end and text[at + 1] == _SPACE
    return (np.int64(_SPACE), at + 2) if is_spaced else (np.int64(text[at]), at + 1)


@inline
def _date(text: Array, start: Scalar, end: Scalar, order: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """Whether a date begins here, its midnight, and where it ends."""
    first, first_digits, at = _field(text, start, end)
    # As in 20240305T090500.
    if first_digits == 8 and at < end and (text[at] == _T or text[at] == _SPACE):
        year, month, day = first // 10000, first // 100 % 100, first % 100
        is_time = text[at] == _T or text[at + 2] == _COLON or text[at + 3] == _COLON
        return is_time and year >= 1900 and 1 <= month <= 12 and 1 <= day <= 31, _midnight(year, month, day), at
    mark, at = _mark(text, at, end)
    second, second_digits, at = _field(text, at, end)
    other_mark, at = _mark(text, at, end)
    third, third_digits, at = _field(text, at, end)
    valid = mark > 0 and other_mark > 0 and first_digits >= 0 and 0 <= second_digits <= 2 and third_digits > 0
    if first_digits and second_digits:
        valid = valid and mark == other_mark and mark >= _MINUS
    elif not first_digits:
        valid = valid and mark == _SPACE
    year, month, day = third, second, first
    if first_digits == 4:
        year, day = first, third
        # 2024.1.5 is more likely a version.
        is_version = mark == POINT and at == end and (second_digits == 1 or third_digits == 1)
        valid = valid and third_digits <= 2 and not is_version
    else:
        if not first_digits or (second_digits and order == MONTH_FIRST):
            month, day = first, second
        valid = valid and first_digits <= 2 and first_digits + second_digits > 0
        valid = valid and (order != NO_ORDER or not first_digits or not second_digits)
        valid = valid and (third_digits == 4 or third_digits == 2)
        if third_digits == 2:
            # Likewise 1.2.24.
            valid = valid and not (mark == POINT and (first_digits == 1 or second_digits == 1))
            year += 1900 if year >= _PIVOT_YEAR else 2000
    return valid and 1 <= month <= 12 and 1 <= day <= 31, _midnight(year % 10000, month % 100, day % 100), at


@inline
def _time(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """Whether a time of day begins here, its seconds, and where it ends."""
    hour, at = read_digits(text, start, end)
    digits, minute, second = at - start, 0, 0
    valid = digits == 2
    if digits == 4 or digits == 6:
        packed = hour * 100 if digits == 4 else hour
        valid, hour, minute, second = True, packed // 10000, packed // 100 % 100, packed % 100
    elif 1 <= digits <= 2 and at < end and (text[at] == _COLON or text[at] == POINT):
        minute, after = read_digits(text, at + 1, end)
        valid, at = after == at + 3, after
        if at < end and text[at] == text[at - 3]:
            second, at = read_digits(text, at + 1, end)
    is_lone_digit = at == start + 1
    if at < end and (text[at] == POINT or text[at] == _COMMA):
        at = read_digits(text, at + 1, end)[1]
    word_start = at + (at < end and text[at] == _SPACE)
    word_end = _letters_end(text, word_start, end)
    word = lower_word(text, word_start, word_end)
    if word == _AM or word == _PM:
        valid = (valid or is_lone_digit) and 1 <= hour <= 12
        hour, at = hour % 12 + 12 * (word == _PM), word_end
    return (
        valid and hour <= 24 and minute < 60 and second <= 60,
        3600 * (hour % 100) + 60 * (minute % 100) + second % 100,
        at,
    )


@inline
def _zone(text: Array, at: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """A zone's offset in seconds, and where the zone ends. One that is only named, such as CET, has none."""
    at += at < end and text[at] == _SPACE
    word = lower_word(text, at, _letters_end(text, at, end))
    at += 3 * (word == _UTC or word == _GMT)
    offset = 0
    if at < end and (text[at] == _PLUS or text[at] == _MINUS):
        hours, after = read_digits(text, at + 1, end)
        minutes = 0
        if after - at > 3:
            hours, minutes = hours // 100, hours % 100
        elif after < end and text[after] == _COLON:
            minutes, after = read_digits(text, after + 1, end)
        offset = (3600 * (hours % 100) + 60 * (minutes % 100)) * (1 if text[at] == _PLUS else -1)
        at = after + (after < end and text[after] == _SPACE)
    after = _letters_end(text, at, end)
    is_region = after < end and (text[after] == _SLASH or text[at] == _BRACKET)
    is_abbreviation = after == end and end - at <= _LONGEST_ZONE and text[end - 1] <= _Z
    return offset, end if is_region or is_abbreviation else at
