"""Exact search, a block of rows at a time.

Float32 arithmetic, which for L2 is one matrix product, gives a lower bound on every distance. Only the few rows whose
bound beats a query's worst neighbor so far are measured in full, so rounding in the bounds, which varies with the
processor and the block size, never shows in the result.
"""

from typing import NamedTuple

import numpy as np

from streamlearn.models.neighbors.space import Space
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, absolute, bitmask, load_vector, store, trailing_zeros

_LANES = 64
# An odd number of vectors, so that the lines of a block don't compete for the same places in the processor's cache.
_BLOCK_ROWS = 17 * _LANES
_TILE_QUERIES = 256
# More than float32 can lose to underflow in one distance.
_UNDERFLOW = 1e-30


class Nearest(NamedTuple):
    """Queries x k of rows and their distances, nearest first. A tie goes to the row that was learned first."""

    rows: Array
    distances: Array


def search(space: Space, rows: Array, queries: Array, k: int) -> Nearest:
    """Each query's k nearest rows. There are at least k."""
    width = len(space.means)
    queries = space.filled(queries)
    found = Nearest(np.zeros((len(queries), k), np.int64), np.full((len(queries), k), np.inf))
    # Rounding moves a float32 distance by less than this share of the two rows' distances from the origin.
    error = (width + 8) * 2.0**-23
    sketches = np.empty((width + 1, len(queries)), np.float32)
    space.sketch(queries, sketches)
    norms = sketches[-1].astype(np.float64)
    probes = sketches.T.copy()
    if space.squared:
        # |q - r|^2 = |q|^2 - 2 q.r + |r|^2, of which the first term is the same for every row.
        probes *= -2
    probes[:, -1] = space.squared - error
    shifts = (space.squared - error) * norms - _UNDERFLOW
    block = np.zeros((width + 1, _BLOCK_ROWS), np.float32)
    bounds = np.empty((_TILE_QUERIES, _BLOCK_ROWS), np.float32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        part = rows[start : start + _BLOCK_ROWS]
        space.sketch(part, block)
        for first in range(0, len(queries), _TILE_QUERIES):
            tile = slice(first, first + _TILE_QUERIES)
            if space.squared:
                np.matmul(probes[tile], block, out=bounds[: len(probes[tile])])
            else:
                _bound_l1(probes[tile], len(probes[tile]), block, width, bounds)
            best = Nearest(found.rows[tile], found.distances[tile])
            _refine(space, part, len(part), start, queries[tile], bounds, shifts[tile], 1 + error, best, k)
    return found


@kernel
def _bound_l1(probes: Array, count: int, block: Array, width: int, bounds: Array) -> None:
    for row in range(0, _BLOCK_ROWS, _LANES):
        for query in range(count):
            probe = query * (width + 1)
            sums = load_vector(block, width * _BLOCK_ROWS + row, _LANES) * probes[probe + width]
            for at in range(width):
                sums += absolute(load_vector(block, at * _BLOCK_ROWS + row, _LANES) - probes[probe + at])
            store(bounds, query * _BLOCK_ROWS + row, sums)


@inline
def _insert(best: Nearest, first: Scalar, last: Scalar, row: Scalar, distance: Scalar) -> None:
    at = last
    while at > first and best.distances[at - 1] > distance:
        best.rows[at], best.distances[at] = best.rows[at - 1], best.distances[at - 1]
        at -= 1
    best.rows[at], best.distances[at] = row, distance


@kernel
def _refine(
    space: Space,
    rows: Array,
    count: int,
    start: int,
    queries: Array,
    bounds: Array,
    shifts: Array,
    margin: float,
    best: Nearest,
    k: int,
) -> None:
    """Put the rows that are nearer than a query's worst in `best`. A bound plus its shift is at most the distance."""
    for query in range(len(shifts)):
        last = query * k + k - 1
        for base in range(0, count if best.distances[last] > 0 else 0, _LANES):
            limit = np.float32(best.distances[last] * margin - shifts[query])
            candidates = bitmask(load_vector(bounds, query * _BLOCK_ROWS + base, _LANES) <= limit)
            while candidates:
                row = base + trailing_zeros(candidates)
                candidates &= candidates - np.uint64(1)
                if row < count:
                    distance = space.distance(rows, row, queries, query)
                    if distance < best.distances[last]:
                        _insert(best, query * k, last, start + row, distance)
