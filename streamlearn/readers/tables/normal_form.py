"""Gives one spelling to text that looks the same: composed accents, plain spaces and plain digits."""

import unicodedata

import numpy as np

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar
from streamlearn.readers.tables.grid_kernel import LISTS, SPANS, Grid

_PLAINER = dict(zip("\xa0\uff0e" + "".join(map(chr, range(0xFF10, 0xFF1A))), " .0123456789", strict=True))
# The first two bytes of combining accents, of the parts of Hangul and kana, and of the characters above.
_SUSPECTS = np.zeros((256, 256), np.uint8)
_SUSPECTS[0xCC:0xCE] = _SUSPECTS[0xE1, 0x84:0x88] = _SUSPECTS[[0xE3, 0xC2, 0xEF], [0x82, 0xA0, 0xBC]] = 1


def normalize(grid: Grid, rows: int, columns: Array, faults: Array, text_bytes: int) -> None:
    """Rewrite these columns' cells in place, in Unicode's form NFC. `text_bytes` is at least the sum of their sizes."""
    places = np.empty(text_bytes // 2 + 1, np.int64)
    gathered = np.empty(2 * text_bytes, np.uint8)
    sizes = np.zeros(2, np.int64)
    _gather(grid, rows, columns, faults, _SUSPECTS, places, gathered, sizes)
    count, size = sizes.tolist()
    if not count:
        return
    text = unicodedata.normalize("NFC", gathered[:size].tobytes().decode(errors="surrogateescape"))
    for odd, plain in _PLAINER.items():
        text = text.replace(odd, plain)
    _scatter(grid, places[:count], np.frombuffer(text.encode(errors="surrogateescape"), np.uint8))


@inline
def _is_suspect(text: Array, start: Scalar, end: Scalar, suspects: Array) -> Scalar:
    """A cell with a NUL is binary."""
    found = 0
    for at in range(start, end):
        if not text[at]:
            return False
        found |= suspects[256 * np.int64(text[at]) + text[at + 1]]
    return found > 0 and end - start > 1


@kernel
def _gather(
    grid: Grid, rows: int, columns: Array, faults: Array, suspects: Array, places: Array, gathered: Array, sizes: Array
) -> None:
    """Copy the cells that may change, each followed by a NUL, and note their places, their count and the size."""
    for row in range(rows):
        for number in range(0 if faults[row] else len(columns)):
            storage, first = grid.storage[columns[number]], grid.row_starts[row] + grid.column_starts[columns[number]]
            last = first + (storage == SPANS)
            if storage == LISTS + SPANS:
                first, last = grid.cells[first] & 0xFFFFFFFF, grid.cells[first] >> 32
            for at in range(first, last):
                start, end = grid.cells[at] & 0xFFFFFFFF, grid.cells[at] >> 32
                if _is_suspect(grid.text, start, end, suspects):
                    for byte in range(start, end + 1):
                        gathered[sizes[1] + byte - start] = grid.text[byte] if byte < end else 0
                    places[sizes[0]] = at
                    sizes[0] += 1
                    sizes[1] += end - start + 1


@kernel
def _scatter(grid: Grid, places: Array, texts: Array) -> None:
    """The rare text that has grown stays as it was."""
    source = 0
    for number in range(len(places)):
        start, end = grid.cells[places[number]] & 0xFFFFFFFF, grid.cells[places[number]] >> 32
        size = 0
        while texts[source + size]:
            size += 1
        if size <= end - start:
            for byte in range(size + (size < end - start)):
                grid.text[start + byte] = texts[source + byte]
            grid.cells[places[number]] = start | start + size << 32
        source += size + 1
