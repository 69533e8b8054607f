"""Sparse rows made dense a few at a time, since a whole batch of them might not fit in memory."""

from collections.abc import Iterator

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.dense import DenseColumns
from streamlearn.native.primitives import Array


def dense_slices(columns: DenseColumns, batch: Batch, cells: int = 2**18) -> Iterator[tuple[slice, Array]]:
    """Runs of rows, each with its contiguous matrix of about this many cells."""
    step = max(cells // max(len(columns), 1), 1)
    for start in range(0, batch.rows, step):
        yield slice(start, start + step), np.ascontiguousarray(columns.matrix(batch.slice(start, start + step)))
