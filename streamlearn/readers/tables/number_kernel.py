"""Copies a grid's number columns into a matrix, at full precision."""

import math

import numpy as np

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, prefetch
from streamlearn.readers.numbers import FLOAT32_MAX, read_number
from streamlearn.readers.tables.cells import BOOLEAN, FRACTION, LOCAL_NUMBER, MISSING, TEXT, WHOLE, meaning, trim
from streamlearn.readers.tables.grid_kernel import (
    AMBIGUOUS_NUMBER,
    FLOATS,
    INTEGERS,
    NOT_A_NUMBER,
    NULL,
    SPANS,
    Grid,
    Work,
)


@inline
def _text_number(grid: Grid, cell: Scalar, strict: Scalar) -> tuple[Scalar, Scalar]:
    """A fault or 0, and the number. Unless `strict`, a cell that is a category counts as missing."""
    start, end = trim(grid.text, cell & 0xFFFFFFFF, cell >> 32)
    what, _, number = meaning(grid.text, start, end, grid.spelling, False)
    if what == WHOLE or what == FRACTION or (strict and what == BOOLEAN):
        return 0, number
    if what == MISSING or not strict:
        return 0, math.nan
    number, after = read_number(grid.text, start, end, grid.spelling.point)
    if what == TEXT and after == end and not math.isnan(number):
        return 0, number
    return (AMBIGUOUS_NUMBER if what == LOCAL_NUMBER else NOT_A_NUMBER), math.nan


@kernel
def fill_numbers(grid: Grid, rows: int, columns: Array, strict: Array, numbers: Array, work: Work) -> None:
    """Copy some of the grid's columns into `numbers`. A `strict` one's cells must be numbers. A bad row is all NaN."""
    width = len(columns)
    for row in range(rows):
        place = 0
        while place < width and not work.faults[row]:
            column = columns[place]
            at = grid.row_starts[row] + grid.column_starts[column]
            storage = grid.storage[column]
            prefetch(grid.cells, at + 16)
            fault = 0
            number = grid.floats[at]
            if storage == SPANS:
                fault, number = _text_number(grid, grid.cells[at], strict[place])
            elif storage != FLOATS:
                present = grid.cells[at] != NULL
                number = np.float64(grid.cells[at]) if present and storage == INTEGERS else math.nan
                fault = NOT_A_NUMBER if present and storage != INTEGERS and strict[place] else 0
            if fault or abs(number) > FLOAT32_MAX:
                work.faults[row] = fault if fault else NOT_A_NUMBER
                work.fault_cells[2 * row] = column
                work.fault_cells[2 * row + 1] = at
            numbers[row * width + place] = number
            place += 1
        for place in range(width if work.faults[row] else 0):
            numbers[row * width + place] = math.nan
