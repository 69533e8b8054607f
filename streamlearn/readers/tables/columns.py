"""Matches a file's columns with those that the job needs."""

import collections
import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import mmh3
import numpy as np

from streamlearn.errors import quote
from streamlearn.features.layout import Header, Kind, no_such_column
from streamlearn.features.tokens import name_bytes
from streamlearn.labels.target import Target
from streamlearn.native.primitives import Array
from streamlearn.readers.piece import Request, UnreadableError
from streamlearn.readers.tables.grid_kernel import Plan

_log = logging.getLogger(__name__)


class Columns(NamedTuple):
    names: Sequence[str]  # the file's, in its order
    kinds: dict[str, Kind]
    plan: Plan
    numbers: Array  # the place in the file of each column of `Batch.numbers`
    strict: Array  # for each of those, whether it may hold nothing else

    @property
    def used(self) -> list[int]:
        """The places of the columns that have to be read."""
        plan = self.plan
        return sorted({*plan.columns.tolist(), *self.numbers.tolist(), plan.label, plan.weight, plan.tag} - {-1})


def match_columns(header: Header, request: Request) -> Columns:
    """Find the layout's columns in a table, which may add others and reorder them, but not lack any."""
    layout, names = request.layout, header.columns
    schema, spec, kinds = layout.schema, layout.features, layout.kinds
    roles = _needed_roles(request)
    if request.target is Target.ANY:
        roles = {role: name for role, name in roles.items() if name in names}
    _require(roles.values(), names)
    _require(kinds, names)
    for name, count in collections.Counter(names).items():
        if count > 1 and (name in kinds or name in roles.values()):
            raise UnreadableError(
                f"{count} columns are named {quote(name)}, letter case aside; rename or --drop them", 0
            )
    if not kinds:
        raise UnreadableError("no column is left to give features; is the delimiter right?", 0)
    if request.target is not Target.UNUSED and (new := set(names) - {"", *schema.columns, *roles.values()}):
        _log.warning(f"{header.source}: the model has no column {quote(min(new))}, so it is not used")

    places = {name: place for place, name in enumerate(names)}
    label, weight, tag = (places[roles[role]] if role in roles else -1 for role in ("label", "weight", "tag"))
    numbers, hashed = layout.number_columns, [name for name in kinds if kinds[name] != Kind.NUMBER]
    if listed := set(header.lists) & set(numbers):
        raise UnreadableError(f"the column {quote(min(listed))} holds lists, and the model's held numbers", 0)
    plan = Plan(
        np.array([places[name] for name in hashed], np.int64),
        np.array([kinds[name] for name in hashed], np.int64),
        np.array([mmh3.hash(name_bytes(name), spec.hash_seed, signed=False) for name in hashed], np.uint32),
        np.array([layout.namespaces[name] for name in hashed], np.uint32),
        label,
        weight,
        tag,
        not spec.noconstant,
        layout.is_fine,
    )
    strict = np.array([kinds[name] == Kind.NUMBER for name in numbers], np.uint8)
    return Columns(names, kinds, plan, np.array([places[name] for name in numbers], np.int64), strict)


def positional_names(width: int, request: Request) -> list[str]:
    """Names for a file with no header: 1, 2, ..., or the model's, from which a prediction may leave out the label."""
    schema = request.layout.schema
    if not schema.columns:
        return [str(place + 1) for place in range(width)]
    needs_label = request.target.is_learned
    optional = [()] if needs_label else [(), (schema.label,), (schema.label, schema.weight)]
    for absent in optional:
        if len(names := [name for name in schema.columns if name not in absent]) == width:
            return names
    raise UnreadableError(f"it has {width} columns and no header, and the model's table had {len(schema.columns)}", 0)


def _needed_roles(request: Request) -> dict[str, str]:
    return {
        role: name
        for role, name in request.layout.schema.roles.items()
        if role == "tag" or request.target is not Target.UNUSED
    }


def _require(wanted: Iterable[str], names: Sequence[str]) -> None:
    if missing := set(wanted) - set(names):
        raise UnreadableError(no_such_column(min(missing), names), 0)
