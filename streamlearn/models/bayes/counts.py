"""How much of each hashed feature each class has had."""

from collections.abc import Mapping

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.arrays import require_counts, stored_ids
from streamlearn.models.memory import require_memory, zeroed_floats
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, prefetch, where

_WAY_OUT = "use a smaller -b"
_PREFETCH_AHEAD = 24


class Counts:
    """Sums each class's values in each bucket, or with `by_presence`, counts its rows that have one above 0.

    Each class has a table of its own, so that a feature costs one fetch, and room for more classes costs no memory.
    With `by_namespace`, it notes the namespace of each bucket's first feature.
    """

    def __init__(self, bits: int, *, by_presence: bool, by_namespace: bool) -> None:
        require_memory(16 << bits, _WAY_OUT)
        self._buckets = 2**bits
        self._by_presence = by_presence
        self._by_namespace = by_namespace
        self._tables = self._room = np.empty((0, self._buckets))
        self._namespaces = np.zeros(self._buckets if by_namespace else 0, np.uint32)
        # A model that only predicts never needs the tables.
        self._stored: dict[str, Array] | None = None

    def add(self, batch: Batch, classes: Array, class_count: int) -> None:
        """Count each row for its class. Rows of the class -1 are passed over."""
        self._reserve(class_count)
        if self._by_namespace:
            self._note_namespaces(batch, classes)
        _count(self._tables, self._buckets, batch, classes, self._by_presence)

    def arrays(self) -> dict[str, Array]:
        """The used buckets, by rising index."""
        if self._stored is not None:
            return self._stored
        used = np.zeros(self._buckets, bool)
        for table in self._tables:
            used |= table > 0
        indices = np.flatnonzero(used)
        arrays = {"indices": indices.astype(np.uint32), "counts": np.ascontiguousarray(self._tables.T[indices])}
        if self._by_namespace:
            arrays["namespaces"] = self._namespaces[indices]
        return arrays

    def restore(self, arrays: Mapping[str, Array], class_count: int) -> None:
        """Load what `arrays` gave. Impossible counts raise a ValueError."""
        indices = stored_ids(arrays["indices"], rising=True)
        counts = arrays["counts"]
        require_counts(counts)
        fits = counts.dtype == np.float64 and counts.shape == (len(indices), class_count)
        if not fits or indices.max(initial=0) >= self._buckets:
            raise ValueError("its counts don't fit its settings")
        self._stored = {"indices": indices, "counts": counts}
        if self._by_namespace:
            self._stored["namespaces"] = stored_ids(arrays["namespaces"]).reshape(len(indices))

    def absorb(self, arrays: Mapping[str, Array], class_places: Array, class_count: int) -> None:
        """Add stored counts, whose classes have these numbers here."""
        self._reserve(class_count)
        indices = arrays["indices"]
        for label, counts in zip(class_places.tolist(), arrays["counts"].T, strict=True):
            self._tables[label][indices] += counts
        if self._by_namespace:
            self._claim(indices, arrays["namespaces"])

    def _reserve(self, class_count: int) -> None:
        """Make a table for each class, and move any stored counts into them."""
        if class_count > len(self._tables):
            way_out = f"each of its {class_count:,} classes has a table, so {_WAY_OUT}"
            require_memory(8 * self._buckets * class_count, way_out)
        if class_count > len(self._room):
            size = max(class_count, 2, len(self._room) * 3 // 2)
            self._room = zeroed_floats(2 * size * self._buckets, _WAY_OUT).view(np.float64).reshape(size, -1)
            self._room[: len(self._tables)] = self._tables
        self._tables = self._room[:class_count]
        stored = self._stored
        if stored is not None:
            self._stored = None
            self.absorb(stored, np.arange(stored["counts"].shape[1]), class_count)

    def _note_namespaces(self, batch: Batch, classes: Array) -> None:
        span = slice(batch.offsets[0], batch.offsets[-1])
        learned = np.repeat(classes >= 0, np.diff(batch.offsets))
        self._claim(batch.hashes[span][learned] & (self._buckets - 1), batch.namespaces[span][learned])

    def _claim(self, indices: Array, namespaces: Array) -> None:
        """Give each bucket that has no namespace the first one listed for it."""
        free = np.flatnonzero(self._namespaces[indices] == 0)
        firsts = free[np.unique(indices[free], return_index=True)[1]]
        self._namespaces[indices[firsts]] = namespaces[firsts]


@kernel
def _count(tables: Array, buckets: int, batch: Batch, classes: Array, by_presence: bool) -> None:
    hashes = batch.hashes
    values = batch.values
    mask = buckets - 1
    for row in range(len(classes)):
        if classes[row] < 0:
            continue
        start = batch.offsets[row]
        end = batch.offsets[row + 1]
        weight = np.float64(batch.importances[row])
        table, next_table = classes[row] * buckets, classes[min(row + 1, len(classes) - 1)] * buckets
        for at in range(start, end):
            ahead = at + _PREFETCH_AHEAD
            prefetch(tables, where(ahead < end, table, next_table) + (hashes[ahead] & mask))
            cell = table + (hashes[at] & mask)
            if not by_presence:
                tables[cell] += weight * values[at]
            elif values[at] > 0 and tables[cell] >= 0:
                # The sign marks the bucket as counted until the row ends.
                tables[cell] = -(tables[cell] + weight)
        for at in range(start, end if by_presence else start):
            tables[table + (hashes[at] & mask)] = abs(tables[table + (hashes[at] & mask)])
