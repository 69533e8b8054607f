"""A block of rows, as readers hand it to models."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import prefetch

MAX_ROW_FEATURES = 2**22
# Kernels read and write whole vectors, so the arrays of features extend this many items past their content.
SLACK = 128
# Where a batch has rows of several files, an entry of `lines` has the file's number from this bit on.
FILE_SHIFT = 44
# A part of a batch has at most about so many outputs in all.
_PART_OUTPUTS = 2**21


class Origin(Protocol):
    """Where a batch came from, for messages and for showing features to people."""

    def place(self, line: int) -> str:
        """The file and line that an entry of `Batch.lines` stands for."""

    def feature_name(self, at: int) -> str:
        """The name of the feature at a position in `Batch.hashes`."""

    def label_name(self, line: int, label: float) -> str:
        """The label on a line, as written."""


class Batch(NamedTuple):
    """Rows in CSR form. Readers reuse their buffers, so a batch is valid only until the next one is asked for.

    A skipped row keeps its place, so that predictions still line up with the input. It has no features and no label,
    and its `initials` entry is NaN, which makes its prediction NaN too.
    """

    offsets: NDArray[np.int64]  # a row's features are at offsets[row]:offsets[row + 1], which needn't start at 0
    hashes: NDArray[np.uint32]  # all 32 bits; a model keeps as many as it has room for
    values: NDArray[np.float32]  # finite, and never zero
    namespaces: NDArray[np.uint32]  # see features.tokens.namespace_id
    labels: NDArray[np.float64]  # NaN where there is none
    importances: NDArray[np.float32]
    initials: NDArray[np.float32]  # added to the score
    lines: NDArray[np.int64]
    tag_offsets: NDArray[np.int64]
    tags: NDArray[np.uint8]
    numbers: NDArray[np.float64]  # rows x `Schema.number_columns`, NaN where missing; no columns for a hashed model
    origin: Origin

    @property
    def rows(self) -> int:
        return len(self.labels)

    def slice(self, start: int, stop: int) -> Self:
        """A view of some rows."""
        return self._replace(
            offsets=self.offsets[start : stop + 1],
            labels=self.labels[start:stop],
            importances=self.importances[start:stop],
            initials=self.initials[start:stop],
            lines=self.lines[start:stop],
            tag_offsets=self.tag_offsets[start : stop + 1],
            numbers=self.numbers[start:stop],
        )

    def parts(self, outputs: int) -> Iterator[Self]:
        """Runs of rows that are short enough to be given this many numbers each. A block holds very many short rows."""
        step = max(_PART_OUTPUTS // max(outputs, 1), 1)
        for start in range(0, self.rows, step):
            yield self.slice(start, start + step)

    def learnable(self) -> NDArray[np.bool_]:
        """Which rows have a label and a weight."""
        return ~np.isnan(self.labels) & (self.importances > 0)

    def place(self, row: int) -> str:
        """The row's file and line."""
        return self.origin.place(int(self.lines[row]))

    def label_name(self, row: int) -> str:
        return self.origin.label_name(int(self.lines[row]), float(self.labels[row]))


def concatenate(batches: Sequence[Batch], origin: Origin) -> Batch:
    """A copy that holds these rows and nothing else, but for the slack after its features."""

    def joined(offsets_name: str, *names: str) -> list[NDArray[Any]]:
        offsets = [getattr(batch, offsets_name) for batch in batches]
        parts = [
            [getattr(batch, name)[at[0] : at[-1]] for batch, at in zip(batches, offsets, strict=True)] for name in names
        ]
        if names[0] == "hashes":
            for part in parts:
                part.append(np.zeros(SLACK, part[0].dtype))
        return [np.concatenate([[0], *map(np.diff, offsets)]).cumsum(), *map(np.concatenate, parts)]

    *by_row, numbers = (
        np.concatenate([getattr(batch, name) for batch in batches])
        for name in ("labels", "importances", "initials", "lines", "numbers")
    )
    features = joined("offsets", "hashes", "values", "namespaces")
    tags = joined("tag_offsets", "tags")
    return Batch._make([*features, *by_row, *tags, numbers, origin])


def take(batch: Batch, rows: NDArray[np.int64]) -> Batch:
    """A copy of these rows, in this order."""
    offsets, tag_offsets = (
        np.append(0, np.cumsum(at[rows + 1] - at[rows])) for at in (batch.offsets, batch.tag_offsets)
    )
    features = (np.empty(offsets[-1] + SLACK, array.dtype) for array in (batch.hashes, batch.values, batch.namespaces))
    by_row = (array[rows] for array in (batch.labels, batch.importances, batch.initials, batch.lines))
    tags = np.empty(tag_offsets[-1], np.uint8)
    taken = Batch._make([offsets, *features, *by_row, tag_offsets, tags, batch.numbers[rows], batch.origin])
    _copy_features_and_tags(batch, rows, taken)
    return taken


@kernel
def _copy_features_and_tags(source: Batch, rows: NDArray[np.int64], target: Batch) -> None:
    for row in range(len(rows)):
        shift = source.offsets[rows[row]] - target.offsets[row]
        for at in range(target.offsets[row], target.offsets[row + 1]):
            target.hashes[at], target.values[at] = source.hashes[at + shift], source.values[at + shift]
            target.namespaces[at] = source.namespaces[at + shift]
        shift = source.tag_offsets[rows[row]] - target.tag_offsets[row]
        for at in range(target.tag_offsets[row], target.tag_offsets[row + 1]):
            target.tags[at] = source.tags[at + shift]


@inline
def skip_row(batch: Batch, row: int) -> None:
    """Make a parser's latest row a skipped one."""
    batch.labels[row], batch.importances[row], batch.initials[row] = math.nan, 0.0, math.nan
    batch.offsets[row + 1], batch.tag_offsets[row + 1] = batch.offsets[row], batch.tag_offsets[row]


@inline
def expect_features(batch: Batch, count: int) -> None:
    """Prefetch the room that a parser will fill a few rows after its first `count` features."""
    for ahead in range(256, 320, 16):
        prefetch(batch.hashes, count + ahead)
        prefetch(batch.values, count + ahead)
        prefetch(batch.namespaces, count + ahead)
