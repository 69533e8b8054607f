"""The grammar of LIBSVM lines: `[label] [qid:n] index:value ... [# comment]`

A row gives the features of the VW line `label | index:value ...`. In libffm's lines each pair comes after a field,
as `field:index:value`, which is the feature's namespace and no part of its hash.
"""

import math

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch, skip_row
from streamlearn.features.murmur import murmur
from streamlearn.features.tokens import CONSTANT_HASH, CONSTANT_NAMESPACE, DEFAULT_LETTER, hash_name, pack_namespace
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, bitmask, load_vector, load_word, trailing_zeros, wrap32
from streamlearn.readers.label_kernel import read_line_label
from streamlearn.readers.numbers import FLOAT32_MAX, POINT, read_digits, read_number, short_integer
from streamlearn.readers.vw_kernel import (
    BAD_LABEL,
    BOM,
    LONE_CR,
    NOT_A_PAIR,
    NOT_A_TRIPLE,
    NOT_FINITE,
    NUL_BYTE,
    TOO_MANY,
    Options,
    Scratch,
)

_TAB, _LF, _CR, _SPACE, _HASH, _ZERO, _NINE, _COLON = b"\t\n\r #09:"
_QID = int.from_bytes(b"qid:", "little")


@inline
def _skip_blanks(text: Array, at: Scalar) -> Scalar:
    while text[at] == _SPACE or text[at] == _TAB or (text[at] == _CR and text[at + 1] == _LF):
        at += 1
    return at


@inline
def _read_whole_pairs(
    text: Array, at: Scalar, seed: Scalar, options: Options, batch: Batch, scratch: Scratch, count: Scalar
) -> tuple[Scalar, Scalar]:
    """The fast path, for a run of `digits:digits `. Returns where it stopped, and the new count."""
    while True:
        chunk = load_vector(text, at, 32)
        others = bitmask((chunk < _ZERO) | (chunk > _NINE)) | np.uint64(3 << 32)
        colon = at + trailing_zeros(others)
        end = at + trailing_zeros(others & (others - np.uint64(1)))
        index = short_integer(text, at, colon)
        value = short_integer(text, colon + 1, end)
        if (text[colon] != _COLON) | (text[end] != _SPACE) | (index < 0) | (value < 0):
            return at, count
        batch.hashes[count] = seed + index
        batch.values[count] = value
        scratch.name_starts[count] = at
        batch.namespaces[count] = pack_namespace(0, DEFAULT_LETTER)
        at = end + 1
        count += (value != 0) | options.keep_zeros


@inline
def _read_feature(
    text: Array,
    token: Scalar,
    colon: Scalar,
    end: Scalar,
    seed: Scalar,
    options: Options,
    batch: Batch,
    scratch: Scratch,
    count: Scalar,
) -> tuple[Scalar, Scalar]:
    """A token whose digits have a colon after them. Returns a fault or 0, and the new count."""
    index, malformed = token, NOT_A_TRIPLE if options.has_fields else NOT_A_PAIR
    batch.namespaces[count] = pack_namespace(0, DEFAULT_LETTER)
    if options.has_fields:
        batch.namespaces[count] = pack_namespace(murmur(text, token, colon, wrap32(0)), text[token])
        index = colon + 1
        colon = read_digits(text, index, end)[1]
        if colon == index or text[colon] != _COLON:
            return malformed, count
    number, after = read_number(text, colon + 1, end, np.int64(POINT))
    if after != end or end == colon + 1:
        return malformed, count
    batch.hashes[count] = hash_name(text, index, colon, seed, options.hash_all)
    batch.values[count] = number
    scratch.name_starts[count] = token
    return (0 if abs(number) <= FLOAT32_MAX else NOT_FINITE), count + ((batch.values[count] != 0) | options.keep_zeros)


@kernel
def parse_libsvm(text: Array, size: int, options: Options, batch: Batch, scratch: Scratch) -> int:
    """Fill the batch from whole lines, and return the number of rows."""
    seed = hash_name(text, 0, 0, wrap32(options.seed), 1)
    at = row = line = count = 0
    while at < size:
        line += 1
        has_bom = load_word(text, at) & 0xFFFFFF == BOM
        start = token = at = _skip_blanks(text, at + 3 * has_bom)
        fault = 0
        label = math.nan
        while text[at] != _LF and text[at] != _HASH and not fault:
            token = at
            while _ZERO <= text[at] <= _NINE:
                at += 1
            colon = at
            while text[at] > _SPACE and text[at] != _HASH:
                at += 1
            if at == token:
                fault = LONE_CR if text[at] == _CR else NUL_BYTE
            elif text[colon] == _COLON and colon > token:
                fault, count = _read_feature(text, token, colon, at, seed, options, batch, scratch, count)
            elif token == start:
                label = read_line_label(text, token, at, options.label_rule)
                fault = BAD_LABEL if math.isnan(label) else 0
            elif load_word(text, token) & 0xFFFFFFFF != _QID:
                fault = NOT_A_TRIPLE if options.has_fields else NOT_A_PAIR
            if text[at] == _SPACE and not options.hash_all and not options.has_fields:
                at, count = _read_whole_pairs(text, at + 1, seed, options, batch, scratch, count)
            at = _skip_blanks(text, at)
        blank = at == start and not fault
        while text[at] != _LF:
            at += 1
        at += 1
        if blank:
            continue

        if count - batch.offsets[row] >= MAX_ROW_FEATURES:
            fault = TOO_MANY
        if options.constant:
            batch.hashes[count] = CONSTANT_HASH
            batch.values[count] = 1.0
            batch.namespaces[count] = CONSTANT_NAMESPACE
            count += 1
        batch.labels[row] = label
        batch.importances[row] = 1.0
        batch.initials[row] = 0.0
        batch.lines[row] = line
        batch.offsets[row + 1] = count
        batch.tag_offsets[row + 1] = 0
        scratch.faults[row] = fault
        scratch.fault_starts[row] = token
        scratch.line_starts[row] = start
        if fault:
            skip_row(batch, row)
            count = batch.offsets[row]
        row += 1
    scratch.line_count[0] = line
    return row
