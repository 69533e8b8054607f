"""A spool's rows in a random order, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from streamlearn.batch import Batch, concatenate, take
from streamlearn.readers.spool import Spool

_WINDOW_CHUNKS = 32


def shuffled(spool: Spool, seed: int, pass_number: int) -> Iterator[Batch]:
    """Takes chunks from all over the spool, a window at a time, and mixes the window's rows."""
    random = np.random.RandomState([seed, pass_number])
    # Windows of equal size, since a small last one would end the pass on rows from a single place.
    for chunks in np.array_split(random.permutation(len(spool)), max(-(-len(spool) // _WINDOW_CHUNKS), 1)):
        if chunks.size:
            window = concatenate(list(spool.read(chunks.tolist())), spool)
            for rows in np.array_split(random.permutation(window.rows), chunks.size):
                yield take(window, rows)
