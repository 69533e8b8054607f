"""The keys that JSON rows have had, as a tree in a hash table that a kernel can search."""

import json
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from streamlearn.errors import quote
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, load_word
from streamlearn.readers.piece import UnreadableError
from streamlearn.settings.spelling import column_name

MAX_KEYS, MAX_KEY_BYTES = 20_000, 1000
_SLOT_BITS = 16
_SLOT_MASK = 2**_SLOT_BITS - 1
# The places in a node. Its key is at text[START : START + LENGTH], and FLAGS say what its values have been.
# _FIRST_WORD has its key's first bytes, which for most keys are all.
_PARENT, _START, _LENGTH, COLUMN, FLAGS, _FIRST_WORD = range(6)
NODE = 8
# Instead of a column: a value that is not used, and one that has nothing of use inside it either.
UNUSED, SKIPPED = -1, -2
SEEN, HAS_VALUE, IN_LIST, HAS_FRACTION, HAS_KEYS = (1 << bit for bit in range(5))
ROOT = 0
_SCATTER = 0x9E3779B97F4A7C15 - 2**64


class KeyTable(NamedTuple):
    """A node for each key within each parent. A slot holds a node's number, or 0."""

    slots: Array
    nodes: Array
    text: Array

    @classmethod
    def allocate(cls) -> Self:
        """A table with only the root. Room that stays unused costs no memory."""
        nodes = np.zeros((MAX_KEYS + 1, NODE), np.int64)
        return cls(np.zeros(2**_SLOT_BITS, np.int32), nodes, np.zeros(MAX_KEYS * MAX_KEY_BYTES + 16, np.uint8))

    @inline
    def is_key_of(self, number: Scalar, parent: Scalar, text: Array, start: Scalar, end: Scalar) -> Scalar:
        """Whether a node is that of this key within this parent."""
        node = NODE * number
        is_same = (self.nodes[node + _PARENT] == parent) & (self.nodes[node + _LENGTH] == end - start)
        is_same &= self.nodes[node + _FIRST_WORD] == _word(text, start, end)
        if is_same and end - start > 8:
            shift = self.nodes[node + _START] - start
            for at in range(start + 8, end, 8):
                is_same &= _word(text, at, end) == _word(self.text, at + shift, end + shift)
        return is_same

    @inline
    def slot_of(self, parent: Scalar, text: Array, start: Scalar, end: Scalar) -> Scalar:
        """The slot that holds a key's node, or else the free one that it would take."""
        hashed = parent
        for at in range(start, end, 8):
            hashed = (hashed ^ _word(text, at, end)) * _SCATTER
            hashed ^= hashed >> 32
        slot = hashed * _SCATTER >> 64 - _SLOT_BITS & _SLOT_MASK
        while self.slots[slot] and not self.is_key_of(np.int64(self.slots[slot]), parent, text, start, end):
            slot = slot + 1 & _SLOT_MASK
        return slot


@inline
def _word(text: Array, at: Scalar, end: Scalar) -> Scalar:
    """Up to eight bytes."""
    return np.int64(load_word(text, at)) << (8 * max(8 - (end - at), 0) & 63) if end > at else 0


@kernel
def _insert(table: KeyTable, number: int) -> None:
    node = NODE * number
    start = table.nodes[node + _START]
    end = start + table.nodes[node + _LENGTH]
    table.nodes[node + _FIRST_WORD] = _word(table.text, start, end)
    table.slots[table.slot_of(table.nodes[node + _PARENT], table.text, start, end)] = number


class Keys:
    """A table that grows as keys appear. `column_of` gives the column for a dotted name, or UNUSED or SKIPPED."""

    def __init__(self, column_of: Callable[[str], int]) -> None:
        self.table = KeyTable.allocate()
        self.names = [""]
        self._column_of = column_of
        self._text_size = 0

    def add(self, parent: int, written: bytes) -> None:
        """Add a key as it stands between its quotes. Its escapes are known to be sound."""
        key = json.loads(b'"' + written + b'"', strict=False).encode(errors="replace").decode()
        name = column_name(f"{self.names[parent]}.{key}" if parent != ROOT else key)
        if len(self.names) > MAX_KEYS:
            within = quote(self.names[parent]) if parent != ROOT else "a row"
            raise UnreadableError(
                f"the keys exceed the limit of {MAX_KEYS:,}; if those within {within} are ids, "
                "write them as a list or --drop the object"
            )
        number = len(self.names)
        start = self._text_size
        self._text_size += len(written)
        self.table.text[start : self._text_size] = np.frombuffer(written, np.uint8)
        self.table.nodes[number, :FLAGS] = parent, start, len(written), self._column_of(name)
        self.names.append(name)
        _insert(self.table, number)

    @property
    def nodes(self) -> Array:
        """Those in use, in the order of `names`."""
        return self.table.nodes[: len(self.names)]
