"""Gives candidate rows the features of a context that they all share."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, SLACK, Batch, Origin
from streamlearn.features.groups import LETTER_BITS
from streamlearn.features.layout import Layout
from streamlearn.features.terms import WILDCARD
from streamlearn.features.tokens import CONSTANT_NAMESPACE, DEFAULT_LETTER, name_bytes
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, load_vector, store

# Before the candidates come a row of the context's lone features, and an empty one. Their scores differ by the part
# that those features add to every candidate's.
LEADING_ROWS = 2
_LANES = 16


class Joined(NamedTuple):
    """Room for the leading rows and the candidates."""

    offsets: Array
    hashes: Array
    values: Array
    namespaces: Array
    initials: Array
    is_lone: Array  # for each letter

    @classmethod
    def allocate(cls, rows: int, features: int, is_lone: Array) -> Self:
        """The room for so many candidates, with so many features in all."""
        offsets = np.zeros(rows + LEADING_ROWS + 1, np.int64)
        initials = np.zeros(rows + LEADING_ROWS, np.float32)
        hashes, values, namespaces = (np.zeros(features + SLACK, kind) for kind in (np.uint32, np.float32, np.uint32))
        return cls(offsets, hashes, values, namespaces, initials, is_lone)

    def as_batch(self, like: Batch) -> Batch:
        """All of the room, as rows that have no labels."""
        labels = np.full(len(self.initials), np.nan)
        own = {name: getattr(self, name) for name in ("offsets", "hashes", "values", "namespaces", "initials")}
        return like._replace(labels=labels, importances=np.ones(len(labels), np.float32), **own)


def lone_letters(layout: Layout, *, is_additive: bool) -> Array:
    """For each letter, whether its features add the same to a row's score whatever the row's others are."""
    features = layout.features
    joined = {*"".join(features.interactions)}
    joined |= {chr((name_bytes(name) or bytes([DEFAULT_LETTER]))[0]) for names in features.cross for name in names}
    if not is_additive or WILDCARD in joined:
        return np.zeros(LETTER_BITS + 1, np.uint8)
    letters = map(chr, range(LETTER_BITS + 1))
    return np.array([letter not in joined and features.ngram_shape(letter)[0] == 1 for letter in letters], np.uint8)


@inline
def _append(source: Batch | Joined, start: Scalar, end: Scalar, joined: Joined, count: Scalar) -> Scalar:
    """Copy a run of features. It overwrites up to 15 more."""
    for at in range(start, end, _LANES):
        store(joined.hashes, count + at - start, load_vector(source.hashes, at, _LANES))
        store(joined.values, count + at - start, load_vector(source.values, at, _LANES))
        store(joined.namespaces, count + at - start, load_vector(source.namespaces, at, _LANES))
    return count + end - start


@inline
def _append_some(context: Batch, are_lone: Scalar, joined: Joined, count: Scalar) -> Scalar:
    """Copy those of the context's features that are lone, or the others. Each candidate has its own constant."""
    for at in range(context.offsets[0], context.offsets[1]):
        namespace = context.namespaces[at]
        joined.hashes[count], joined.values[count] = context.hashes[at], context.values[at]
        joined.namespaces[count] = namespace
        count += (namespace != CONSTANT_NAMESPACE) & (joined.is_lone[namespace & LETTER_BITS] == are_lone)
    return count


@kernel
def join_context(context: Batch, candidates: Batch, first: int, stop: int, joined: Joined) -> int:
    """Put the context's first row before each of some candidates. Returns 0 if they don't fit, and otherwise 1."""
    size = context.offsets[1] - context.offsets[0]
    if 2 * size + SLACK > len(joined.hashes) or stop - first + LEADING_ROWS > len(joined.initials):
        return 0
    count = _append_some(context, 1, joined, 0)
    joined.offsets[1] = joined.offsets[2] = count
    # The others are gathered once, at the end of the room, and copied from there.
    others = len(joined.hashes) - SLACK - size
    others_end = _append_some(context, 0, joined, others)
    for row in range(first, stop):
        start, end = candidates.offsets[row], candidates.offsets[row + 1]
        needed = others_end - others + end - start
        if count + needed + _LANES > others or needed > MAX_ROW_FEATURES:
            return 0
        if not math.isnan(candidates.initials[row]):
            count = _append(joined, others, others_end, joined, count)
            count = _append(candidates, start, end, joined, count)
        joined.initials[LEADING_ROWS + row - first] = candidates.initials[row]
        joined.offsets[LEADING_ROWS + row - first + 1] = count
    return 1


def with_context(context: Batch, candidates: Batch) -> Batch | None:
    """A copy of the candidates, each with all the features of the context's first row. None if a row gets too long."""
    shared = int(context.offsets[1] - context.offsets[0])
    features = (candidates.rows + 2) * shared + int(candidates.offsets[-1] - candidates.offsets[0]) + _LANES
    joined = Joined.allocate(candidates.rows, features, np.zeros(LETTER_BITS + 1, np.uint8))
    if not join_context(context, candidates, 0, candidates.rows, joined):
        return None
    arrays = {name: getattr(joined, name) for name in ("hashes", "values", "namespaces")}
    return candidates._replace(offsets=joined.offsets[LEADING_ROWS:], origin=Unnamed(candidates.origin), **arrays)


class Unnamed(Origin):
    """The origin of rows whose features have moved."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin

    def place(self, line: int) -> str:
        return self._origin.place(line)

    def label_name(self, line: int, label: float) -> str:
        return self._origin.label_name(line, label)

    def feature_name(self, at: int) -> str:
        return "?"
