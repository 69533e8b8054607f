"""What one name of --by stands for: a column, a namespace, or a key in the names of folders."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamlearn.batch import FILE_SHIFT, Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.features.layout import Layout
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.native.primitives import Array
from streamlearn.readers.piece import Piece
from streamlearn.readers.rows import Files, Rows
from streamlearn.settings.spelling import column_name

# For each way to cut times: its seconds, and its unit in NumPy.
_CUTS = {"day": (86400, "D"), "hour": (3600, "h")}


class Values(NamedTuple):
    """Every row of a batch, in rising order and once for each of its values, which are places in `names`."""

    rows: Array
    places: Array
    names: list[str]


class Key(ABC):
    """Gives rows their values. A row that has none gets ''."""

    @abstractmethod
    def values(self, batch: Batch) -> Values:
        """The values in a batch that comes straight from a reader."""


class _Column(Key):
    """A cell is its own value, but for a time, which is cut to its day unless another `cut` is asked for."""

    def __init__(self, name: str, cut: str | None) -> None:
        self._name, self._cut = name, cut

    def values(self, batch: Batch) -> Values:
        from streamlearn.readers.tables.grid import GridPiece
        from streamlearn.readers.tables.time_kernel import NO_TIME, NOT_A_TIME
        from streamlearn.report.prediction_tables import tag_bytes

        assert isinstance(batch.origin, GridPiece)
        cells = tag_bytes(batch.origin.tagged_by(self._name, batch)).fill_null(b"")
        times = batch.origin.times_in(self._name, batch, takes_numbers=self._cut is not None)
        if self._cut and (times == NOT_A_TIME).any():
            row = int((times == NOT_A_TIME).argmax())
            raise DataError(
                f"{batch.place(row)}: {quote(cells[row].as_py())} in the column {quote(self._name)} is neither a time "
                f"nor a count of seconds since 1970, so --by can't cut it by {self._cut}"
            )
        is_time = (times != NO_TIME) & (times != NOT_A_TIME)
        seconds, unit = _CUTS[self._cut or "day"]
        periods, period_places = np.unique(times[is_time] // seconds, return_inverse=True)
        texts = cells.filter(~is_time).dictionary_encode()
        places = np.empty(batch.rows, np.int64)
        places[is_time] = period_places
        places[~is_time] = len(periods) + texts.indices.to_numpy()
        names = np.datetime_as_string(periods.astype(f"datetime64[{unit}]")).tolist()
        names += [text.decode(errors="backslashreplace") for text in texts.dictionary.to_pylist()]
        return Values(np.arange(batch.rows), places, names)


class _Namespace(Key):
    """Each feature of a namespace is a value."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._namespace = namespace_id(name_bytes(name))
        self._by_hash: dict[int, str] = {}

    def values(self, batch: Batch) -> Values:
        start = batch.offsets[0]
        features = start + np.flatnonzero(batch.namespaces[start : batch.offsets[-1]] == self._namespace)
        counts = np.diff(features.searchsorted(batch.offsets))
        rows = np.repeat(np.arange(batch.rows), counts)
        hashes, firsts, places = np.unique(batch.hashes[features], return_index=True, return_inverse=True)
        for key, at in zip(hashes.tolist(), features[firsts].tolist(), strict=True):
            if key not in self._by_hash:
                self._by_hash[key] = batch.origin.feature_name(at).removeprefix(self._name + "^")
        # A pair is a row above 32 bits of its place. A feature that a row has twice still counts once.
        featureless = np.flatnonzero(counts == 0)
        pairs = np.sort(np.append(rows << 32 | places + 1, featureless << 32))
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        return Values(pairs >> 32, pairs & 0xFFFFFFFF, ["", *map(self._by_hash.__getitem__, hashes.tolist())])


class _Partition(Key):
    """Lines have no columns, so a key of their folders is looked up by their file."""

    def __init__(self, by_file: Mapping[str, str]) -> None:
        self._by_file = by_file

    def values(self, batch: Batch) -> Values:
        assert isinstance(batch.origin, Piece)
        names = [self._by_file[name] for name in batch.origin.names]
        return Values(np.arange(batch.rows), batch.lines >> FILE_SHIFT, names)


def with_slice_keys(layout: Layout, by: str | None) -> Layout:
    """The layout that reads the columns of --by as text too."""
    if by is None or not layout.schema.is_table:
        return layout
    return layout.with_keys([name for name, _ in _columns(by, layout)])


def keys_for(by: str, layout: Layout, rows: Rows) -> list[Key]:
    """A key for each name that --by lists."""
    if layout.schema.is_table:
        return [_Column(name, cut) for name, cut in _columns(by, layout)]
    sources = rows.sources if isinstance(rows, Files) else ()
    keys: list[Key] = []
    for name in _names(by):
        folder_key = column_name(name)
        if any(folder_key in source.partitions for source in sources):
            keys.append(_Partition({source.name: source.partitions.get(folder_key) or "" for source in sources}))
        elif layout.schema.format == "libsvm":
            raise SettingsError("--by takes a column or a namespace, and LIBSVM has neither")
        else:
            keys.append(_Namespace(name))
    return keys


def _columns(by: str, layout: Layout) -> list[tuple[str, str | None]]:
    """Each column with its cut. A column's own name may hold a comma or a colon."""
    known = layout.schema.columns
    columns: list[tuple[str, str | None]] = []
    for name in map(column_name, [by] if column_name(by) in known else _names(by)):
        column, _, cut = name.rpartition(":")
        columns.append((column, cut) if column and cut in _CUTS and name not in known else (name, None))
    return columns


def _names(by: str) -> list[str]:
    names = [name.strip() for name in by.split(",")]
    if not all(names):
        raise SettingsError("--by needs the name of a column or a namespace")
    return names
