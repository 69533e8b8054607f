"""The tenth of an input's rows that judge its passes, when no --validate does."""

from collections.abc import Iterable, Iterator

import numpy as np

from streamlearn.batch import Batch, take
from streamlearn.native.primitives import Array

# With fewer, the rows held out would be too few to judge by.
LEAST_ROWS = 200
_SHARE = 10
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def without_held_out(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A spool's rows, of which those held out have no weight. They are still predicted."""
    for batch in batches:
        yield batch._replace(importances=np.where(_is_held_out(batch), np.float32(0), batch.importances))


def held_out(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Only those of a spool's rows that are held out."""
    for batch in batches:
        rows = np.flatnonzero(_is_held_out(batch) & batch.learnable())
        if rows.size:
            yield take(batch, rows)


def _is_held_out(batch: Batch) -> Array:
    """By file and line, which no shuffle changes. Unlike every tenth row, they can't fall in with a cycle."""
    places: Array = batch.lines.astype(np.uint64) * _GOLDEN_RATIO
    return places < np.uint64(2**64 // _SHARE)
