"""A table's cell may give several features, such as a number's bins. To a reader they are one."""

import numpy as np

from streamlearn.batch import SLACK, Batch, Origin
from streamlearn.features.groups import BIN3, BIN6, BIN9, EXACT, GROUP_SHIFT, PART_BITS, WEEKDAY, holds_number
from streamlearn.features.layout import Kind, Layout
from streamlearn.native.primitives import Array

# Under the fine rule, the parts that follow a cell's first.
_LATER_PARTS = [part << GROUP_SHIFT for part in (EXACT, BIN3, BIN6, BIN9, WEEKDAY)]
# From here on, a float32 loses a whole number's last digits.
LEAST_ROUNDED = 2**24
_SCATTER = np.uint32(0x9E3779B1)


def by_cell(batch: Batch, layout: Layout) -> Batch:
    """The rows of a reader, in which all the features of a cell have one hash and one name.

    Interactions derived from these line up with the true ones, and have one hash for each set of cells.
    """
    if not layout.schema.is_table:
        return batch
    span = slice(batch.offsets[0], batch.offsets[-1])
    namespaces = batch.namespaces[span]
    starts = np.flatnonzero(~_continues_cell(batch, layout))
    # Numbers that share all their bins still read differently.
    own = batch.hashes[span] + holds_number(namespaces) * batch.values[span].view(np.uint32) * _SCATTER
    bounds = np.append(starts, len(namespaces))
    hashes = np.zeros(span.stop + SLACK, np.uint32)
    hashes[span] = np.add.reduceat(own, starts, dtype=np.uint32).repeat(np.diff(bounds))
    return batch._replace(hashes=hashes, origin=_Cells(batch, span.start + bounds))


def _continues_cell(batch: Batch, layout: Layout) -> Array:
    """For each feature, whether it is of the same cell as the one before it."""
    namespaces = batch.namespaces[batch.offsets[0] : batch.offsets[-1]]
    if layout.is_fine:
        return np.isin(namespaces & PART_BITS, _LATER_PARTS, kind="table")
    single = [
        layout.namespaces[name]
        for name, kind in layout.kinds.items()
        if kind == Kind.AUTOMATIC and name not in layout.schema.lists
    ]
    continues = np.zeros(len(namespaces) + 1, bool)
    continues[1:-1] = (namespaces[1:] == namespaces[:-1]) & np.isin(namespaces[1:], single)
    continues[batch.offsets - batch.offsets[0]] = False
    return continues[:-1]


class _Cells(Origin):
    """Names a feature after its cell."""

    def __init__(self, batch: Batch, bounds: Array) -> None:
        self._batch = batch
        self._bounds = bounds

    def place(self, line: int) -> str:
        return self._batch.origin.place(line)

    def label_name(self, line: int, label: float) -> str:
        return self._batch.origin.label_name(line, label)

    def feature_name(self, at: int) -> str:
        batch = self._batch
        cell = self._bounds.searchsorted(at, "right")
        start, end = self._bounds[cell - 1 : cell + 1].tolist()
        first = batch.origin.feature_name(start)
        if end - start == 1:
            return first
        column = first.rpartition("^")[0]
        if holds_number(batch.namespaces[start]) and batch.namespaces[start + 1] & PART_BITS != EXACT << GROUP_SHIFT:
            return f"{column}^{batch.values[start]!s}"
        second = batch.origin.feature_name(start + 1)
        # A whole number follows its bin, and a weekday its hour.
        is_bin = first.endswith((")", "]"))
        return second if is_bin else f"{first},{second.rpartition('^')[2]}"
