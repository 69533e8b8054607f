"""Sorts any number of records in bounded memory: sorted runs go to a temporary file, and are merged from there."""

import contextlib
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from streamlearn.errors import writing
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar

RUN_RECORDS = 2**20
_MERGED_RECORDS, _LEAST_READ_RECORDS = 2**16, 2**7


class _Merge(NamedTuple):
    """The next records of each run, and a heap of the runs by the first of these."""

    buffers: Array  # runs x records x `width`
    width: int
    cursors: Array  # for each run, where its next record starts in `buffers`
    ends: Array
    heap: Array


class ExternalSort:
    """Orders records of int64 by their first two items. Equal ones stay in the order given.

    >>> records = ExternalSort(width=3)
    >>> records.add(np.array([[2, 0, 7], [1, 5, 8], [1, 4, 9]]))
    >>> [block.tolist() for block in records.blocks()]
    [[[1, 4, 9], [1, 5, 8], [2, 0, 7]]]
    """

    def __init__(self, width: int) -> None:
        self._width = width
        self._held = np.empty((RUN_RECORDS, width), np.int64)
        self._count = 0
        self._file: IO[bytes] | None = None
        # In bytes: where each run starts in the file, and then where the last one ends.
        self._bounds = [0]

    def add(self, records: Array) -> None:
        """Take more records."""
        while len(records):
            if self._count == RUN_RECORDS:
                self._spill()
            taken = records[: RUN_RECORDS - self._count]
            self._held[self._count : self._count + len(taken)] = taken
            self._count += len(taken)
            records = records[len(taken) :]

    def blocks(self) -> Iterator[Array]:
        """All the records so far, in order. A block is valid only until the next is asked for."""
        if self._file is None:
            yield self._sorted_run()
            return
        if self._count:
            self._spill()
        yield from self._merged(self._file)

    def _sorted_run(self) -> Array:
        held = self._held[: self._count]
        return held.take(np.lexsort((held[:, 1], held[:, 0])), axis=0)

    def _spill(self) -> None:
        with writing(f"a temporary file in {tempfile.gettempdir()} (TMPDIR names the folder)"):
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            self._file.seek(self._bounds[-1])
            self._file.write(self._sorted_run().data)
            self._file.flush()
        self._bounds.append(self._file.tell())
        self._count = 0

    def _merged(self, file: IO[bytes]) -> Iterator[Array]:
        positions = self._bounds[:-1]
        stops = self._bounds[1:]
        runs = len(positions)
        buffers = np.empty((runs, max(RUN_RECORDS // runs, _LEAST_READ_RECORDS), self._width), np.int64)
        cursors, ends = np.zeros((2, runs), np.int64)

        def refill(run: int) -> bool:
            room = buffers[run].reshape(-1)[: (stops[run] - positions[run]) // buffers.itemsize]
            file.seek(positions[run])
            room[:] = np.frombuffer(file.read(room.nbytes), np.int64)
            positions[run] += room.nbytes
            cursors[run] = run * buffers[run].size
            ends[run] = cursors[run] + room.size
            return len(room) > 0

        for run in range(runs):
            refill(run)
        # A sorted list is a heap.
        heap = np.lexsort((buffers[:, 0, 1], buffers[:, 0, 0]))
        block = np.empty((_MERGED_RECORDS, self._width), np.int64)
        while len(heap):
            yield block[: _merge(_Merge(buffers, self._width, cursors, ends, heap), block)]
            top = int(heap[0])
            if cursors[top] == ends[top] and not refill(top):
                heap[0] = heap[-1]
                heap = heap[:-1]


def _discard(file: IO[bytes]) -> None:
    """After a failed write, closing tries the same bytes again."""
    with contextlib.suppress(OSError):
        file.close()


@inline
def _comes_before(merge: _Merge, run: Scalar, other: Scalar) -> Scalar:
    ours, theirs = merge.cursors[run], merge.cursors[other]
    if merge.buffers[ours] != merge.buffers[theirs]:
        return merge.buffers[ours] < merge.buffers[theirs]
    if merge.buffers[ours + 1] != merge.buffers[theirs + 1]:
        return merge.buffers[ours + 1] < merge.buffers[theirs + 1]
    return run < other


@inline
def _sift_down(merge: _Merge) -> None:
    """Put the heap's top in its place."""
    heap, parent, child = merge.heap, 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and _comes_before(merge, heap[child + 1], heap[child]):
            child += 1
        if _comes_before(merge, heap[parent], heap[child]):
            break
        heap[parent], heap[child] = heap[child], heap[parent]
        parent, child = child, 2 * child + 1


@kernel
def _merge(merge: _Merge, block: Array) -> int:
    """Fill the block, or stop when the top run's buffer is used up. Returns how many records it wrote."""
    for start in range(0, len(block), merge.width):
        _sift_down(merge)
        run = merge.heap[0]
        for item in range(merge.width):
            block[start + item] = merge.buffers[merge.cursors[run] + item]
        merge.cursors[run] += merge.width
        if merge.cursors[run] == merge.ends[run]:
            return start // merge.width + 1
    return len(block) // merge.width
