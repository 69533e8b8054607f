"""How far a run has read, in a form by which a later run can tell that its input is the same."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.files.sources import Source


class Place(NamedTuple):
    """A point between two rows. The digests cover all rows before it, and don't depend on where batches end."""

    rows: int = 0  # bad ones included
    row_digest: int = 0
    feature_digest: int = 0

    def after(self, batch: Batch) -> "Place":
        """The place after these next rows."""
        span = slice(batch.offsets[0], batch.offsets[-1])
        by_row = np.column_stack([batch.labels, batch.importances, np.diff(batch.offsets)])
        # Features far outnumber rows, so they get only a sum, which costs next to nothing.
        words = batch.hashes[span], batch.values[span].view(np.uint32), batch.numbers.ravel().view(np.uint32)
        features = self.feature_digest + sum(int(each.sum(dtype=np.uint32)) for each in words)
        return Place(self.rows + batch.rows, zlib.crc32(by_row.data, self.row_digest), features % 2**32)


class Bookmark(NamedTuple):
    """The place that a run has reached, and whether the input ended there."""

    place: Place = Place()
    ended: bool = False
    # The file that holds the place: its number, its start, and the bad rows before it.
    file: int = 0
    file_start: Place = Place()
    skipped: int = 0

    @classmethod
    def from_json(cls, values: Sequence[Any]) -> Self:
        """The bookmark that JSON has turned into lists."""
        place, ended, file, file_start, skipped = values
        return cls(Place(*place), ended, file, Place(*file_start), skipped)


def stamps(sources: Sequence[Source]) -> list[list[Any]]:
    """Each file's name, size and time of writing, which survive a move to another folder. A pipe has none."""
    return [["a pipe"] if each.size is None else [Path(each.path).name, each.size, each.written] for each in sources]
