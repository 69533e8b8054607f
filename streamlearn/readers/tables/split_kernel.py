"""Splits delimited text into cells.

Arrow's CSV reader takes several times as long, can't give the line of a bad row, and lets an unclosed quote swallow
rows without a word.
"""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, bitmask, load_vector, load_word, minimum
from streamlearn.readers.marks import append_marks
from streamlearn.readers.tables.cells import trim
from streamlearn.readers.tables.grid_kernel import OTHER_HEADER, RAGGED, STRAY_QUOTE

CASE_BITS = 0x20202020202020
LINES, CELLS, EMPTY_ROWS, UNCLOSED_LINE = range(4)
_LF, _CR, _SPACE, _QUOTE, _NINE, _BACKSLASH = b'\n\r "9\\'


class Dialect(NamedTuple):
    delimiter: int
    # In TSV a quote is usually a plain character. It counts only around a whole cell that ends on the same line.
    lenient: bool
    backslash: bool  # whether one escapes the next byte of a quoted cell
    width: int
    # A prediction must line up with its row, so a full row of empty cells then counts.
    keeps_empty_rows: bool
    header: Array  # as written, without its line ending; joined parts repeat it


class Split(NamedTuple):
    marks: Array
    cells: Array
    row_starts: Array
    lines: Array
    faults: Array
    fault_cells: Array  # for a ragged row, its number of cells
    counts: Array
    spare_cells: int  # after each whole row


@inline
def _opening_quote(text: Array, at: Scalar, delimiter: Scalar) -> Scalar:
    """The position of the quote that begins the cell, or -1."""
    while text[at] == _SPACE and delimiter != _SPACE:
        at += 1
    return at if text[at] == _QUOTE else -1


@inline
def _is_escape(text: Array, at: Scalar, backslash: Scalar) -> Scalar:
    if text[at] == _BACKSLASH:
        return backslash and (text[at + 1] == _QUOTE or text[at + 1] == _BACKSLASH)
    return text[at] == _QUOTE and text[at + 1] == _QUOTE


@inline
def _closing_quote(text: Array, opening: Scalar, limit: Scalar, backslash: Scalar) -> tuple[Scalar, Scalar]:
    """The position of the first quote that isn't escaped, or at least `limit`, and the line breaks before it."""
    at, breaks = opening + 1, 0
    while at < limit and (text[at] != _QUOTE or text[at + 1] == _QUOTE):
        breaks += text[at] == _LF
        at += 1 + _is_escape(text, at, backslash)
    return at, breaks


@kernel
def cut_records(text: Array, filled: int, delimiter: int, backslash: bool) -> int:
    """The size of the whole records, where quoted cells may hold line breaks."""
    at = size = 0
    while at < filled:
        opening = _opening_quote(text, at, delimiter)
        if 0 <= opening < filled:
            at = _closing_quote(text, opening, filled, backslash)[0]
        while at < filled and text[at] != delimiter and text[at] != _LF:
            at += 1
        if at < filled and text[at] == _LF:
            size = at + 1
        at += 1
    return size


@inline
def _quoted_cell(text: Array, start: Scalar, size: Scalar, dialect: Dialect) -> tuple[Scalar, Scalar, Scalar]:
    """The span of a quoted cell's content, the position after it, and its line breaks.

    The span is 0 where the cell isn't quoted, and -1 where its quoting is broken. Escapes are undone in place.
    """
    opening, limit = _opening_quote(text, start, dialect.delimiter), size
    if opening < 0:
        return 0, start, 0
    if dialect.lenient:
        limit = opening
        while text[limit] != _LF:
            limit += 1
    closing, breaks = _closing_quote(text, opening, limit, dialect.backslash)
    after = closing + 1
    while after < limit and text[after] != dialect.delimiter and (text[after] == _SPACE or text[after] == _CR):
        after += 1
    if closing >= limit or (text[after] != dialect.delimiter and text[after] != _LF):
        return (0, start, 0) if dialect.lenient else (-1, closing, breaks)
    source = end = opening + 1
    while source < closing:
        source += _is_escape(text, source, dialect.backslash)
        text[end] = text[source]
        source, end = source + 1, end + 1
    text[end] = _QUOTE
    return opening + 1 | end << 32, after, breaks


@inline
def _repeats_header(text: Array, at: Scalar, header: Array) -> Scalar:
    at += 3 * ((text[at] == 0xEF) & (text[at + 1] == 0xBB) & (text[at + 2] == 0xBF))
    same = 0
    while same < len(header) and text[at + same] == header[same]:
        same += 1
    return 0 < same == len(header) and (text[at + same] == _LF or text[at + same] == _CR)


@kernel
def split_records(text: Array, size: int, dialect: Dialect, split: Split) -> int:
    """List the cells of each row, and return the number of rows. It stops at a quote that swallows lines."""
    marks, quotes, count = split.marks, np.uint64(0), 0
    for base in range(0, size, 64):
        chunk = load_vector(text, base, 64)
        quotes |= bitmask(chunk == _QUOTE)
        count = append_marks(marks, count, base, bitmask((chunk == dialect.delimiter) | (chunk == _LF)))

    at = mark = row = line = count = 0
    while at < size:
        line += 1
        first, first_line, start, fault = count, line, at, 0
        passed_over = _repeats_header(text, at, dialect.header)
        while True:
            span = 0
            if quotes:
                span, after, breaks = _quoted_cell(text, at, size, dialect)
                if span < 0 and breaks:
                    split.counts[UNCLOSED_LINE], split.counts[CELLS] = line, first
                    return row
                fault, line = (STRAY_QUOTE if span < 0 else fault), line + breaks
                while marks[mark] < after:
                    mark += 1
            end: Scalar = np.int64(marks[mark])
            split.cells[count] = span if span > 0 else at | end << 32
            at, mark, count = end + 1, mark + 1, count + 1
            if text[end] == _LF:
                break
        while start < end and (text[start] == dialect.delimiter or text[start] <= _SPACE):
            start += 1
        if passed_over or (start == end and not (dialect.keeps_empty_rows and count - first == dialect.width)):
            split.counts[EMPTY_ROWS] += (start == end) & (count - first > 1)
            count = first
            continue
        split.fault_cells[2 * row] = count - first
        if not fault and count - first != dialect.width:
            fault = RAGGED
        split.row_starts[row], split.lines[row], split.faults[row] = first, first_line, fault
        count += 0 if fault else split.spare_cells
        row += 1
    split.counts[LINES], split.counts[CELLS] = line, count
    return row


@kernel
def mark_headers(text: Array, cells: Array, row_starts: Array, faults: Array, name_keys: Array) -> None:
    """Fault each row in which every cell has the length and first 7 bytes of some column name, case aside."""
    for row in range(len(faults) if len(name_keys) else 0):
        column, found = 0, faults[row] == 0
        while found and column < len(name_keys):
            cell = cells[row_starts[row] + column]
            start, end = trim(text, cell & 0xFFFFFFFF, cell >> 32)
            key = (np.int64(load_word(text, start)) | CASE_BITS) & ((1 << 8 * minimum(end - start, 7)) - 1)
            key |= minimum(end - start, 127) << 56
            found, column = False, column + 1
            for name in range(len(name_keys) if end - start and text[start] > _NINE else 0):
                found |= key == name_keys[name]
        if found:
            faults[row] = OTHER_HEADER
