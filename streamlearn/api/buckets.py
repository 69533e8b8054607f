"""Chooses a table in which the columns of a matrix, which take consecutive buckets, don't meet."""

from collections.abc import Sequence

import numpy as np

# The intercept and the classes have places of their own. Past this size, no more room is taken to keep those apart.
_MOST_BITS_FOR_PLACES = 26


def bits_for(width: int, least: int, starts: Sequence[int] = (0,), constant: int | None = None) -> int:
    """The fewest bits, from `least` up, that give each of `width` columns a bucket of its own.

    The columns begin at each of the hashes `starts`. `constant` is the intercept's distance from a start.

    >>> bits_for(100, 18), bits_for(2**20, 18), bits_for(100, 18, [0, 2**18 + 50])
    (18, 20, 19)
    """
    least = min(max(least, (width - 1).bit_length()), 32)
    first = np.array(starts, np.int64)
    sizes = np.full(len(first), width)
    if constant is not None:
        first = np.append(first, first + constant)
        sizes = np.append(sizes, np.ones_like(sizes))
    for bits in range(least, _MOST_BITS_FOR_PLACES + 1):
        places = first % 2**bits
        order = places.argsort()
        room = np.diff(places[order], append=places.min() + 2**bits)
        if (room >= sizes[order]).all():
            return bits
    return max(least, min((width * len(starts) - 1).bit_length() + 1, _MOST_BITS_FOR_PLACES))
