"""Reads a column of spans as times, whatever the model makes of it."""

import math

from streamlearn.batch import Batch
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar
from streamlearn.readers.numbers import read_number
from streamlearn.readers.tables.cells import FRACTION, MISSING, MOMENT, WHOLE, meaning, trim
from streamlearn.readers.tables.grid_kernel import NULL, Grid

# For a missing cell, and for any other that is no time.
NO_TIME, NOT_A_TIME = NULL, NULL + 1
# The years 1973 and 5138. A smaller number is more likely a date such as 20240308, and a larger one has a finer unit.
_LEAST_SECONDS, _MOST_SECONDS = 1e8, 1e11
_MOST_NANOSECONDS, _NANOSECOND_DIGITS = 1e20, 19


@inline
def _seconds_of(number: Scalar) -> Scalar:
    """From a count of seconds, milliseconds, microseconds or nanoseconds since 1970."""
    if not _LEAST_SECONDS <= number < _MOST_NANOSECONDS:
        return NOT_A_TIME
    while number >= _MOST_SECONDS:
        number /= 1000
    return int(number)


@kernel
def read_times(grid: Grid, column: int, first_row: int, batch: Batch, takes_numbers: bool, times: Array) -> None:
    """Write the seconds since 1970 for a run of the grid's rows. A skipped row may lack the cell."""
    for row in range(len(times)):
        times[row] = NO_TIME
        if math.isnan(batch.initials[row]):
            continue
        cell = grid.cells[grid.row_starts[first_row + row] + grid.column_starts[column]]
        start, end = trim(grid.text, cell & 0xFFFFFFFF, cell >> 32)
        what, whole, number = meaning(grid.text, start, end, grid.spelling, False)
        if what == MOMENT:
            times[row] = whole
        elif takes_numbers and (what == WHOLE or what == FRACTION):
            times[row] = _seconds_of(number)
        elif takes_numbers and end - start == _NANOSECOND_DIGITS:
            # So many digits are otherwise taken for an id.
            number, after = read_number(grid.text, start, end, grid.spelling.point)
            times[row] = _seconds_of(number) if after == end else NOT_A_TIME
        elif what != MISSING:
            times[row] = NOT_A_TIME
