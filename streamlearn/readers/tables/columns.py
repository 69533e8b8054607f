"""Matches a file's columns with those that the job needs."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import mmh3
import numpy as np

from streamlearn.errors import quote, quote_some
from streamlearn.features.layout import Header, Kind, no_such_column
from streamlearn.features.tokens import name_bytes
from streamlearn.files.sources import Source
from streamlearn.labels.target import Target
from streamlearn.native.primitives import Array
from streamlearn.readers.piece import Request, UnreadableError
from streamlearn.readers.tables.grid_kernel import Plan


class Columns(NamedTuple):
    """A file's own columns in its order, and then the `constants`: keys of its folders, and columns that it lacks."""

    names: Sequence[str]
    kinds: dict[str, Kind]
    plan: Plan
    numbers: Array  # the place in the file of each column of `Batch.numbers`
    strict: Array  # for each of those, whether it may hold nothing else
    used: list[int]  # the places of the columns that have to be read
    as_text: frozenset[int]  # the places of those whose own text is needed: the roles and the layout's keys
    constants: Mapping[int, Sequence[bytes]] = {}  # by place, the cell of every row, for each file of a block
    ends: Array = np.zeros(0, np.int64)  # the block's lines up to the end of each file but the last

    def in_files(self, sources: Sequence[Source], lines: Sequence[int] = ()) -> Self:
        """The columns for a block of these files, which have so many lines."""
        cells = {
            place: [name_bytes(each.partitions.get(self.names[place]) or "") for each in sources]
            for place in self.constants
        }
        return self._replace(constants=cells, ends=np.cumsum(lines[:-1], dtype=np.int64))

    @property
    def constant_bytes(self) -> int:
        """The most text that the constants add to a row."""
        return sum(max(map(len, cells)) + 1 for cells in self.constants.values() if any(cells))

    @property
    def constant_text(self) -> bytes:
        """The constants that aren't empty, each followed by a NUL."""
        return b"".join(cell + b"\0" for cells in self.constants.values() for cell in cells if cell)

    def constant_spans(self, start: int) -> Array:
        """Constants x files, as spans of a text that has `constant_text` at this place."""
        sizes = np.array([len(cell) for cells in self.constants.values() for cell in cells], np.int64)
        ends = start + np.cumsum(sizes + (sizes > 0)) - 1
        return np.where(sizes, ends - sizes | ends << 32, 0).reshape(-1, len(self.ends) + 1)


def match_columns(header: Header, request: Request, source: Source | None = None) -> Columns:
    """Find the layout's columns in a table. It may add others and reorder them, but lack none unless they change."""
    partitions = source.partitions if source else {}
    key = (tuple(header.columns), tuple(header.lists), tuple(partitions))
    if request.matched[0] != key:
        request.matched = key, _match(header, request, partitions.keys(), source.listed_keys if source else ())
    columns: Columns = request.matched[1]
    return columns.in_files([source]) if source else columns


def _match(header: Header, request: Request, keys: Iterable[str], listed_keys: Iterable[str]) -> Columns:
    layout, kinds = request.layout, request.layout.kinds
    present = {*header.columns, *keys}
    roles = needed_roles(request)
    if request.target is Target.ANY:
        roles = {role: name for role, name in roles.items() if name in present}
    as_text = {*roles.values(), *layout.keys}
    _check(header, request, present, as_text)
    warn_of_new_columns(header.source, [*header.columns, *listed_keys], request)

    names = [*header.columns, *sorted({*kinds, *as_text} - set(header.columns))]
    places = {name: place for place, name in enumerate(names)}
    label, weight, tag = (places[roles[role]] if role in roles else -1 for role in ("label", "weight", "tag"))
    numbers = layout.number_columns
    hashed = [name for name in kinds if kinds[name] != Kind.NUMBER]
    seed = layout.features.hash_seed
    plan = Plan(
        np.array([places[name] for name in hashed], np.int64),
        np.array([kinds[name] for name in hashed], np.int64),
        np.array([mmh3.hash(name_bytes(name), seed, signed=False) for name in hashed], np.uint32),
        np.array([layout.namespaces[name] for name in hashed], np.uint32),
        label,
        weight,
        tag,
        not layout.features.noconstant,
        layout.is_fine,
    )
    return Columns(
        names,
        kinds,
        plan,
        np.array([places[name] for name in numbers], np.int64),
        np.array([kinds[name] == Kind.NUMBER for name in numbers], np.uint8),
        sorted({places[name] for name in (*kinds, *as_text)}),
        frozenset(places[name] for name in as_text),
        dict.fromkeys(range(len(header.columns), len(names)), (b"",)),
    )


def _check(header: Header, request: Request, present: set[str], roles: Iterable[str]) -> None:
    kinds = request.layout.kinds
    roles = set(roles)
    if roles - present:
        raise UnreadableError(no_such_column(min(roles - present), header.columns), 0)
    absent = sorted(kinds.keys() - present)
    if absent and (not request.reading.has_changing_columns or len(absent) == len(kinds)):
        way_out = "" if len(absent) == len(kinds) else "\n--columns changing takes an absent column for missing cells."
        raise UnreadableError(no_such_column(absent[0], header.columns) + way_out, 0)
    request.warn_once("absent", absent, lambda names: f"{header.source} lacks {quote_some(names)}, taken as missing")
    for name, count in collections.Counter(header.columns).items():
        if count > 1 and (name in kinds or name in roles):
            raise UnreadableError(
                f"{count} columns are named {quote(name)}, letter case aside; rename or --drop them", 0
            )
    if not kinds:
        raise UnreadableError("no column is left to give features; is the delimiter right?", 0)
    listed = set(header.lists) & set(request.layout.number_columns)
    if listed:
        raise UnreadableError(f"the column {quote(min(listed))} holds lists, and the model's held numbers", 0)


def warn_of_new_columns(file_name: str, columns: Iterable[str], request: Request) -> None:
    """Name the columns that the model lacks. Rows to predict often bring others, so there it must be asked for."""
    is_changing = request.reading.has_changing_columns
    if request.target is Target.UNUSED and not is_changing:
        return

    def message(names: list[str]) -> str:
        way_out = "" if is_changing else "; 'train --columns changing' adopts new columns"
        unused = "it is" if len(names) == 1 else "they are"
        return f"{file_name}: the model has no column {quote_some(names)}, so {unused} not used{way_out}"

    request.warn_once("new", request.layout.unknown(columns), message)


def positional_names(width: int, request: Request, keys: Iterable[str]) -> list[str]:
    """Names for a file with no header: 1, 2, ..., or the model's, from which a prediction may leave out the label."""
    schema = request.layout.schema
    if not schema.columns:
        return [str(place + 1) for place in range(width)]
    optional = [()] if request.target.is_learned else [(), (schema.label,), (schema.label, schema.weight)]
    for absent in optional:
        for in_folders in (set(keys), set()):
            names = [name for name in schema.columns if name not in absent and name not in in_folders]
            if len(names) == width:
                return names
    raise UnreadableError(f"it has {width} columns and no header, and the model's table had {len(schema.columns)}", 0)


def needed_roles(request: Request) -> dict[str, str]:
    """The columns that the job reads for a purpose, by their option."""
    return {
        role: name
        for role, name in request.layout.schema.roles.items()
        if role == "tag" or request.target is not Target.UNUSED
    }
