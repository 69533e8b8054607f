"""Looks for damage among a model's weights, which VW neither counts nor checksums."""

import numpy as np

from streamlearn.features.tokens import CONSTANT_HASH
from streamlearn.native.primitives import Array

# --sparse_weights saves in the order of a hash table, so about every second index falls. Damage makes only a few.
_LEAST_FALLING_SHARE, _LEAST_FALLS = 0.1, 8
_PARTS = 8
# Hashed features leave a stretch empty where so many are due with a chance of e^-30.
_SURELY_DUE = 30
# How far a part's count may be from their mean, in standard deviations, for indices to count as spread evenly.
_MOST_DEVIATIONS = 5
# Numbered features use at least this share of their stretch, which is at most this share of the table.
_NUMBERED_FULLNESS, _NUMBERED_REACH = 0.9, 0.25


def disorder(indices: Array, rising: Array, *, is_sparse: bool) -> str | None:
    """What is wrong with the order of the indices, if anything. `rising` is the same, sorted."""
    if (rising[1:] == rising[:-1]).any():
        return "it has two weights for one bucket"
    falls = np.count_nonzero(indices[1:] < indices[:-1])
    if 0 < falls < max(_LEAST_FALLING_SHARE * len(indices), _LEAST_FALLS) and not is_sparse:
        return "its weights are out of order"
    return None


def missing_end(indices: Array, bits: int, hash_factor: int, *, has_constant: bool) -> str | None:
    """What shows that a trained model's rising indices have lost their end, if anything.

    >>> missing_end(np.arange(0, 2**17, 9), 18, 1, has_constant=True)
    'its evenly spread weights stop at bucket 131,067 of 262,144'
    """
    if not len(indices):
        return "it has no weights"
    last = int(indices[-1])
    if has_constant and last < CONSTANT_HASH * hash_factor % 2**bits:
        return "its weights stop before the constant's"
    # The classes' buckets of a feature go together.
    hashes, room = indices.astype(np.int64) // hash_factor, 2**bits // hash_factor
    hashes = hashes[np.diff(hashes, prepend=-1) > 0]
    span = last // hash_factor + 1
    if len(hashes) / span * (room - span) < _SURELY_DUE:
        return None
    # Features that are numbered from 0 up fill the start of the table. Only the constant would come after them.
    are_numbered = not has_constant and len(hashes) > _NUMBERED_FULLNESS * span and span < _NUMBERED_REACH * room
    counts = np.bincount(hashes * _PARTS // span, minlength=_PARTS)
    are_even = counts.min() > 0 and abs(counts - counts.mean()).max() <= _MOST_DEVIATIONS * counts.mean() ** 0.5
    if are_even and not are_numbered:
        return f"its evenly spread weights stop at bucket {last:,} of {2**bits:,}"
    return None
