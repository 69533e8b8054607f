"""Runs of neighbouring features, such as pairs of words, hashed as Vowpal Wabbit hashes them."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.stage import Groups, Output, Stage, copy_feature, gather, has_room, letters_in
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, maximum, wrap32

_FOLD = 27942141


class _Plan(NamedTuple):
    """A pattern is a group, and the distance of each member of an n-gram from its first."""

    groups: Groups
    pattern_groups: Array
    pattern_starts: Array
    distances: Array


@kernel
def _ngram_rows(batch: Batch, plan: _Plan, output: Output) -> int:
    count, starts, members = 0, plan.groups.starts, plan.groups.members
    for row in range(len(batch.labels)):
        first, end = batch.offsets[row], batch.offsets[row + 1]
        gather(plan.groups, batch, row)
        size = end - first
        for pattern in range(len(plan.pattern_groups)):
            group, span = plan.pattern_groups[pattern], plan.distances[plan.pattern_starts[pattern + 1] - 1]
            size += maximum(starts[group + 1] - starts[group] - span, 0)
        if not has_room(output, count, size):
            return row
        for at in range(first, end):
            copy_feature(batch, at, output, count)
            count += 1
        for pattern in range(len(plan.pattern_groups)):
            group, begin, stop = (
                plan.pattern_groups[pattern],
                plan.pattern_starts[pattern],
                plan.pattern_starts[pattern + 1],
            )
            for member in range(starts[group], starts[group + 1] - plan.distances[stop - 1]):
                copy_feature(batch, first + members[member], output, count)
                for place in range(begin + 1, stop):
                    at = first + members[member + plan.distances[place]]
                    output.hashes[count] = wrap32(output.hashes[count] * _FOLD + batch.hashes[at])
                    if output.width:
                        output.parents[count * output.width + place - begin] = at
                output.values[count] = 1
                count += 1
        output.offsets[row + 1] = count
    return len(batch.labels)


@functools.cache
def _patterns(longest: int, skips: int) -> list[tuple[int, ...]]:
    """By length, then by gaps in lexicographic order."""
    return [
        (0, *later) for more in range(1, longest) for later in itertools.combinations(range(1, more + skips + 1), more)
    ]


class Ngrams(Stage):
    """Appends the n-grams within each of `namespaces`, or where that is None, within each letter's features."""

    def __init__(
        self, shape: Callable[[str], tuple[int, int]], longest: int, namespaces: Sequence[int] | None, *, named: bool
    ) -> None:
        """`shape` gives a letter's longest n-gram and its most skips."""
        super().__init__(longest, named=named)
        self._shape, self._by_letter = shape, namespaces is None
        self._plan = self._make_plan(namespaces or ())
        self._applied = False

    def prepare(self, batch: Batch) -> None:
        if self._by_letter and (letters := letters_in(batch)) != self._ids:
            self._plan = self._make_plan(letters)
        self._applied |= self._plan.distances.size > 0

    def derive(self, batch: Batch, output: Output) -> int:
        return _ngram_rows(batch, self._plan, output)

    def name(self, parents: list[int], source: Batch) -> str:
        first, *later = (source.origin.feature_name(parent) for parent in parents)
        return "^".join([first, *(name.split("^", 1)[-1] for name in later)])

    def warnings(self) -> Iterator[str]:
        if not self._applied:
            yield "--ngram matches no " + ("namespace" if self._by_letter else "column named by --text")

    def _make_plan(self, ids: Sequence[int]) -> _Plan:
        self._ids = ids
        found = [(group, each) for group, id_ in enumerate(ids) for each in _patterns(*self._shape(chr(id_ & 0xFF)))]
        return _Plan(
            Groups.of(ids),
            np.array([group for group, _ in found], np.int64),
            np.cumsum([0, *(len(pattern) for _, pattern in found)]),
            np.array([distance for _, pattern in found for distance in pattern], np.int64),
        )
