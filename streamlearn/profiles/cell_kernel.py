"""Recovers the cells of some rows from their features, so that it works alike on every format and on a spool."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.groups import BIN, EXACT, GROUP_SHIFT, HOUR, PAIRED, PART_BITS, holds_number
from streamlearn.features.tokens import CONSTANT_NAMESPACE
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, floats_of, prefetch, wrap32
from streamlearn.profiles.codes import BOOLEAN, CATEGORY, MISSING_CODE, TIME, code_of, number_code

# How a column's features are read: as a cell under either rule, as values of --numeric, or as items of a list, words
# or the features of a namespace.
FINE, COARSE, VALUES, ITEMS = range(4)
# The fields of a column in `Directory.columns`.
FIELDS = 5
_READING, _SEED, _ABSENT_HASH, _FALSE_HASH, _TRUE_HASH = range(FIELDS)
SLOTS = 2**12
NOT_PROFILED = -1
_SCATTER = 0x9E3779B1
_WORD = 0xFFFFFFFF
_BIN_CODES, _MANTISSA_BITS, _HOURS = 2**9, 23, 24
_ROOT_OF_TWO = math.sqrt(2)
_LINE_ITEMS = 16
_UNDO_1, _UNDO_2, _UNDO_3, _UNDO_4, _UNDO_5 = (
    pow(factor, -1, 2**32) for factor in (0xCC9E2D51, 0x1B873593, 0x85EBCA6B, 0xC2B2AE35, 5)
)


class Directory(NamedTuple):
    """Finds a feature's column: a hash table of namespaces, with linear probing, and what is known of each column."""

    namespaces: Array  # 0 in a free slot
    places: Array  # for each slot, the column's number or NOT_PROFILED
    columns: Array
    number_places: Array  # for each of `Batch.numbers`, the same
    name_bits: int
    is_open: bool  # whether a new namespace is wanted


@inline
def slot_of(namespaces: Array, namespace: Scalar) -> Scalar:
    """The slot that holds the namespace, or else the free one that it would take."""
    slot = (namespace * _SCATTER & _WORD) * SLOTS >> 32
    while namespaces[slot] != 0 and namespaces[slot] != namespace:
        slot = (slot + 1) % SLOTS
    return slot


@inline
def _rotated_right(word: Scalar, bits: Scalar) -> Scalar:
    return (word >> bits | word << (32 - bits)) & _WORD


@inline
def _before_word(state: Scalar) -> Scalar:
    """Undo the mixing that follows each of MurmurHash3's words."""
    return _rotated_right((state - 0xE6546B64) * _UNDO_5 & _WORD, 13)


@inline
def _scrambled(word: Scalar) -> Scalar:
    return _rotated_right(word * 0xCC9E2D51 & _WORD, 17) * 0x1B873593 & _WORD


@inline
def _unhashed(hashed: Scalar, high_word: Scalar, marker: Scalar, seed: Scalar) -> Scalar:
    """The low word of the number to which `murmur_pair` gives this hash. Each step of the hash can be undone."""
    state = (hashed ^ hashed >> 16) * _UNDO_4 & _WORD
    state = (state ^ state >> 13 ^ state >> 26) * _UNDO_3 & _WORD
    state = state ^ state >> 16 ^ 12
    state = _before_word(state) ^ _scrambled(marker)
    state = _before_word(state) ^ _scrambled(high_word)
    state = _before_word(state) ^ seed
    return _rotated_right(state * _UNDO_2 & _WORD, 15) * _UNDO_1 & _WORD


@inline
def _coarse_code(batch: Batch, start: Scalar, end: Scalar, seed: Scalar) -> Scalar:
    """The coarse rule leaves only hashes of a number, so a fraction becomes the middle of its bin."""
    hashed = np.int64(batch.hashes[start])
    bin_code = _unhashed(hashed, 0, BIN, seed)
    if bin_code >= _BIN_CODES:
        hour = _unhashed(hashed, 0, HOUR, seed) if end - start == 2 else _HOURS
        return code_of(TIME, hour) if hour < _HOURS else code_of(CATEGORY, hashed)
    edge = np.float64(floats_of(wrap32(bin_code << _MANTISSA_BITS)))
    if end - start == 1 or abs(edge) >= 2**32:
        return number_code(edge * _ROOT_OF_TWO)
    is_negative = np.int64(edge < 0)
    low_word = _unhashed(np.int64(batch.hashes[start + 1]), is_negative * _WORD, EXACT, seed)
    return number_code(low_word - (is_negative << 32))


@inline
def _code(batch: Batch, start: Scalar, end: Scalar, columns: Array, fields: Scalar, draw: Scalar) -> Scalar:
    """The code of the cell that has these features. One of several items stands for them all."""
    reading, hashed = columns[fields + _READING], np.int64(batch.hashes[start])
    if hashed == columns[fields + _ABSENT_HASH]:
        return MISSING_CODE
    if reading >= VALUES:
        at = start + (draw * (end - start) >> 16)
        if reading == VALUES or batch.values[at] != 1:
            return number_code(batch.values[at])
        return code_of(CATEGORY, batch.hashes[at])
    if hashed == columns[fields + _FALSE_HASH] or hashed == columns[fields + _TRUE_HASH]:
        return code_of(BOOLEAN, hashed == columns[fields + _TRUE_HASH])
    if reading == COARSE:
        return _coarse_code(batch, start, end, columns[fields + _SEED])
    if holds_number(batch.namespaces[start]):
        return number_code(batch.values[start])
    if batch.namespaces[start] & PART_BITS == HOUR << GROUP_SHIFT:
        return code_of(TIME, _unhashed(hashed, 0, HOUR, columns[fields + _SEED]))
    return code_of(CATEGORY, hashed)


@inline
def _expect_row(batch: Batch, row: Scalar) -> None:
    """Sampled rows lie far apart, and another thread wrote them."""
    for at in range(batch.offsets[row], batch.offsets[row + 1], _LINE_ITEMS):
        prefetch(batch.hashes, at)
        prefetch(batch.values, at)
        prefetch(batch.namespaces, at)


@kernel
def read_cells(batch: Batch, rows: Array, draws: Array, directory: Directory, codes: Array) -> int:
    """Fill `codes`, which is columns x rows and begins as missing. Each row has a draw, below 2^16.

    Returns -1, or the position of a feature whose namespace an open directory has to be given first.
    """
    width = len(directory.number_places)
    for sample in range(len(rows)):
        row = rows[sample]
        _expect_row(batch, rows[min(sample + 1, len(rows) - 1)])
        at, row_end = batch.offsets[row], batch.offsets[row + 1]
        while at < row_end:
            start, name = at, batch.namespaces[at] & directory.name_bits | PAIRED
            while at < row_end and batch.namespaces[at] & directory.name_bits | PAIRED == name:
                at += 1
            if batch.namespaces[start] == CONSTANT_NAMESPACE:
                continue
            slot = slot_of(directory.namespaces, np.int64(name))
            if directory.namespaces[slot] == 0 and directory.is_open:
                return int(start)
            column = directory.places[slot]
            if column != NOT_PROFILED:
                code = _code(batch, start, at, directory.columns, column * FIELDS, draws[sample])
                codes[column * len(rows) + sample] = code
        for place in range(width):
            column, number = directory.number_places[place], batch.numbers[row * width + place]
            if column != NOT_PROFILED and not math.isnan(number):
                codes[column * len(rows) + sample] = number_code(number)
    return -1
