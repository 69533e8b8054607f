"""What every step that derives features from a batch shares: groups of namespaces, bounded output, and names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, SLACK, Batch, Origin
from streamlearn.errors import DataError
from streamlearn.features.groups import PAIRED
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar
from streamlearn.native.threads import Helper

# Large enough for the interpreter's work on each chunk not to show.
_CHUNK_FEATURES = 2**20
# Nothing else happens while a batch's first chunk is derived, so chunks start small and grow.
_FIRST_SHARE, _LEAST_ROWS, _GROWTH = 16, 256, 4
_LETTER_MASK, _NAME_MASK = 0xFF, 0xFFFFFFFF


class Groups(NamedTuple):
    """Sets of namespaces, each chosen by its letter or its whole name, and the current row's features in each."""

    ids: Array
    masks: Array
    starts: Array  # a group's features are at members[starts[group]:starts[group + 1]]
    members: Array
    seen: Array  # whether any row had a feature of the group

    @classmethod
    def of(cls, ids: Sequence[int], name_bits: int = _NAME_MASK) -> Self:
        """Ids below 256 are letters, and the others are those of a layout with these `name_bits`."""
        masks = [_LETTER_MASK | PAIRED if group <= _LETTER_MASK else name_bits for group in ids]
        # A feature is in at most two groups: its letter's and its name's.
        members = np.empty(2 * MAX_ROW_FEATURES + 1, np.int32)
        starts = np.zeros(len(ids) + 1, np.int64)
        seen = np.zeros(len(ids), np.uint8)
        return cls(np.array(ids, np.uint32), np.array(masks, np.uint32), starts, members, seen)


class Output(NamedTuple):
    """Room for derived features."""

    offsets: Array
    hashes: Array
    values: Array
    namespaces: Array
    parents: Array  # `width` positions in the input for each feature, padded with -1
    width: int  # 0 unless names are wanted
    needed: Array  # the size of the row that didn't fit


@inline
def gather(groups: Groups, batch: Batch, row: Scalar) -> None:
    """List the row's features in each group, by their position within the row."""
    first, count = batch.offsets[row], 0
    for group in range(len(groups.ids)):
        wanted, mask = groups.ids[group] | PAIRED, groups.masks[group]
        for at in range(first, batch.offsets[row + 1]):
            groups.members[count] = at - first
            count += (batch.namespaces[at] & mask == wanted) & (batch.values[at] != 0)
        groups.starts[group + 1] = count
        groups.seen[group] |= count > groups.starts[group]


@inline
def has_room(output: Output, count: Scalar, size: Scalar) -> Scalar:
    """Whether a row of `size` features fits after the first `count`."""
    output.needed[0] = size
    return (size <= MAX_ROW_FEATURES) & (count + size + SLACK <= len(output.hashes))


@inline
def copy_feature(batch: Batch, at: Scalar, output: Output, count: Scalar) -> None:
    output.hashes[count], output.values[count] = batch.hashes[at], batch.values[at]
    output.namespaces[count] = batch.namespaces[at]
    for member in range(output.width):
        output.parents[count * output.width + member] = -1 if member else at


def letters_in(batch: Batch) -> tuple[int, ...]:
    """The first bytes of the batch's namespaces."""
    present = np.zeros(_LETTER_MASK + 1, np.uint8)
    _mark_letters(batch.namespaces[batch.offsets[0] : batch.offsets[-1]], present)
    return tuple(letter for letter in np.flatnonzero(present).tolist() if letter)


@kernel
def _mark_letters(namespaces: Array, present: Array) -> None:
    for at in range(len(namespaces)):
        present[namespaces[at] & _LETTER_MASK] = 1


class Stage(ABC):
    """Rewrites each row's features, in chunks whose size doesn't depend on how much a row grows."""

    def __init__(self, most_parents: int, *, named: bool) -> None:
        self._width = most_parents if named else 0
        self._outputs = [self._allocate(_CHUNK_FEATURES) for _ in range(2)]
        self._pool = Helper("derive")

    @abstractmethod
    def derive(self, batch: Batch, output: Output) -> int:
        """Write as many rows as fit, and return their number."""

    @abstractmethod
    def name(self, parents: list[int], source: Batch) -> str:
        """The name of a feature made from those at these positions."""

    def prepare(self, batch: Batch) -> None:  # noqa: B027
        """Look at a whole batch before its rows are derived."""

    def warnings(self) -> Iterator[str]:
        """What the user should know, once the stream has ended."""
        return iter(())

    def __call__(self, batch: Batch) -> Iterator[Batch]:
        """While one chunk is in use, another thread derives the next."""
        self.prepare(batch)
        most = max(batch.rows // _FIRST_SHARE, _LEAST_ROWS)
        chunk = self._first_rows(batch.slice(0, most)) if batch.rows else None
        while chunk:
            batch, most = batch.slice(chunk.rows, batch.rows), min(most * _GROWTH, batch.rows)
            following = [self._pool.submit(self._first_rows, batch.slice(0, most))] if batch.rows else []
            try:
                yield chunk
            finally:
                wait(following)
            chunk = following[0].result() if following else None

    def bound(self, batch: Batch) -> tuple[Batch, Callable[[int], bool]]:
        """A fixed room for a buffer's rows, and what derives so many of them into it and says whether they fit."""
        output = self._outputs[0]
        derive = self._bound_derive(batch, output)
        room = {name: getattr(output, name) for name in ("offsets", "hashes", "values", "namespaces")}
        return batch._replace(**room), lambda rows: rows < len(output.offsets) and derive(rows) == rows

    def _bound_derive(self, batch: Batch, output: Output) -> Callable[[int], int]:
        """`derive` for so many of a buffer's first rows."""

        def derive(rows: int) -> int:
            first = batch.slice(0, rows)
            self.prepare(first)
            return self.derive(first, output)

        return derive

    def _first_rows(self, batch: Batch) -> Batch:
        """As many as fit the buffer that is not in use."""
        self._outputs.reverse()
        output = self._outputs[0]
        while not (rows := self.derive(batch.slice(0, len(output.offsets) - 1), output)):
            if (needed := output.needed[0]) > MAX_ROW_FEATURES:
                raise DataError(
                    f"{batch.place(0)}: with its interactions and n-grams the row has {needed:,.0f} features, "
                    f"and the limit is {MAX_ROW_FEATURES:,}; use fewer of them, or on smaller namespaces"
                )
            output = self._outputs[0] = self._allocate(2 * int(needed))
        return batch.slice(0, rows)._replace(
            offsets=output.offsets[: rows + 1],
            hashes=output.hashes,
            values=output.values,
            namespaces=output.namespaces,
            origin=_Derived(self, batch, output),
        )

    def _allocate(self, features: int) -> Output:
        size = features + SLACK
        hashes, values, namespaces = (np.empty(size, kind) for kind in (np.uint32, np.float32, np.uint32))
        parents = np.empty(size * self._width, np.int32)
        return Output(np.zeros(2**14 + 1, np.int64), hashes, values, namespaces, parents, self._width, np.zeros(1))


class _Derived(Origin):
    def __init__(self, stage: Stage, source: Batch, output: Output) -> None:
        self._stage = stage
        self._source = source
        self._output = output

    def place(self, line: int) -> str:
        return self._source.origin.place(line)

    def label_name(self, line: int, label: float) -> str:
        return self._source.origin.label_name(line, label)

    def feature_name(self, at: int) -> str:
        width = self._output.width
        parents = [parent for parent in self._output.parents[at * width : (at + 1) * width].tolist() if parent >= 0]
        return self._stage.name(parents, self._source)
