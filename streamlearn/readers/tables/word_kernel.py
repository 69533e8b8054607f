"""Splits text into words: runs of letters, digits and underscores, in lower case."""

import functools

import numpy as np

from streamlearn.features.groups import WORD
from streamlearn.features.murmur import QUEUE_LENGTH, drain, enqueue
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar
from streamlearn.readers.tables.cell_features import Cell
from streamlearn.readers.words import lower_word, means_missing, put_character

WORD_BYTES = 256
# Unicode's punctuation, symbols and spaces, by whole blocks where it can be. A fixed list, unlike Python's own tables,
# gives a model the same words under every version.
_NOT_LETTERS = [
    *[(0x80, 0xA9), (0xAB, 0xB4), (0xB6, 0xB9), (0xBB, 0xBF), (0xD7, 0xD7), (0xF7, 0xF7)],
    *[(0x60C, 0x60D), (0x61B, 0x61F), (0x66A, 0x66D), (0x6D4, 0x6D4), (0x964, 0x965)],
    *[(0x2000, 0x2BFF), (0x2E00, 0x2E7F), (0x3000, 0x3004), (0x3008, 0x3020), (0x30FB, 0x30FB)],
    *[(0xFE00, 0xFE1F), (0xFE30, 0xFE6F), (0xFEFF, 0xFF0F), (0xFF1A, 0xFF20), (0xFF3B, 0xFF40), (0xFF5B, 0xFF65)],
    (0xFFE0, 0xFFFF),
]
_FIRST_EMOJI, _LAST_EMOJI = 0x1F000, 0x1FBFF
# Latin, Greek, Cyrillic and Armenian.
_CASED = [(0xC0, 0x556), (0x1E00, 0x1FFC)]


@functools.cache
def letter_table(*, is_unicode: bool) -> Array:
    """For each character, its lower case, or 0 if it is in no word. Plain cells go by bytes, and know only ASCII."""
    letters = np.arange(2**16 if is_unicode else 2**8, dtype=np.uint16)
    letters[:128] = [ord(chr(byte).lower()) * (chr(byte).isalnum() or byte == ord("_")) for byte in range(128)]
    if is_unicode:
        for first, last in _CASED:
            for code in range(first, last + 1):
                lower = chr(code).lower()
                if len(lower) == 1 and len(lower.encode()) == len(chr(code).encode()):
                    letters[code] = ord(lower)
        for first, last in _NOT_LETTERS:
            letters[first : last + 1] = 0
    return letters


@inline
def _letter(text: Array, at: Scalar, end: Scalar, letters: Array) -> tuple[Scalar, Scalar]:
    """The character here in lower case, or 0 if it is in no word; and its bytes."""
    lead = np.int64(text[at])
    if lead < 0xC0 or len(letters) <= 2**8:
        return np.int64(letters[lead]), 1
    size = min(2 + (lead >= 0xE0) + (lead >= 0xF0), end - at)
    code = lead & 0x7F >> size
    for place in range(1, size):
        code = code << 6 | text[at + place] & 0x3F
    if code < len(letters):
        return np.int64(letters[code]), size
    return (0 if _FIRST_EMOJI <= code <= _LAST_EMOJI else code), size


@inline
def add_words(
    text: Array, span: Scalar, cell: Cell, letters: Array, word: Array, count: Scalar
) -> tuple[Scalar, Scalar]:
    """Returns the new `count` and `drained`. `word` is room for one word, and a few bytes more."""
    batch, drained = cell.batch, cell.drained
    at, end = span & 0xFFFFFFFF, span >> 32
    if means_missing(lower_word(text, at, end)):
        return count, drained
    while at < end:
        start, size = at, 0
        while at < end:
            code, size = _letter(text, at, end, letters)
            if not code:
                break
            put_character(word, min(at - start, WORD_BYTES), code, size)
            at += size
        if at > start:
            length = min(at - start, WORD_BYTES)
            batch.hashes[count] = enqueue(cell.queue, count - drained, word, 0, length, cell.seed)
            batch.values[count], batch.namespaces[count] = 1, cell.namespace
            cell.note(count, np.int64(WORD), start | at << 32)
            count += 1
            if count - drained >= QUEUE_LENGTH:
                drain(cell.queue, batch.hashes, drained, count)
                drained = count
        at += size
    return count, drained
