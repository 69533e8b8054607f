"""Splits lines of JSON into a grid of cells, with a column for each dotted name.

Arrow's reader needs one type for each key, can't skip a bad row or give its line, and takes several times as long.
"""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, bitmask, load_vector, load_word, trailing_zeros, where
from streamlearn.readers.tables import json_keys
from streamlearn.readers.tables.json_keys import COLUMN, FLAGS, MAX_KEY_BYTES, NODE, ROOT, SKIPPED, KeyTable
from streamlearn.readers.tables.json_values import (
    FRACTION,
    NO_LITERAL,
    NULL,
    POWER,
    read_literal,
    skip_spaces,
    string_end,
    unescape,
    with_point,
)

MAX_DEPTH = 64
# They follow the faults of `grid_kernel`.
NOT_AN_OBJECT, MALFORMED, TOO_DEEP, LONG_KEY, REPEATED_KEY, STRAY_LIST = range(10, 16)
_NEW_KEY = -1
# The places in `Split.state`. The last three describe a key that the table lacks.
AT, LINES, ROWS, CELLS, KEY_PARENT, KEY_START, KEY_END = range(7)
STATE = 7
_LF, _QUOTE, _COMMA, _COLON, _OPEN_LIST, _CLOSE_LIST, _OPEN, _CLOSE = b'\n",:[]{}'
_SPACE, _ZERO, _NINE, _BACKSLASH = b" 09\\"
_QUOTE_AND_COLON = int.from_bytes(b'":', "little")
_LAST_BIT, _LONGEST_PLAIN_KEY = np.uint64(1 << 63), 48
_BOM = int.from_bytes(b"\xef\xbb\xbf", "little")
# The node of everything within a skipped key.
_NO_NODE = -1
# Beside its column, an entry says whether its text has escapes, stands in a list, or needs a point.
_ESCAPES, _LISTED, _POINTLESS, _ENTRY_BITS = 1, 2, 4, 3


class Split(NamedTuple):
    """A block's grid. Row r has the cells from r * width on, and the items of lists come after all of those."""

    is_list: Array  # for each column
    list_columns: Array
    cells: Array
    lines: Array
    faults: Array
    fault_cells: Array  # for a bad row: the column or the place of its fault, and the start of its line
    state: Array
    # For the current row: two numbers for each value, and for each list or object that is open.
    entries: Array
    stack: Array


@inline
def _is_skipped(keys: KeyTable, node: Scalar) -> Scalar:
    return node == _NO_NODE or keys.nodes[NODE * node + COLUMN] == SKIPPED


@inline
def _note(keys: KeyTable, node: Scalar, flags: Scalar) -> None:
    if node != _NO_NODE:
        keys.nodes[NODE * node + FLAGS] |= flags


@inline
def _read_key(text: Array, at: Scalar, parent: Scalar, keys: KeyTable, split: Split) -> tuple[Scalar, Scalar, Scalar]:
    """A key and its colon. Returns a fault or 0, the key's node, and where its value or the fault is."""
    if text[at] != _QUOTE:
        return MALFORMED, _NO_NODE, at
    end = string_end(text, at + 1)[0]
    colon = skip_spaces(text, end + 1) if text[end] == _QUOTE else end
    if text[colon] != _COLON:
        return MALFORMED, _NO_NODE, colon
    if _is_skipped(keys, parent):
        return 0, _NO_NODE, skip_spaces(text, colon + 1)
    node = np.int64(keys.slots[keys.slot_of(parent, text, at + 1, end)])
    if not node:
        split.state[KEY_PARENT], split.state[KEY_START], split.state[KEY_END] = parent, at + 1, end
        return (LONG_KEY if end - at - 1 > MAX_KEY_BYTES else _NEW_KEY), _NO_NODE, at
    return 0, node, skip_spaces(text, colon + 1)


@inline
def _read_value(
    text: Array, at: Scalar, node: Scalar, in_list: Scalar, keys: KeyTable, split: Split, count: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """A string or a literal. Returns a fault or 0, where the value ends, and the new count of entries."""
    flags, has_escape, needs_point, start = json_keys.HAS_VALUE, False, False, at
    if text[at] == _QUOTE:
        start = at + 1
        end, has_escape = string_end(text, start)
        if text[end] != _QUOTE:
            return MALFORMED, end, count
        at = end + 1
    else:
        kind, at = read_literal(text, start)
        if kind == NO_LITERAL:
            return MALFORMED, at, count
        end = start if kind == NULL else at
        flags = 0 if kind == NULL else flags | json_keys.HAS_FRACTION * (kind >= FRACTION)
        needs_point = kind == POWER and not in_list
    _note(keys, node, flags | json_keys.SEEN | json_keys.IN_LIST * in_list)
    column = -1 if node == _NO_NODE else keys.nodes[NODE * node + COLUMN]
    # A null in a list keeps the places of the other items.
    if column >= 0 and (flags or in_list):
        marks = _ESCAPES * has_escape | _LISTED * in_list | _POINTLESS * needs_point
        split.entries[2 * count] = column << _ENTRY_BITS | marks
        split.entries[2 * count + 1] = start | end << 32
        count += 1
    return 0, at, count


@inline
def _read_plain_members(
    text: Array, at: Scalar, owner: Scalar, keys: KeyTable, split: Split, count: Scalar
) -> tuple[Scalar, Scalar]:
    """The fast path, outside any list: known keys with whole numbers or plain strings, each followed by a comma.

    Returns where the next key begins, and the new count of entries.
    """
    nodes, entries = keys.nodes, split.entries
    while text[at] == _QUOTE:
        chunk = load_vector(text, at + 1, 64)
        stops = bitmask((chunk == _QUOTE) | (chunk == _BACKSLASH) | (chunk == _LF)) | _LAST_BIT
        key_end = at + 1 + trailing_zeros(stops)
        if load_word(text, key_end) & 0xFFFF != _QUOTE_AND_COLON or key_end - at > _LONGEST_PLAIN_KEY:
            break
        start = key_end + 2 + (text[key_end + 2] == _SPACE)
        is_string = text[start] == _QUOTE
        start += is_string
        # The value ends at the next stop if it is a string, and else at the first byte that is no digit.
        ends = where(is_string, stops, bitmask((chunk < _ZERO) | (chunk > _NINE)) | _LAST_BIT)
        end = start + trailing_zeros(ends >> np.uint64(start - at - 1))
        is_number = (end > start) & ((text[start] != _ZERO) | (end == start + 1))
        is_whole = where(is_string, text[end] == _QUOTE, is_number) & (text[end + is_string] == _COMMA)
        node = NODE * np.int64(keys.slots[keys.slot_of(owner, text, at + 1, key_end)])
        if not (is_whole & (node > 0) & (nodes[node + COLUMN] >= 0)):
            break
        nodes[node + FLAGS] |= json_keys.SEEN | json_keys.HAS_VALUE
        entries[2 * count], entries[2 * count + 1] = nodes[node + COLUMN] << _ENTRY_BITS, start | end << 32
        at, count = end + is_string + 1, count + 1
        at += text[at] == _SPACE
    return skip_spaces(text, at), count


@inline
def _read_row(text: Array, at: Scalar, keys: KeyTable, split: Split) -> tuple[Scalar, Scalar, Scalar]:
    """List an object's values as entries. Returns a fault or 0, where the line or the fault is, and their count."""
    if text[at] != _OPEN:
        return NOT_AN_OBJECT, at, 0
    depth = lists = count = 0
    node, owner, closer = np.int64(ROOT), np.int64(ROOT), 0
    while True:
        needs_value = False
        if text[at] == _OPEN or text[at] == _OPEN_LIST:
            if depth == MAX_DEPTH:
                return TOO_DEEP, at, 0
            split.stack[2 * depth], split.stack[2 * depth + 1] = owner, closer
            depth, owner, closer = depth + 1, node, _CLOSE if text[at] == _OPEN else _CLOSE_LIST
            lists += closer == _CLOSE_LIST
            _note(keys, node, json_keys.HAS_KEYS if closer == _CLOSE else json_keys.SEEN | json_keys.IN_LIST)
            at = skip_spaces(text, at + 1)
            needs_value = text[at] != closer
        else:
            fault, at, count = _read_value(text, at, node, lists > 0, keys, split, count)
            if fault:
                return fault, at, 0
        while not needs_value:
            at = skip_spaces(text, at)
            if not depth:
                return (0 if text[at] == _LF else MALFORMED), at, count
            if text[at] == _COMMA:
                needs_value, at = True, skip_spaces(text, at + 1)
            elif text[at] == closer:
                depth, lists, at = depth - 1, lists - (closer == _CLOSE_LIST), at + 1
                owner, closer = split.stack[2 * depth], split.stack[2 * depth + 1]
            else:
                return MALFORMED, at, 0
        node = owner
        if closer == _CLOSE:
            if not lists:
                at, count = _read_plain_members(text, at, owner, keys, split, count)
            fault, node, at = _read_key(text, at, owner, keys, split)
            if fault:
                return fault, at, 0


@inline
def _fill_row(text: Array, count: Scalar, split: Split) -> tuple[Scalar, Scalar]:
    """Put the entries in their cells. Returns a fault or 0, and its column."""
    cells, base = split.cells, split.state[ROWS] * len(split.is_list)
    for column in range(len(split.is_list)):
        cells[base + column] = 0
    for entry in range(count):
        code, span = split.entries[2 * entry], split.entries[2 * entry + 1]
        column = code >> _ENTRY_BITS
        if code & (_ESCAPES | _POINTLESS):
            start, end = span & 0xFFFFFFFF, span >> 32
            span = start | unescape(text, start, end) << 32 if code & _ESCAPES else with_point(text, start) | end << 32
            split.entries[2 * entry + 1] = span
        if split.is_list[column]:
            cells[base + column] += 1
        elif code & _LISTED or cells[base + column]:
            return (STRAY_LIST if code & _LISTED else REPEATED_KEY), column
        else:
            cells[base + column] = span
    # So far a list's cell is its length. It starts as an empty span of the room for its items, and grows.
    for place in range(len(split.list_columns)):
        cell, first = base + split.list_columns[place], split.state[CELLS]
        split.state[CELLS] += cells[cell]
        cells[cell] = first | first << 32
    for entry in range(count if len(split.list_columns) else 0):
        column = split.entries[2 * entry] >> _ENTRY_BITS
        if split.is_list[column]:
            cells[cells[base + column] >> 32] = split.entries[2 * entry + 1]
            cells[base + column] += 1 << 32
    return 0, 0


@kernel
def split_objects(text: Array, size: int, keys: KeyTable, split: Split) -> int:
    """Go on from `Split.state`. Returns 0 at the end, or 1 before a line with a key that has to be added first."""
    state = split.state
    while state[AT] < size:
        start = skip_spaces(text, state[AT] + 3 * (load_word(text, state[AT]) & 0xFFFFFF == _BOM))
        at = start
        if text[at] != _LF:
            fault, at, count = _read_row(text, start, keys, split)
            if fault == _NEW_KEY:
                return 1
            row, detail = state[ROWS], at
            if not fault:
                fault, detail = _fill_row(text, count, split)
            split.faults[row], split.lines[row] = fault, state[LINES] + 1
            split.fault_cells[2 * row], split.fault_cells[2 * row + 1] = detail, start
            state[ROWS] += 1
        while text[at] != _LF:
            at += 1
        state[AT], state[LINES] = at + 1, state[LINES] + 1
    return 0
