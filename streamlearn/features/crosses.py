"""Products of features across namespaces, and the removal of namespaces."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.groups import interaction_id
from streamlearn.features.layout import Layout
from streamlearn.features.stage import Groups, Output, Stage, copy_feature, gather, has_room, letters_in
from streamlearn.features.terms import WILDCARD, fill_wildcards
from streamlearn.native.kernel import bind, inline, kernel
from streamlearn.native.primitives import (
    Array,
    Scalar,
    absolute,
    broadcast,
    load_vector,
    maximum,
    minimum,
    store,
    where,
    wrap32,
)

_FNV_PRIME = 16777619
_LANES = 16
_SMALLEST, _LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


class _Plan(NamedTuple):
    copied: Array  # for each letter, whether its own features stay
    term_starts: Array  # a term's groups are at term_groups[term_starts[term]:term_starts[term + 1]]
    term_groups: Array
    term_ids: Array
    groups: Groups
    cursors: Array  # for each place in the current term, a position in groups.members
    hashes: Array  # of groups.members, side by side for vector loads
    values: Array


@inline
def _term_size(plan: _Plan, term: Scalar) -> Scalar:
    """Where a group repeats, positions don't decrease, so its run counts multisets."""
    size, repeats, previous = 1.0, 0, -1
    for place in range(plan.term_starts[term], plan.term_starts[term + 1]):
        group = plan.term_groups[place]
        repeats = repeats + 1 if group == previous else 0
        size = size * (plan.groups.starts[group + 1] - plan.groups.starts[group] + repeats) / (repeats + 1)
        previous = group
    return size


@inline
def _write_term(plan: _Plan, term: Scalar, first: Scalar, output: Output, count: Scalar) -> Scalar:
    """Append every choice of one feature from each of a term's groups, the last varying fastest."""
    starts, cursors, groups = plan.groups.starts, plan.cursors, plan.term_groups
    begin, last = plan.term_starts[term], plan.term_starts[term + 1] - 1
    moved = begin
    cursors[begin] = starts[groups[begin]]
    while moved >= begin:
        for place in range(moved + 1, last + 1):
            cursors[place] = cursors[place - 1] if groups[place] == groups[place - 1] else starts[groups[place]]
        hashed, value = wrap32(0), np.float32(1)
        for place in range(begin, last):
            hashed, value = (
                wrap32((hashed ^ plan.hashes[cursors[place]]) * _FNV_PRIME),
                value * plan.values[cursors[place]],
            )
        at, end = cursors[last], starts[groups[last] + 1]
        for slot in range((end - at) * output.width):
            parent = begin + slot % output.width
            member = cursors[parent] if parent < last else at + slot // output.width
            output.parents[count * output.width + slot] = first + plan.groups.members[member] if parent <= last else -1
        while at < end:
            # A product of finite, non-zero values can leave the range of a float.
            product = load_vector(plan.values, at, _LANES) * value
            size = minimum(maximum(absolute(product), _SMALLEST), _LARGEST)
            store(output.values, count, where(product < 0, 0 - size, size))
            store(output.hashes, count, load_vector(plan.hashes, at, _LANES) ^ hashed)
            store(output.namespaces, count, broadcast(plan.term_ids[term], _LANES))
            count += minimum(end - at, _LANES)
            at += _LANES
        moved = last - 1
        while moved >= begin:
            cursors[moved] += 1
            if cursors[moved] < starts[groups[moved] + 1]:
                break
            moved -= 1
    return count


@kernel
def _cross_rows(batch: Batch, plan: _Plan, output: Output) -> int:
    count, terms = 0, len(plan.term_starts) - 1
    for row in range(len(batch.labels)):
        first, end = batch.offsets[row], batch.offsets[row + 1]
        gather(plan.groups, batch, row)
        size = np.float64(end - first)
        for term in range(terms):
            size += _term_size(plan, term)
        if not has_room(output, count, size):
            return row
        for at in range(first, end):
            copy_feature(batch, at, output, count)
            count += plan.copied[batch.namespaces[at] & 0xFF]
        for member in range(plan.groups.starts[len(plan.groups.ids)]):
            at = first + plan.groups.members[member]
            plan.hashes[member], plan.values[member] = batch.hashes[at], batch.values[at]
        for term in range(terms):
            if _term_size(plan, term):
                count = _write_term(plan, term, first, output, count)
        output.offsets[row + 1] = count
    return len(batch.labels)


class Crosses(Stage):
    """Appends the products of letter terms and of whole names, and drops own features whose letter is `removed`."""

    def __init__(
        self,
        layout: Layout,
        terms: tuple[str, ...],
        crosses: tuple[tuple[str, ...], ...],
        removed: Callable[[str], bool],
        *,
        named: bool,
    ) -> None:
        super().__init__(max(map(len, (*terms, *crosses)), default=1), named=named)
        self._terms = terms
        self._name_bits = layout.name_bits
        self._crosses = [[layout.namespace_of(name) for name in names] for names in crosses]
        self._copied = np.array([not (letter and removed(chr(letter))) for letter in range(256)], np.uint8)
        self._letters: set[int] = set()
        self._unseen = {ord(letter): f"that begins with {letter!r}" for letter in "".join(terms) if letter != WILDCARD}
        self._unseen |= {layout.namespace_of(name): f"named {name!r}" for name in itertools.chain(*crosses)}
        self._plan = self._make_plan()

    def prepare(self, batch: Batch) -> None:
        if not any(WILDCARD in term for term in self._terms):
            return
        letters = set(letters_in(batch))
        if letters != self._letters:
            self._letters = letters
            self._plan = self._make_plan()

    def derive(self, batch: Batch, output: Output) -> int:
        rows = _cross_rows(batch, self._plan, output)
        groups = self._plan.groups
        for group in groups.ids[groups.seen > 0].tolist() if self._unseen else ():
            self._unseen.pop(group, None)
        return rows

    def name(self, parents: list[int], source: Batch) -> str:
        return "*".join(source.origin.feature_name(parent) for parent in parents)

    def warnings(self) -> Iterator[str]:
        for which in self._unseen.values():
            yield f"no row has a namespace or column {which}, so its interactions are empty"

    def _bound_derive(self, batch: Batch, output: Output) -> Callable[[int], int]:
        if any(WILDCARD in term for term in self._terms):
            return super()._bound_derive(batch, output)
        return bind(_cross_rows, batch, self._plan, output, varying=batch.labels)

    def _make_plan(self) -> _Plan:
        terms = [
            [ord(letter) for letter in term] for term in fill_wildcards(self._terms, self._letters)
        ] + self._crosses
        places = list(itertools.chain(*terms))
        ids = sorted({*self._unseen, *places})
        groups = Groups.of(ids, self._name_bits)
        room = len(groups.members) + _LANES
        return _Plan(
            self._copied,
            np.cumsum([0, *map(len, terms)]),
            np.searchsorted(ids, places).astype(np.int64),
            np.array(list(map(interaction_id, terms)), np.uint32),
            groups,
            np.empty(len(places), np.int64),
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
        )
