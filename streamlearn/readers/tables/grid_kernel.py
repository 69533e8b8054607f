"""Hashes a grid of cells into a batch."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch, expect_features, skip_row
from streamlearn.features.groups import DECIMAL, EXACT, HOUR, INSTANT, TRUTH, WEEKDAY
from streamlearn.features.layout import Kind
from streamlearn.features.murmur import FINISHED, QUEUE_LENGTH, HashQueue, drain
from streamlearn.features.tokens import CONSTANT_HASH, CONSTANT_NAMESPACE
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, broadcast, float_bits, prefetch, store
from streamlearn.readers.label_kernel import LabelRule, read_label
from streamlearn.readers.numbers import FLOAT32_MAX, read_number
from streamlearn.readers.tables.cell_features import Cell
from streamlearn.readers.tables.cells import (
    BOOLEAN,
    FRACTION,
    LOCAL_DATE,
    LOCAL_NUMBER,
    MISSING,
    MOMENT,
    TEXT,
    UNCLEAR,
    WHOLE,
    Spelling,
    exact_meaning,
    meaning,
    number_meaning,
    plain_meaning,
    trim,
)
from streamlearn.readers.tables.word_kernel import add_words
from streamlearn.readers.words import lower_word, means_missing

# How a column's cells are stored: a span of the text, an integer, a float's bits, or seconds since 1970.
# A list's cell is a span of further cells. A span is its start plus its end times 2^32.
# A HASHED cell is the hashes of up to two features, padded with zeros, or under the fine rule one hash or a whole
# number n as -1 - n.
SPANS, INTEGERS, FLOATS, SECONDS, HASHED, LISTS = range(6)
NULL = -(2**63)
RAGGED, STRAY_QUOTE, BAD_LABEL, BAD_WEIGHT, NOT_A_NUMBER, AMBIGUOUS_NUMBER, AMBIGUOUS_DATE, TOO_MANY, OTHER_HEADER = (
    range(1, 10)
)
_STEP = 5

_AUTOMATIC, _CATEGORICAL, _NUMERIC, _BINNED, _WORDS, _SPLIT, _MIXED = map(
    int, (Kind.AUTOMATIC, Kind.CATEGORICAL, Kind.NUMERIC, Kind.BIN, Kind.TEXT, Kind.SPLIT, Kind.NUMBER_OR_CATEGORY)
)
# What stands between and around the items of a list that is written in one cell.
_ITEM_ENDS = np.array([byte <= ord(" ") or chr(byte) in ",;|[]{}\"'" for byte in range(256)], np.uint8)
_BRACKET, _BRACE = b"[{"


class Grid(NamedTuple):
    """The cell of a row and a column is cells[row_starts[row] + column_starts[column]]."""

    text: Array
    cells: Array
    floats: Array  # the same memory as `cells`
    row_starts: Array
    column_starts: Array
    storage: Array
    spelling: Spelling


class Plan(NamedTuple):
    """The feature columns in their order, and the others, which are -1 when absent and always stored as spans."""

    columns: Array
    kinds: Array
    seeds: Array
    namespaces: Array
    label: int
    weight: int
    tag: int
    constant: bool
    is_fine: bool


class Work(NamedTuple):
    queue: HashQueue
    label_rule: LabelRule
    letters: Array  # from `letter_table`
    word: Array
    faults: Array  # for each row; the splitter may already have set it
    fault_cells: Array  # for each bad row, the column and the cell at fault
    markers: Array  # for each feature when names are wanted, and otherwise empty
    payloads: Array
    steps: Array  # from `plain_steps`


@inline
def _span(cell: Scalar) -> tuple[Scalar, Scalar]:
    return cell & 0xFFFFFFFF, cell >> 32


@inline
def hashes_in(cell: Scalar) -> Scalar:
    """How many features a HASHED cell has."""
    return 1 * (cell != 0) + (cell >> 32 != 0)


@inline
def _cell(plan: Plan, seed: Scalar, namespace: Scalar, batch: Batch, work: Work, drained: Scalar) -> Cell:
    return Cell(batch, work.queue, drained, work.markers, work.payloads, seed, namespace, plan.is_fine)


@inline
def _next_item(text: Array, at: Scalar, end: Scalar) -> tuple[Scalar, Scalar]:
    """The start and the end of the next item of a list in text. They are equal if there is none."""
    while at < end and _ITEM_ENDS[text[at]]:
        at += 1
    start = at
    while at < end and not _ITEM_ENDS[text[at]]:
        at += 1
    return start, at


@inline
def _items_in(grid: Grid, stored: Scalar, storage: Scalar, kind: Scalar) -> tuple[Scalar, Scalar]:
    """The span of the list that a cell's text holds: any under --split, or one in brackets under --numeric."""
    if storage != SPANS or (kind != _SPLIT and kind != _NUMERIC):
        return 0, 0
    start, end = _span(stored)
    start, end = trim(grid.text, start, end)
    if kind == _NUMERIC:
        return (start, end) if start < end and (grid.text[start] == _BRACKET or grid.text[start] == _BRACE) else (0, 0)
    return (0, 0) if means_missing(lower_word(grid.text, start, end)) else (start, end)


@inline
def _add_cell(
    grid: Grid, at: Scalar, stored: Scalar, storage: Scalar, kind: Scalar, place: Scalar, cell: Cell, count: Scalar
) -> tuple[Scalar, Scalar]:
    """Any cell but one of words. `place` is its place in a list, or -1. Returns a fault or 0, and the new count."""
    # Parquet's columns lie far apart, in more streams than the processor follows by itself.
    prefetch(grid.cells, at + 16)
    start = end = 0
    if storage == SPANS:
        start, end = _span(stored)
        prefetch(grid.text, start + 128)
        start, end = trim(grid.text, start, end)
        if kind == _CATEGORICAL and not grid.spelling.is_plain:
            what, whole = exact_meaning(grid.text, start, end)
            number = 0.0
        else:
            what, whole, number = meaning(grid.text, start, end, grid.spelling, kind == _CATEGORICAL)
    elif storage == FLOATS:
        what, whole, number = number_meaning(grid.floats[at])
    else:
        what = MISSING if stored == NULL else WHOLE if storage == INTEGERS else MOMENT
        whole, number = stored, np.float64(stored)
    if abs(number) == math.inf and kind != _CATEGORICAL:
        return NOT_A_NUMBER, count
    if kind == _MIXED and (what == WHOLE or what == FRACTION):
        return 0, count
    cell.begin(count)
    if what == MISSING:
        return 0, cell.add_missing(count) if place < 0 else count

    if kind == _NUMERIC or kind == _BINNED:
        if what == TEXT:
            number, after = read_number(grid.text, start, end, grid.spelling.point)
            what = FRACTION if after == end else TEXT
        if what == TEXT or what == MOMENT or what >= LOCAL_NUMBER or not abs(number) <= FLOAT32_MAX:
            return (AMBIGUOUS_NUMBER if what == LOCAL_NUMBER else NOT_A_NUMBER), count
        if kind == _NUMERIC:
            return 0, cell.add_value(count, number, max(place, 0), place < 0)
        what = FRACTION
    if what == TEXT or what >= LOCAL_NUMBER:
        if what != TEXT and kind != _CATEGORICAL:
            return (AMBIGUOUS_DATE if what == LOCAL_DATE else AMBIGUOUS_NUMBER), count
        return 0, cell.add_text(count, grid.text, start, end)
    if what == BOOLEAN:
        return 0, cell.add_category(count, np.int64(TRUTH), whole)
    if kind == _CATEGORICAL:
        marker = EXACT if what == WHOLE else INSTANT if what == MOMENT else DECIMAL
        # The last bits of a fraction depend on the program that wrote it.
        return 0, cell.add_category(count, marker, (float_bits(number) + 2048) >> 12 if what == FRACTION else whole)
    if what == MOMENT:
        count = cell.add_part(count, np.int64(HOUR), whole // 3600 % 24)
        return 0, cell.add_part(count, np.int64(WEEKDAY), (whole // 86400 + 3) % 7)
    return 0, cell.add_number(count, number, whole, what == WHOLE)


def plain_steps(grid: Grid, plan: Plan) -> Array:
    """All that the fast path needs of each column, side by side. It stops at a storage of -1, as after the last."""
    storage = np.where(plan.kinds <= _CATEGORICAL, grid.storage[plan.columns], -1)
    steps = [storage, grid.column_starts[plan.columns], plan.kinds, plan.seeds, plan.namespaces]
    return np.append(np.stack(steps, axis=1), [-1] * _STEP)


@inline
def _add_plain_cells(
    grid: Grid, plan: Plan, row: Scalar, feature: Scalar, batch: Batch, work: Work, count: Scalar, drained: Scalar
) -> tuple[Scalar, Scalar]:
    """The fast path, for a run of columns of ids and counts. Returns the next of `Plan.columns`, and the new count."""
    base, steps, step = grid.row_starts[row], work.steps, feature * _STEP
    while count - drained < QUEUE_LENGTH and steps[step] >= 0:
        storage, at = steps[step], base + steps[step + 1]
        stored = grid.cells[at]
        prefetch(grid.cells, at + 16)
        cell = _cell(plan, steps[step + 3], steps[step + 4], batch, work, drained)
        cell.begin(count)
        if storage == HASHED and (stored > 0 or not plan.is_fine):
            store(batch.hashes, count, stored)
            store(work.queue.lengths, count - drained, broadcast(np.uint32(FINISHED), 2))
            step, count = step + _STEP, count + hashes_in(stored)
            continue
        if storage == SPANS:
            start, end = _span(stored)
            prefetch(grid.text, start + 128)
            what, whole = plain_meaning(grid.text, start, end)
            if what == UNCLEAR:
                break
            if what == TEXT:
                step, count = step + _STEP, cell.add_text(count, grid.text, start, end)
                continue
        elif storage == INTEGERS:
            what, whole = MISSING if stored == NULL else WHOLE, stored
        elif storage == HASHED:
            what, whole = WHOLE if stored else MISSING, -1 - stored
        else:
            break
        if what == MISSING:
            count = cell.add_missing(count)
        elif steps[step + 2] == _AUTOMATIC:
            count = cell.add_number(count, np.float64(whole), whole, True)
        else:
            count = cell.add_category(count, np.int64(EXACT), whole)
        step += _STEP
    return step // _STEP, count


@inline
def _add_column(
    grid: Grid, plan: Plan, row: Scalar, feature: Scalar, batch: Batch, work: Work, count: Scalar, drained: Scalar
) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """The slow path, for any one column. Returns a fault or 0, its cell, and the new `count` and `drained`."""
    column = plan.columns[feature]
    kind: Scalar = plan.kinds[feature]
    storage: Scalar = grid.storage[column]
    at = grid.row_starts[row] + grid.column_starts[column]
    last, place = at + 1, -1
    if storage >= LISTS:
        at, last = _span(grid.cells[at])
        storage, kind, place = storage - LISTS, _CATEGORICAL if kind <= _CATEGORICAL or kind == _SPLIT else kind, 0
    item, items_end = _items_in(grid, grid.cells[at], storage, kind) if place < 0 else (0, 0)
    if item < items_end:
        place = 0
    if kind == _SPLIT:
        # An empty cell is an empty list.
        is_empty = item == items_end if storage == SPANS else grid.cells[at] == NULL
        kind, last = _CATEGORICAL, at if is_empty else last
    while at < last:
        stored = grid.cells[at]
        if items_end:
            start, item = _next_item(grid.text, item, items_end)
            if start == item:
                break
            stored = start | item << 32
        cell = _cell(plan, plan.seeds[feature], plan.namespaces[feature], batch, work, drained)
        if kind == _WORDS:
            count, drained = add_words(grid.text, stored, cell, work.letters, work.word, count)
        else:
            fault, count = _add_cell(grid, at, stored, storage, kind, place, cell, count)
            if fault:
                return fault, at, count, drained
        if count - drained >= QUEUE_LENGTH:
            drain(work.queue, batch.hashes, drained, count)
            drained = count
        at += not items_end
        place += 1
    return 0, at, count, drained


@inline
def _read_tag(grid: Grid, column: Scalar, grid_row: Scalar, batch: Batch, row: Scalar) -> None:
    """The column -1 gives no tag."""
    tag_at = batch.tag_offsets[row]
    if column >= 0:
        start, end = _span(grid.cells[grid.row_starts[grid_row] + grid.column_starts[column]])
        start, end = trim(grid.text, start, end)
        for at in range(start, end):
            batch.tags[tag_at + at - start] = grid.text[at]
        tag_at += end - start
    batch.tag_offsets[row + 1] = tag_at


@kernel
def read_tags(grid: Grid, column: int, first_row: int, batch: Batch) -> None:
    """Give a run of the grid's rows their tags from a column of spans. A skipped row may lack the cell."""
    for row in range(len(batch.labels)):
        _read_tag(grid, -1 if math.isnan(batch.initials[row]) else column, first_row + row, batch, row)


@inline
def _read_roles(grid: Grid, plan: Plan, batch: Batch, rule: LabelRule, row: Scalar) -> tuple[Scalar, Scalar]:
    """Store the label, weight and tag. Returns a fault or 0, and its column."""
    text, base = grid.text, grid.row_starts[row]
    batch.labels[row], batch.importances[row], batch.initials[row] = math.nan, 1.0, 0.0
    _read_tag(grid, plan.tag, row, batch, row)
    if plan.label >= 0:
        start, end = _span(grid.cells[base + grid.column_starts[plan.label]])
        start, end = trim(text, start, end)
        if not means_missing(lower_word(text, start, end)):
            batch.labels[row] = read_label(text, start, end, rule)
            if math.isnan(batch.labels[row]):
                return BAD_LABEL, plan.label
    if plan.weight >= 0:
        start, end = _span(grid.cells[base + grid.column_starts[plan.weight]])
        start, end = trim(text, start, end)
        number, after = read_number(text, start, end, grid.spelling.point)
        if not (start < after == end and 0 <= number <= FLOAT32_MAX):
            return BAD_WEIGHT, plan.weight
        batch.importances[row] = number
    return 0, 0


@kernel
def hash_grid(grid: Grid, rows: int, plan: Plan, batch: Batch, work: Work) -> None:
    """The batch has room for the most features of each cell, one for every two bytes of text, and the constants."""
    count = drained = 0
    for row in range(rows):
        fault: Scalar = np.int64(work.faults[row])
        column: Scalar = 0
        at: Scalar = 0
        if not fault:
            fault, column = _read_roles(grid, plan, batch, work.label_rule, row)
            at = grid.row_starts[row] + grid.column_starts[column]
        expect_features(batch, count)
        feature = 0
        while not fault:
            feature, count = _add_plain_cells(grid, plan, row, feature, batch, work, count, drained)
            if count - drained >= QUEUE_LENGTH:
                drain(work.queue, batch.hashes, drained, count)
                drained = count
                continue
            if feature == len(plan.columns):
                break
            column = plan.columns[feature]
            fault, at, count, drained = _add_column(grid, plan, row, feature, batch, work, count, drained)
            feature += 1

        if count - batch.offsets[row] >= MAX_ROW_FEATURES:
            fault = TOO_MANY
        if plan.constant:
            batch.hashes[count], batch.values[count], batch.namespaces[count] = CONSTANT_HASH, 1.0, CONSTANT_NAMESPACE
            work.queue.lengths[count - drained] = FINISHED
            count += 1
        batch.offsets[row + 1] = count
        if fault:
            if not work.faults[row]:
                work.fault_cells[2 * row], work.fault_cells[2 * row + 1] = column, at
            work.faults[row], count = fault, batch.offsets[row]
            drained = min(drained, count)
            skip_row(batch, row)
        if count - drained >= QUEUE_LENGTH:
            drain(work.queue, batch.hashes, drained, count)
            drained = count
    drain(work.queue, batch.hashes, drained, count)
