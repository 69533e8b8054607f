"""A spool's rows in a random order, in bounded memory."""

import math
from collections.abc import Iterator

import numpy as np

from streamlearn.batch import Batch, concatenate, take
from streamlearn.readers.spool import Spool

_WINDOW_CHUNKS = 32

# Keeps the seeds of the mixing rounds apart from those of the passes.
_FIRST_ROUND = 2**31


def rounds_to_mix(spool: Spool) -> int:
    """How often to remix a spool with blocks of one label. Each round gives a chunk rows from a window of others."""
    if not spool.has_blocks or len(spool) <= _WINDOW_CHUNKS:
        return 0
    return math.ceil(math.log(len(spool), _WINDOW_CHUNKS))


def remixed(spool: Spool, target: Spool, seed: int, number: int) -> Spool:
    """The empty `target`, filled with the spool's rows in a random order."""
    target.inherit_names(spool)
    for batch in shuffled(spool, seed, _FIRST_ROUND + number):
        target.add(batch)
    target.flush()
    return target


def shuffled(spool: Spool, seed: int, pass_number: int) -> Iterator[Batch]:
    """The spool's rows in a random order. It takes a window of chunks from all over, and mixes the window's rows."""
    random = np.random.RandomState([seed, pass_number])
    # Windows of equal size, since a small last one would end the pass on rows from a single place.
    windows = max(math.ceil(len(spool) / _WINDOW_CHUNKS), 1)
    for chunks in np.array_split(random.permutation(len(spool)), windows):
        if chunks.size:
            window = concatenate(list(spool.read(chunks.tolist())), spool)
            for rows in np.array_split(random.permutation(window.rows), chunks.size):
                yield take(window, rows)
