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


class _Patterns(NamedTuple):
    """The shapes of the n-grams. Each is a group, and the distance of each of its members from the first."""

    groups: Groups
    group_numbers: Array  # each pattern's
    starts: Array  # where each pattern is in `distances`
    distances: Array


@kernel
def _ngram_rows(batch: Batch, patterns: _Patterns, output: Output) -> int:
    count = 0
    starts = patterns.groups.starts
    members = patterns.groups.members
    for row in range(len(batch.labels)):
        first, end = batch.offsets[row], batch.offsets[row + 1]
        gather(patterns.groups, batch, row)
        size = end - first
        for pattern in range(len(patterns.group_numbers)):
            group = patterns.group_numbers[pattern]
            span = patterns.distances[patterns.starts[pattern + 1] - 1]
            size += maximum(starts[group + 1] - starts[group] - span, 0)
        if not has_room(output, count, size):
            return row
        for at in range(first, end):
            copy_feature(batch, at, output, count)
            count += 1
        for pattern in range(len(patterns.group_numbers)):
            group = patterns.group_numbers[pattern]
            begin, stop = patterns.starts[pattern], patterns.starts[pattern + 1]
            for member in range(starts[group], starts[group + 1] - patterns.distances[stop - 1]):
                copy_feature(batch, first + members[member], output, count)
                for place in range(begin + 1, stop):
                    at = first + members[member + patterns.distances[place]]
                    output.hashes[count] = wrap32(output.hashes[count] * _FOLD + batch.hashes[at])
                    if output.width:
                        output.parents[count * output.width + place - begin] = at
                output.values[count] = 1
                count += 1
        output.offsets[row + 1] = count
    return len(batch.labels)


@functools.cache
def _distances(longest: int, skips: int) -> list[tuple[int, ...]]:
    """Each n-gram's distances from its first member: by length, then by gaps in lexicographic order.

    >>> _distances(2, skips=1)
    [(0, 1), (0, 2)]
    """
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
        self._shape = shape
        self._by_letter = namespaces is None
        self._patterns = self._patterns_for(namespaces or ())
        self._applied = False

    def prepare(self, batch: Batch) -> None:
        if self._by_letter:
            letters = letters_in(batch)
            if letters != self._ids:
                self._patterns = self._patterns_for(letters)
        self._applied |= self._patterns.distances.size > 0

    def derive(self, batch: Batch, output: Output) -> int:
        return _ngram_rows(batch, self._patterns, output)

    def name(self, parents: list[int], source: Batch) -> str:
        first, *later = (source.origin.feature_name(parent) for parent in parents)
        return "^".join([first, *(name.split("^", 1)[-1] for name in later)])

    def warnings(self) -> Iterator[str]:
        if not self._applied:
            yield "--ngram matches no " + ("namespace" if self._by_letter else "column named by --text")

    def _patterns_for(self, ids: Sequence[int]) -> _Patterns:
        self._ids = ids
        found = []
        for group, namespace in enumerate(ids):
            longest, skips = self._shape(chr(namespace & 0xFF))
            found += [(group, pattern) for pattern in _distances(longest, skips)]
        return _Patterns(
            Groups.of(ids),
            np.array([group for group, _ in found], np.int64),
            np.cumsum([0, *(len(pattern) for _, pattern in found)]),
            np.array([distance for _, pattern in found for distance in pattern], np.int64),
        )
