"""The product of two matrices, in a kernel. Each sum is taken in the order of its terms, whatever the other rows."""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, broadcast, load_vector, minimum, multiply_add, store
from streamlearn.native.target import processor

# A product's numbers of rows and of columns are multiples of these.
ROW_MULTIPLE, COLUMN_MULTIPLE = 4, 32
# A tile of sums takes eight of the processor's registers, which is enough to hide the latency of an addition.
TILE_LANES = 32 if "+avx512f" in processor()[1] else 16
# A band of the right matrix with this many rows stays in the first-level cache.
_BAND_TERMS = 128


class Matrix(NamedTuple):
    """A view of some floats."""

    floats: Array
    start: Scalar
    row_step: Scalar
    column_step: Scalar


@inline
def multiply(left: Matrix, right: Matrix, product: Matrix, rows: Scalar, terms: Scalar) -> None:
    """Only `left` may be transposed. Rows are rounded up to whole tiles."""
    for column in range(0, product.row_step, TILE_LANES):
        for band in range(0, terms, _BAND_TERMS):
            for row in range(0, rows, ROW_MULTIPLE):
                _add_tile(left, right, product, row, column, band, minimum(band + _BAND_TERMS, terms))


@inline
def _add_tile(
    left: Matrix, right: Matrix, product: Matrix, row: Scalar, column: Scalar, first_term: Scalar, end_term: Scalar
) -> None:
    sums, sums_step = product.start + row * product.row_step + column, product.row_step
    first = second = third = fourth = broadcast(np.float32(0), TILE_LANES)
    if first_term:
        first = load_vector(product.floats, sums, TILE_LANES)
        second = load_vector(product.floats, sums + sums_step, TILE_LANES)
        third = load_vector(product.floats, sums + 2 * sums_step, TILE_LANES)
        fourth = load_vector(product.floats, sums + 3 * sums_step, TILE_LANES)
    at, step = left.start + row * left.row_step + first_term * left.column_step, left.row_step
    for term in range(first_term, end_term):
        lanes = load_vector(right.floats, right.start + term * right.row_step + column, TILE_LANES)
        first = multiply_add(lanes, left.floats[at], first)
        second = multiply_add(lanes, left.floats[at + step], second)
        third = multiply_add(lanes, left.floats[at + 2 * step], third)
        fourth = multiply_add(lanes, left.floats[at + 3 * step], fourth)
        at += left.column_step
    store(product.floats, sums, first)
    store(product.floats, sums + sums_step, second)
    store(product.floats, sums + 2 * sums_step, third)
    store(product.floats, sums + 3 * sums_step, fourth)
