"""Predictions as lines of text, as Vowpal Wabbit writes them."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.tokens import name_bytes
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, minimum

_MOST_BYTES = 32
_MOST_DECIMALS = 18
_LF, _CR, _SPACE, _MINUS, _POINT, _ZERO, _COLON, _LOWER_A, _LOWER_E, _LOWER_N = b"\n\r -.0:aen"


class Style(Protocol):
    """A named tuple that kernels inline."""

    def write(self, text: Array, at: Scalar, number: Scalar) -> Scalar:
        """Write a number in under 30 bytes, and return where it ends."""


class _Cells(NamedTuple):
    """A line has `width` cells. Each is a name, a number, or both with a colon between."""

    width: int
    numbers: Array
    style: Style
    choices: Array  # each cell's name, by its number
    name_offsets: Array
    names: Array


@inline
def write_digits(text: Array, at: Scalar, number: Scalar, decimals: Scalar) -> Scalar:
    """Write a whole number, with a point before its last `decimals` digits. Returns where it ends."""
    digits = decimals + 1
    rest = number // np.uint64(10 ** min(decimals, 18) * 10)
    while rest:
        digits += 1
        rest //= np.uint64(10)
    end = at + digits + (decimals > 0)
    for place in range(digits):
        text[end - 1 - place - (0 < decimals <= place)] = _ZERO + number % np.uint64(10)
        number //= np.uint64(10)
    if decimals:
        text[end - 1 - decimals] = _POINT
    return end


@inline
def _write_number(text: Array, at: Scalar, number: Scalar, is_probability: Scalar) -> Scalar:
    """Write six decimals, and one more for each leading zero of the number, or of a probability's complement."""
    text[at] = _MINUS  # which the digits overwrite, unless the number is negative
    at += number < 0
    size = abs(number)
    exponent = 0
    if not is_probability and (size >= 1e12 or 0 < size < 1e-12):
        exponent = math.floor(math.log10(size))
        size /= math.pow(10.0, exponent)
    decimals = 6
    scale = 1e6
    nearest = minimum(size, 1 - size) if is_probability else size
    while 0 < nearest * scale < 1e5 and decimals < _MOST_DECIMALS:
        decimals += 1
        scale *= 10
    at = write_digits(text, at, np.uint64(size * scale + 0.5), decimals)
    if exponent:
        text[at], text[at + 1] = _LOWER_E, _MINUS
        at = write_digits(text, at + 1 + (exponent < 0), np.uint64(abs(exponent)), 0)
    return at


class _Decimals(NamedTuple):
    are_probabilities: bool

    @inline
    def write(self, text: Array, at: Scalar, number: Scalar) -> Scalar:
        return _write_number(text, at, number, self.are_probabilities)


@inline
def _write_text(text: Array, at: Scalar, source: Array, start: Scalar, end: Scalar) -> Scalar:
    for place in range(start, end):
        text[at + place - start] = _SPACE if source[place] == _LF or source[place] == _CR else source[place]
    return at + end - start


@kernel
def _write_lines(batch: Batch, cells: _Cells, text: Array) -> int:
    at = 0
    for row in range(len(batch.labels)):
        if math.isnan(batch.initials[row]) or not cells.width:
            text[at], text[at + 1], text[at + 2], text[at + 3] = _LOWER_N, _LOWER_A, _LOWER_N, _SPACE
            at += 4
        else:
            for cell in range(row * cells.width, (row + 1) * cells.width):
                if len(cells.choices):
                    choice = cells.choices[cell]
                    at = _write_text(text, at, cells.names, cells.name_offsets[choice], cells.name_offsets[choice + 1])
                    text[at] = _COLON
                    at += len(cells.numbers) > 0
                if len(cells.numbers):
                    at = cells.style.write(text, at, cells.numbers[cell])
                text[at] = _SPACE
                at += 1
        end = _write_text(text, at, batch.tags, batch.tag_offsets[row], batch.tag_offsets[row + 1])
        at = end + (end > at)
        text[at - 1] = _LF
    return at


def prediction_lines(
    batch: Batch, numbers: Array | None, choices: Array | None, names: Sequence[str], *, are_probabilities: bool
) -> memoryview:
    """A line for each row: its cells, then its tag if it has one. `numbers` and `choices` are rows x cells."""
    return styled_lines(batch, numbers, choices, names, _Decimals(are_probabilities))


def styled_lines(
    batch: Batch, numbers: Array | None, choices: Array | None, names: Sequence[str], style: Style
) -> memoryview:
    """As `prediction_lines`, with the numbers in any style."""
    shaped = numbers if numbers is not None else choices
    assert shaped is not None
    encoded = [name_bytes(name) for name in names]
    cells = _Cells(
        shaped.shape[1],
        np.empty(0) if numbers is None else np.ascontiguousarray(numbers),
        style,
        np.empty(0, np.int64) if choices is None else np.ascontiguousarray(choices, np.int64),
        np.cumsum([0, *map(len, encoded)]),
        np.frombuffer(b"".join(encoded), np.uint8),
    )
    line_bytes = max(cells.width, 1) * _MOST_BYTES + len(cells.names)
    text = np.empty(line_bytes * batch.rows + batch.tag_offsets[-1] - batch.tag_offsets[0], np.uint8)
    return text[: _write_lines(batch, cells, text)].data
