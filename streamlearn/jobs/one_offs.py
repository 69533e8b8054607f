"""Finds the columns in which hardly any value comes twice, and which so teach nothing."""

from collections.abc import Iterator

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import quote
from streamlearn.features.groups import LETTER_BITS, PAIRED, PART_BITS, column_of
from streamlearn.features.layout import Kind, Layout
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, bitmask, load_vector, minimum, trailing_zeros

# Of a column whose values all differ, the sample keeps at least so many.
_SAMPLED_VALUES = 2000
_LEAST_ROWS, _LEAST_DISTINCT_SHARE, _LEAST_ROW_SHARE = 1000, 0.98, 0.5
_MOST_NAMED, _LANES = 5, 32


class OneOffs:
    """Counts the categories with the lowest hashes, so a value's repeats are seen however far apart they are."""

    def __init__(self) -> None:
        self._rows = 0
        self._highest = 2**32 - 1
        # A key is a column's number above a hash.
        self._keys, self._counts = np.zeros(0, np.int64), np.zeros(0)
        self._waiting: list[Array] = []
        self._waiting_count = 0

    def add(self, rows: Batch) -> None:
        """Take rows before their interactions, under the fine rule."""
        self._rows += rows.rows
        while self._rows * self._highest > 2 * _SAMPLED_VALUES * 2**32:
            self._highest //= 2
        keys = np.empty(rows.offsets[-1] - rows.offsets[0], np.int64)
        self._waiting.append(keys[: _sample(rows, self._highest, keys)].copy())
        self._waiting_count += len(self._waiting[-1]) + 1
        if self._waiting_count > max(len(self._keys), _SAMPLED_VALUES):
            self._count()

    def warnings(self, layout: Layout) -> Iterator[str]:
        """One for each such column, up to a few."""
        if self._rows < _LEAST_ROWS:
            return
        self._count()
        columns = self._keys >> 32
        expected = self._rows * self._highest / 2**32
        distinct, occurrences = (np.bincount(columns, each, len(layout.kinds)) for each in (None, self._counts))
        found = (distinct >= _LEAST_DISTINCT_SHARE * occurrences) & (distinct >= _LEAST_ROW_SHARE * expected)
        names = [
            name
            for (name, kind), is_found in zip(layout.kinds.items(), found, strict=True)
            if is_found and kind != Kind.TEXT
        ]
        for name in names[:_MOST_NAMED]:
            yield (
                f"nearly every value of the column {quote(name)} occurs only once, so it teaches nothing. Name it in "
                "--tag or --drop if it is a row's id, --text if it holds words, --split if several ids, "
                "or --numeric if numbers"
            )

    def _count(self) -> None:
        keys = np.concatenate([self._keys, *self._waiting])
        counts = np.append(self._counts, np.ones(len(keys) - len(self._keys)))
        is_kept = keys & 0xFFFFFFFF <= self._highest
        self._keys, places = np.unique(keys[is_kept], return_inverse=True)
        self._counts = np.bincount(places, counts[is_kept]).astype(float)
        self._waiting = []
        self._waiting_count = 0


@kernel
def _sample(batch: Batch, highest: int, keys: Array) -> int:
    count, end = 0, batch.offsets[len(batch.labels)]
    for start in range(batch.offsets[0], end, _LANES):
        low = np.int64(bitmask(load_vector(batch.hashes, start, _LANES) <= np.uint32(highest)))
        low &= (1 << minimum(end - start, _LANES)) - 1
        while low:
            at = start + trailing_zeros(low)
            low &= low - 1
            namespace = batch.namespaces[at]
            if namespace & (PART_BITS | PAIRED) == PAIRED and namespace & LETTER_BITS:
                keys[count] = column_of(namespace) << 32 | np.int64(batch.hashes[at])
                count += 1
    return count
