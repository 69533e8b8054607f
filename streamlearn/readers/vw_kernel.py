"""The grammar of Vowpal Wabbit lines: `[label [importance [initial]]] [tag]|namespace[:weight] name[:value] ...`"""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch, expect_features, skip_row
from streamlearn.features.murmur import FINISHED, QUEUE_LENGTH, QUEUED_BYTES, HashQueue, drain, enqueue, murmur
from streamlearn.features.tokens import CONSTANT_HASH, CONSTANT_NAMESPACE, DEFAULT_LETTER, hash_name, pack_namespace
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import (
    Array,
    Scalar,
    bitmask,
    broadcast,
    load_vector,
    load_word,
    minimum,
    prefetch,
    store,
    trailing_zeros,
    wrap32,
)
from streamlearn.readers.label_kernel import AMOUNT, MATCH, LabelRule, read_line_label
from streamlearn.readers.marks import append_marks
from streamlearn.readers.numbers import FLOAT32_MAX, POINT, read_number, short_integer

(
    NO_BAR,
    BAD_LABEL,
    BAD_IMPORTANCE,
    BAD_INITIAL,
    LONG_HEADER,
    TAB_IN_HEADER,
    BAD_NAMESPACE,
    NO_VALUE,
    STRAY_TEXT,
    NOT_FINITE,
    BAR_IN_TEXT,
    NUL_BYTE,
    LONE_CR,
    TOO_MANY,
    NOT_A_PAIR,
    NOT_A_TRIPLE,
) = range(1, 17)

_TAB, _LF, _CR, _SPACE, _QUOTE, _NINE, _COLON, _BAR = b"\t\n\r '9:|"
# Few enough for the text and its marks to stay in the fastest cache from the first pass to the second.
_WINDOW_BYTES = 2**13
_FILLED = 32
_ONE, _ZERO, _MINUS_ONE = (int.from_bytes(label, "little") for label in (b"1 |", b"0 |", b"-1 |"))
BOM = int.from_bytes(b"\xef\xbb\xbf", "little")


class Options(NamedTuple):
    """The settings that shape a line's features and its label."""

    seed: int
    hash_all: bool
    constant: bool
    keep_zeros: bool
    has_fields: bool  # only for libffm
    label_rule: LabelRule


class Scratch(NamedTuple):
    """The parser's working arrays, and what it reports besides the batch."""

    marks: Array  # where the window's delimiters are
    queue: HashQueue
    name_starts: Array  # for each feature, where its token begins
    line_starts: Array  # for each row
    faults: Array  # for each row, 0 or why it was skipped
    fault_starts: Array  # for each skipped row, where the token at fault begins
    line_count: Array
    has_controls: Array


@inline
def _window_end(text: Array, start: Scalar, size: Scalar) -> Scalar:
    """The end of the first line that reaches a window's length past `start`."""
    end = minimum(start + _WINDOW_BYTES, size) - 1
    while bitmask(load_vector(text, end, 64) == _LF) == 0:
        end += 64
    return end + trailing_zeros(bitmask(load_vector(text, end, 64) == _LF)) + 1


@inline
def _find_marks(text: Array, base: Scalar, end: Scalar, marks: Array) -> Scalar:
    """List the delimiters. Returns whether there are other control bytes, which VW trims from the ends of names."""
    count = 0
    controls = np.uint64(0)
    while base < end:
        prefetch(text, base + 2048)
        chunk = load_vector(text, base, 64)
        blanks = (chunk == _SPACE) | (chunk == _LF) | (chunk == _TAB) | (chunk == _CR) | (chunk == 0)
        found = bitmask(blanks | (chunk == _COLON) | (chunk == _BAR))
        controls |= bitmask(chunk < _SPACE) & ~found
        count = append_marks(marks, count, base, found)
        base += 64
    return controls != 0


@inline
def _read_header(text: Array, start: Scalar, end: Scalar, batch: Batch, row: Scalar, rule: LabelRule) -> Scalar:
    """Store the label, importance, initial score and tag. Returns a fault or 0, and where the token at fault begins."""
    batch.labels[row] = math.nan
    batch.importances[row] = 1.0
    batch.initials[row] = 0.0
    tag_at = batch.tag_offsets[row]
    batch.tag_offsets[row + 1] = tag_at
    word = np.int64(load_word(text, start) & 0xFFFFFFFF)
    is_minus_one = (word == _MINUS_ONE) & (rule.mode != AMOUNT)
    if ((word & 0xFFFFFF == _ONE) | (word & 0xFFFFFF == _ZERO) | is_minus_one) & (rule.mode != MATCH):
        # The usual headers, read with no branch that depends on the label.
        batch.labels[row] = np.int64(word & 0xFF == _ONE & 0xFF) - np.int64(word == _MINUS_ONE)
        return 0, start
    last = end
    while last > start and (text[last - 1] == _SPACE or text[last - 1] == _TAB):
        last -= 1
    position = 0
    at = start
    while at < last:
        if text[at] == _SPACE:
            at += 1
            continue
        token = at
        while at < last and text[at] != _SPACE:
            if text[at] == _TAB:
                return TAB_IN_HEADER, token
            at += 1
        if at == end or (at == last and text[token] == _QUOTE):
            for source in range(token + (text[token] == _QUOTE), at):
                batch.tags[tag_at] = text[source]
                tag_at += 1
            batch.tag_offsets[row + 1] = tag_at
            break
        if position == 0:
            batch.labels[row] = read_line_label(text, token, at, rule)
            if math.isnan(batch.labels[row]):
                return BAD_LABEL, token
        else:
            number, after = read_number(text, token, at, np.int64(POINT))
            valid = (after == at) & (abs(number) <= FLOAT32_MAX)
            if position == 1 and valid and number >= 0:
                batch.importances[row] = number
            elif position == 2 and valid:
                batch.initials[row] = number
            else:
                return (BAD_IMPORTANCE if position == 1 else BAD_INITIAL if position == 2 else LONG_HEADER), token
        position += 1
    return 0, start


@inline
def _read_value(text: Array, start: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """What follows a colon, up to the next delimiter: a fault or 0, and the number, or NaN if it is text."""
    if text[end] != _COLON:
        whole = short_integer(text, start, end)
        if whole >= 0:
            return 0, np.float64(whole)
        if start == end:
            return NO_VALUE, 0.0
    number, after = read_number(text, start, end, np.int64(POINT))
    if after == start:
        return 0, math.nan
    if after != end or text[end] == _COLON:
        return STRAY_TEXT, 0.0
    return (0 if abs(number) <= FLOAT32_MAX else NOT_FINITE), number


@inline
def _read_names(
    text: Array, mark: Scalar, batch: Batch, scratch: Scratch, count: Scalar, drained: Scalar, seed: Scalar
) -> tuple[Scalar, Scalar]:
    """The fastest path, for a run of short names without values. It takes and returns what `_read_common` does."""
    marks, queue, first = scratch.marks, scratch.queue, count - drained
    slot, end = first, np.int64(marks[mark - 1])
    while slot < QUEUE_LENGTH:
        start, end = end + 1, np.int64(marks[mark + slot - first])
        name, stop = load_vector(text, start, 16), text[end]
        first_letter = trailing_zeros(bitmask(name > _NINE) | 2**16)
        if (first_letter >= end - start) | (end - start > QUEUED_BYTES) | (stop == _COLON):
            break
        store(queue.tails, 4 * slot, name)
        queue.lengths[slot] = end - start
        slot += 1
        if stop != _SPACE:
            break
    for at in range(0, slot - first, _FILLED):
        store(batch.hashes, count + at, broadcast(wrap32(seed), _FILLED))
        store(batch.values, count + at, broadcast(np.float32(1), _FILLED))
        store(scratch.name_starts, count + at, load_vector(marks, mark - 1 + at, _FILLED) + 1)
    return mark + slot - first, drained + slot


@inline
def _read_common(
    text: Array,
    mark: Scalar,
    batch: Batch,
    scratch: Scratch,
    count: Scalar,
    drained: Scalar,
    seed: Scalar,
    keep_zeros: Scalar,
) -> tuple[Scalar, Scalar]:
    """The fast path, for a run of `name` and `name:digits` of weight 1. Returns the next mark and the new count.

    It stops before a name that might be all digits, and at a full queue.
    """
    marks = scratch.marks
    slot = count - drained
    end = np.int64(marks[mark - 1])
    while slot < QUEUE_LENGTH:
        start = end + 1
        name_end = end = np.int64(marks[mark])
        if trailing_zeros(bitmask(load_vector(text, start, 16) > _NINE) | 2**62) >= end - start:
            break
        stop = text[end]
        whole = 1
        if stop == _COLON:
            end = np.int64(marks[mark + 1])
            stop = text[end]
            whole = short_integer(text, name_end + 1, end)
            if (whole < 0) | (stop == _COLON):
                break
            mark += 1
        mark += 1
        batch.hashes[drained + slot] = enqueue(scratch.queue, slot, text, start, name_end, seed)
        batch.values[drained + slot] = whole
        scratch.name_starts[drained + slot] = start
        slot += (whole != 0) | keep_zeros
        if stop != _SPACE:
            break
    return mark, drained + slot


@inline
def _read_feature(text: Array, mark: Scalar, marks: Array, seed: Scalar, hash_all: Scalar) -> Scalar:
    """Any one feature. Returns a fault or 0, the next mark, the hash, and the value: NaN if the token is text."""
    start = marks[mark - 1] + 1
    name_end = np.int64(marks[mark])
    whole = -1 if hash_all else short_integer(text, start, name_end)
    hashed = wrap32(seed + whole) if whole >= 0 else hash_name(text, start, name_end, seed, hash_all)
    if text[name_end] != _COLON:
        return 0, mark + 1, hashed, math.nan
    mark += 1
    fault, number = _read_value(text, name_end + 1, np.int64(marks[mark]))
    if math.isnan(number) and not fault:
        while text[marks[mark]] == _COLON:
            mark += 1
        fault = BAR_IN_TEXT if text[marks[mark]] == _BAR else 0
        hashed = hash_name(text, name_end + 1, np.int64(marks[mark]), hashed, hash_all)
    return fault, mark + 1, hashed, number


@inline
def _read_namespace(
    text: Array, mark: Scalar, options: Options, batch: Batch, scratch: Scratch, count: Scalar, drained: Scalar
) -> Scalar:
    """Store the features from a bar to the next, or to the line's end.

    Returns a fault or 0, where its token begins, and the new `mark`, `count` and `drained`.
    """
    marks = scratch.marks
    first = count
    token = marks[mark - 1] + 1
    end = np.int64(marks[mark])
    named = end > token
    seed = name_hash = murmur(text, token, end, wrap32(0))
    if (options.seed != 0) | (text[token] <= _NINE) | (scratch.has_controls[0] != 0):
        seed = hash_name(text, token, end, wrap32(options.seed), options.hash_all | (not named))
    namespace = broadcast(wrap32(pack_namespace(name_hash, text[token] if named else DEFAULT_LETTER)), 32)
    fault = anonymous = 0
    weight = np.float32(1)
    mark += 1
    if text[end] == _COLON:
        fault, number = _read_value(text, end + 1, np.int64(marks[mark]))
        fault = BAD_NAMESPACE if fault or not named or math.isnan(number) else 0
        weight = np.float32(number)
        mark += 1
    common = (weight == 1) & (scratch.has_controls[0] == 0)

    while not fault and (text[marks[mark - 1]] == _SPACE or text[marks[mark - 1]] == _TAB):
        if count - drained >= QUEUE_LENGTH:
            drain(scratch.queue, batch.hashes, drained, count)
            drained = count
        token = marks[mark - 1] + 1
        before = mark
        if token == marks[mark] and text[token] != _COLON:
            mark += 1
        elif common:
            mark, count = _read_names(text, mark, batch, scratch, count, drained, seed)
            if text[marks[mark - 1]] == _SPACE:
                mark, count = _read_common(text, mark, batch, scratch, count, drained, seed, options.keep_zeros)
        if mark == before:
            fault, mark, hashed, number = _read_feature(text, mark, marks, seed, options.hash_all)
            # As in VW, the namespace's weight doesn't apply to `name:text`.
            value = weight if mark == before + 1 else np.float32(1)
            if not math.isnan(number):
                value = weight * np.float32(number)
                if text[token] == _COLON:
                    hashed = wrap32(seed + anonymous)
                    anonymous += 1
            if abs(value) > FLOAT32_MAX:
                fault = NOT_FINITE
            batch.hashes[count] = hashed
            batch.values[count] = value
            scratch.name_starts[count] = token
            scratch.queue.lengths[count - drained] = FINISHED
            count += (value != 0) | (options.keep_zeros & (weight != 0))
    while first < count:
        store(batch.namespaces, first, namespace)
        first += 32
    return fault, token, mark, count, drained


@kernel
def parse_lines(text: Array, size: int, options: Options, batch: Batch, scratch: Scratch) -> int:
    """Fill the batch from whole lines, and return the number of rows. There is room for a feature every two bytes."""
    marks = scratch.marks
    at = mark = row = line = count = drained = window_end = 0
    while at < size:
        if at == window_end:
            mark = 0
            window_end = _window_end(text, at, size)
            scratch.has_controls[0] = _find_marks(text, at, window_end, marks)
        line += 1
        expect_features(batch, count)
        if load_word(text, at) & 0xFFFFFF == BOM:
            at += 3
        while text[marks[mark]] != _BAR and text[marks[mark]] != _LF and text[marks[mark]] != 0:
            mark += 1
        end = np.int64(marks[mark])
        mark += 1
        scratch.line_starts[row] = at
        if text[end] == _BAR:
            fault, token = _read_header(text, at, end, batch, row, options.label_rule)
        else:
            while text[at] == _SPACE or text[at] == _TAB or text[at] == _CR:
                at += 1
            if text[at] == _LF:
                at += 1
                continue
            fault = NO_BAR if text[end] == _LF else NUL_BYTE
            token = at
        while text[end] == _BAR and not fault:
            fault, token, mark, count, drained = _read_namespace(text, mark, options, batch, scratch, count, drained)
            end = np.int64(marks[mark - 1])

        if text[end] == 0:
            fault = NUL_BYTE
        elif text[end] == _CR and text[end + 1] != _LF:
            fault = LONE_CR
        elif count - batch.offsets[row] >= MAX_ROW_FEATURES:
            fault = TOO_MANY
        while text[marks[mark - 1]] != _LF:
            mark += 1
        at = marks[mark - 1] + 1

        if fault:
            count = batch.offsets[row]
            drained = min(drained, count)
            skip_row(batch, row)
            scratch.fault_starts[row] = token
        elif options.constant:
            batch.hashes[count] = CONSTANT_HASH
            batch.values[count] = 1.0
            batch.namespaces[count] = CONSTANT_NAMESPACE
            scratch.queue.lengths[count - drained] = FINISHED
            count += 1
        if count - drained >= QUEUE_LENGTH:
            drain(scratch.queue, batch.hashes, drained, count)
            drained = count
        scratch.faults[row] = fault
        batch.lines[row] = line
        batch.offsets[row + 1] = count
        row += 1
    drain(scratch.queue, batch.hashes, drained, count)
    scratch.line_count[0] = line
    return row
