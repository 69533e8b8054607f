"""Reads sampled rows as a code for each column or namespace."""

import itertools
import struct
from collections.abc import Iterable, Sequence

import mmh3
import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.groups import ABSENT, LETTER_BITS, TRUTH
from streamlearn.features.layout import Kind, Layout
from streamlearn.features.tokens import DEFAULT_LETTER, DEFAULT_TITLE, name_bytes, namespace_id, namespace_name
from streamlearn.native.primitives import Array
from streamlearn.profiles import cell_kernel
from streamlearn.profiles.cell_kernel import NOT_PROFILED, SLOTS, Directory, read_cells, slot_of
from streamlearn.profiles.codes import MISSING_CODE, UNKNOWN_CODE

MOST_COLUMNS = 1000
LONGEST_NAME = 200
# A namespace's key is its id, and a column's has this bit too.
_COLUMN_BIT = 2**62


def column_key(name: str) -> int:
    """What a profile knows a table's column by."""
    return mmh3.hash128(name_bytes(name)) % _COLUMN_BIT | _COLUMN_BIT


def aligned(codes: Array, keys: Sequence[int], wanted: Sequence[int]) -> Array:
    """A row of codes for each wanted key. A namespace that the rows lacked was missing, and a column unknown."""
    places = {key: place for place, key in enumerate(keys)}
    result = np.empty((len(wanted), *codes.shape[1:]), np.uint32)
    for place, key in enumerate(wanted):
        absent = UNKNOWN_CODE if key & _COLUMN_BIT else MISSING_CODE
        result[place] = codes[places[key]] if key in places else absent
    return result


def united(*keys: Iterable[int]) -> list[int]:
    """Each key once, in the order met, up to the limit."""
    return list(dict.fromkeys(itertools.chain(*keys)))[:MOST_COLUMNS]


def titles(layout: Layout, keys: Iterable[int], names: dict[int, str]) -> dict[int, str]:
    """What people call each key. A namespace that was met only in a spool goes by its letter and its id."""
    if layout.schema.is_table:
        columns = {column_key(name): name for name in layout.kinds}
        return {key: columns[key] for key in keys if key in columns}
    return {key: names.get(key) or _nameless(key) for key in keys}


def _nameless(key: int) -> str:
    letter = key & LETTER_BITS
    if letter == DEFAULT_LETTER:
        return DEFAULT_TITLE
    return chr(letter) if key == namespace_id(bytes([letter])) else f"{chr(letter)}#{key >> 8:06x}"


class CellReader:
    """Reads the columns that have these `keys`, then the layout's others, or the namespaces as it meets them."""

    def __init__(self, layout: Layout, keys: Sequence[int], names: dict[int, str]) -> None:
        """It adds the names of namespaces to `names`."""
        self.layout = layout
        self.keys = list(keys)
        self._names = names
        self._directory = Directory(
            np.zeros(SLOTS, np.int64),
            np.full(SLOTS, NOT_PROFILED, np.int64),
            np.full((MOST_COLUMNS, cell_kernel.FIELDS), -1, np.int64),
            np.full(len(layout.number_columns), NOT_PROFILED, np.int64),
            layout.name_bits,
            False,
        )
        self._entries = 0
        if layout.schema.is_table:
            self._enter_columns()
        else:
            self._directory.columns[:, 0] = cell_kernel.ITEMS
            for place, key in enumerate(self.keys):
                self._enter(key & 0xFFFFFFFF, place)

    def read(self, batch: Batch, rows: Array, draws: Array) -> Array:
        """Keys x rows. A row's draw, below 2^16, chooses among the items of a cell."""
        while True:
            codes = np.full((len(self.keys), len(rows)), MISSING_CODE, np.uint32)
            has_room = len(self.keys) < MOST_COLUMNS and self._entries < SLOTS // 2
            is_open = has_room and not self.layout.schema.is_table
            new = read_cells(batch, rows, draws, self._directory._replace(is_open=is_open), codes)
            if new < 0:
                return codes
            self._enter_namespace(batch, new)

    def _enter(self, namespace: int, place: int) -> None:
        slot = slot_of(self._directory.namespaces, namespace)
        self._directory.namespaces[slot] = namespace
        self._directory.places[slot] = place
        self._entries += 1

    def _enter_columns(self) -> None:
        layout = self.layout
        used = {column_key(name): name for name in layout.kinds if not layout.features.drops(chr(name_bytes(name)[0]))}
        self.keys = united(self.keys, used)
        places = {used[key]: place for place, key in enumerate(self.keys) if key in used}
        self._directory.number_places[:] = [places.get(name, NOT_PROFILED) for name in layout.number_columns]
        for name, place in places.items():
            seed = mmh3.hash(name_bytes(name), layout.features.hash_seed, signed=False)
            pairs = (0, ABSENT), (0, TRUTH), (1, TRUTH)
            hashes = [mmh3.hash(struct.pack("<qi", *pair), seed, signed=False) for pair in pairs]
            self._directory.columns[place] = self._reading(name), seed, *hashes
            self._enter(layout.namespaces[name], place)

    def _reading(self, name: str) -> int:
        kind = self.layout.kinds[name]
        if kind == Kind.NUMERIC:
            return cell_kernel.VALUES
        if kind in (Kind.TEXT, Kind.SPLIT) or name in self.layout.schema.lists:
            return cell_kernel.ITEMS
        return cell_kernel.FINE if self.layout.is_fine else cell_kernel.COARSE

    def _enter_namespace(self, batch: Batch, at: int) -> None:
        key = int(batch.namespaces[at])
        if self.layout.features.drops(chr(key & LETTER_BITS)):
            self._enter(key, NOT_PROFILED)
            return
        self._enter(key, len(self.keys))
        self.keys.append(key)
        name = _name_to_keep(batch, at)
        if name:
            self._names[key] = name


def _name_to_keep(batch: Batch, at: int) -> str:
    """The name of a feature's namespace, or "" if the batch can't tell or the id tells it anyway."""
    try:
        name = namespace_name(batch.origin.feature_name(at), int(batch.namespaces[at]))
    except NotImplementedError:
        return ""
    return name if name and 1 < len(name) <= LONGEST_NAME else ""
