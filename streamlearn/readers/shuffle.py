"""A spool's rows in a random order, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from streamlearn.batch import SLACK, Batch, concatenate
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array
from streamlearn.readers.spool import Spool

_WINDOW_CHUNKS = 32


def shuffled(spool: Spool, seed: int, pass_number: int) -> Iterator[Batch]:
    """Takes chunks from all over the spool, a window at a time, and mixes the window's rows. Tags are dropped."""
    random = np.random.RandomState([seed, pass_number])
    # Windows of equal size, since a small last one would end the pass on rows from a single place.
    for chunks in np.array_split(random.permutation(len(spool)), max(-(-len(spool) // _WINDOW_CHUNKS), 1)):
        if chunks.size:
            window = concatenate(list(spool.read(chunks.tolist())), spool)
            for rows in np.array_split(random.permutation(window.rows), chunks.size):
                yield _take(window, rows)


def _take(batch: Batch, rows: Array) -> Batch:
    offsets = np.append(0, np.cumsum(batch.offsets[rows + 1] - batch.offsets[rows]))
    features = (np.empty(offsets[-1] + SLACK, array.dtype) for array in (batch.hashes, batch.values, batch.namespaces))
    by_row = (array[rows] for array in (batch.labels, batch.importances, batch.initials, batch.lines))
    no_tags = np.zeros_like(offsets), batch.tags
    taken = Batch._make([offsets, *features, *by_row, *no_tags, batch.numbers[rows], batch.origin])
    _copy_features(batch, rows, taken)
    return taken


@kernel
def _copy_features(source: Batch, rows: Array, target: Batch) -> None:
    for row in range(len(rows)):
        shift = source.offsets[rows[row]] - target.offsets[row]
        for at in range(target.offsets[row], target.offsets[row + 1]):
            target.hashes[at], target.values[at] = source.hashes[at + shift], source.values[at + shift]
            target.namespaces[at] = source.namespaces[at + shift]
