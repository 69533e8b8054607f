"""A uniform sample of a stream's rows, in bounded memory."""

import numpy as np

from streamlearn.batch import Batch, Origin, concatenate, take
from streamlearn.native.primitives import Array

# Rows that the user made or split with NumPy's plain seed would otherwise line up with our draws.
_SALT = 0x5A3B1E


class Sample(Origin):
    """A reservoir sample: each row draws a random number, and the least are kept, wherever batches end."""

    def __init__(self, size: int, seed: int, *, name_labels: bool = True) -> None:
        self.seen = 0
        self._size = size
        self._name_labels = name_labels
        self._random = np.random.default_rng([seed, _SALT])
        self._threshold = 1.0  # only a lesser draw can enter the sample
        self._parts: list[tuple[Batch, Array, Array]] = []  # with each row's draw and its position in the stream
        self._held = 0
        self._label_names: dict[float, str] = {}

    def add(self, batch: Batch) -> None:
        """Offer the stream's next rows. Those that are kept are copied."""
        draws = self._random.random(batch.rows)
        rows = np.flatnonzero(draws < self._threshold)
        if rows.size:
            rows = rows[_least(draws[rows], self._size)]
            if self._name_labels:
                self._keep_label_names(batch, rows)
            self._parts.append((take(batch, rows)._replace(origin=self), draws[rows], self.seen + rows))
            self._held += len(rows)
        self.seen += batch.rows
        if self._held >= 2 * self._size:
            self.rows()  # which drops the surplus

    def _keep_label_names(self, batch: Batch, rows: Array) -> None:
        keys, firsts = np.unique(batch.labels[rows], return_index=True)
        for key, row in zip(keys.tolist(), rows[firsts].tolist(), strict=True):
            if key not in self._label_names and not np.isnan(key):
                self._label_names[key] = batch.label_name(row)

    def rows(self) -> tuple[Batch, Array]:
        """The sample in the stream's order, and each row's position in the stream."""
        batches, *others = zip(*self._parts, strict=True)
        draws, positions = map(np.concatenate, others)
        kept = _least(draws, self._size)
        batch = take(concatenate(batches, self), kept)
        self._parts = [(batch, draws[kept], positions[kept])]
        self._held = len(kept)
        self._threshold = draws[kept].max() if len(kept) == self._size else 1.0
        self._label_names = {key: self._label_names[key] for key in self._label_names.keys() & batch.labels.tolist()}
        return batch, positions[kept]

    def place(self, line: int) -> str:
        return f"line {line}"

    def feature_name(self, at: int) -> str:
        return ""

    def label_name(self, line: int, label: float) -> str:
        return self._label_names[label]


def _least(draws: Array, count: int) -> Array:
    return np.sort(draws.argpartition(count)[:count]) if len(draws) > count else np.arange(len(draws))
