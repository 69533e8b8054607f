"""Which slices of --by each row is in."""

from abc import ABC, abstractmethod

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.metrics.evaluation import MAX_SLICES
from streamlearn.native.primitives import Array
from streamlearn.settings.input import Schema
from streamlearn.settings.spelling import column_name


class Slicer(ABC):
    """Assigns rows to slices, and names those in `names`. Rows that have no value are in the slice named ''."""

    def __init__(self, by: str) -> None:
        self.by = by
        self.names = [""]
        self._numbers = {"": 0}

    @abstractmethod
    def members(self, batch: Batch) -> tuple[Array, Array]:
        """Rows in rising order, and for each a place in `names`."""

    def _number(self, name: str, batch: Batch, row: int) -> int:
        if name not in self._numbers:
            if len(self.names) > MAX_SLICES:
                problem = f"--by {quote(self.by)} exceeds the limit of {MAX_SLICES:,} slices"
                raise DataError(f"{batch.place(row)}: {problem}; slice by something with fewer values")
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]


class ColumnSlicer(Slicer):
    """Makes a slice of each value of a column, which the reader must keep as text, as it does a tag."""

    def members(self, batch: Batch) -> tuple[Array, Array]:
        from streamlearn.readers.tables.grid import GridPiece
        from streamlearn.report.prediction_tables import tag_bytes

        assert isinstance(batch.origin, GridPiece)
        tagged = batch.origin.tagged_by(column_name(self.by), batch)
        cells = tag_bytes(tagged).fill_null(b"").dictionary_encode()
        places = cells.indices.to_numpy()
        names = [value.decode(errors="backslashreplace") for value in cells.dictionary.to_pylist()]
        numbers = np.array([self._numbers.get(name, -1) for name in names])
        new = np.flatnonzero(numbers[places] < 0)
        for at, first in zip(*np.unique(places[new], return_index=True), strict=True):
            numbers[at] = self._number(names[at], batch, new[first])
        return np.arange(batch.rows), numbers[places]


class NamespaceSlicer(Slicer):
    """Makes a slice of each feature of a namespace."""

    def __init__(self, by: str) -> None:
        super().__init__(by)
        self._namespace = namespace_id(name_bytes(by))
        self._by_hash: dict[int, int] = {}

    def members(self, batch: Batch) -> tuple[Array, Array]:
        start = batch.offsets[0]
        features = start + np.flatnonzero(batch.namespaces[start : batch.offsets[-1]] == self._namespace)
        counts = np.diff(features.searchsorted(batch.offsets))
        rows = np.repeat(np.arange(batch.rows), counts)
        hashes, firsts, places = np.unique(batch.hashes[features], return_index=True, return_inverse=True)
        numbers = np.array([self._by_hash.get(key, -1) for key in hashes.tolist()], np.int64)
        new = np.flatnonzero(numbers < 0)
        for at in new[firsts[new].argsort()].tolist():
            name = batch.origin.feature_name(int(features[firsts[at]])).removeprefix(self.by + "^")
            numbers[at] = self._by_hash[int(hashes[at])] = self._number(name, batch, int(rows[firsts[at]]))
        # A pair is a row above 16 bits of its slice. Rows without a feature are in slice 0.
        featureless = np.flatnonzero(counts == 0)
        pairs = np.sort(np.append(rows << 16 | numbers[places], featureless << 16))
        # A feature that a row has twice still puts it in the slice once.
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        return pairs >> 16, pairs & 0xFFFF


def slicer_for(by: str, schema: Schema) -> Slicer:
    """The slicer for the column or the namespace that --by names."""
    if schema.format == "libsvm":
        raise SettingsError("--by takes a column or a namespace, and LIBSVM has neither")
    if not by.strip():
        raise SettingsError("--by needs the name of a column or a namespace")
    return ColumnSlicer(by) if schema.is_table else NamespaceSlicer(by)
