"""A block of rows, as readers hand it to models."""

from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

MAX_ROW_FEATURES = 2**22
# Kernels read and write whole vectors, so buffers extend this many items past their content.
SLACK = 128


class Origin(Protocol):
    """Where a batch came from, for messages and for showing features to people."""

    def place(self, line: int) -> str:
        """The file and line that an entry of `Batch.lines` stands for."""

    def feature_name(self, at: int) -> str:
        """The name of the feature at a position in `Batch.hashes`."""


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
    origin: Origin

    @classmethod
    def allocate(cls, rows: int, features: int, tag_bytes: int, origin: Origin) -> Self:
        """Buffers for a kernel to fill. Room that stays unused costs no memory."""
        batch = cls(
            np.empty(rows + 1, np.int64),
            np.empty(features + SLACK, np.uint32),
            np.empty(features + SLACK, np.float32),
            np.empty(features + SLACK, np.uint32),
            np.empty(rows, np.float64),
            np.empty(rows, np.float32),
            np.empty(rows, np.float32),
            np.empty(rows, np.int64),
            np.empty(rows + 1, np.int64),
            np.empty(tag_bytes + SLACK, np.uint8),
            origin,
        )
        batch.offsets[0] = batch.tag_offsets[0] = 0
        return batch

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
        )

    def learnable(self) -> NDArray[np.bool_]:
        """Which rows have a label and a weight."""
        return ~np.isnan(self.labels) & (self.importances > 0)

    def place(self, row: int) -> str:
        """The row's file and line."""
        return self.origin.place(int(self.lines[row]))
