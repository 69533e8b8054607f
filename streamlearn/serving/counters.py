"""Counts that every process of a server adds to, in shared memory, so that any worker can report them all."""

import bisect
import mmap
import os
from typing import Self

import numpy as np

from streamlearn.native.primitives import Array

PORTS = ("http", "line")
HTTP, LINE = range(len(PORTS))
# The upper bounds of the latency histogram, in seconds.
BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 10.0)
# A port's cells. Those of the histogram come last, with one more for the requests beyond every bound.
ROWS, ERRORS, DROPPED, SECONDS, HISTOGRAM = range(5)
_CELLS = HISTOGRAM + len(BOUNDS) + 1


class PortCounters:
    """One worker's counts for one port. Only its event loop writes them, so they need no lock."""

    def __init__(self, cells: Array) -> None:
        # Python reaches a number in a memoryview several times as fast as one in an array.
        self._cells = cells.data

    def answered(self, seconds: float, rows: int, errors: int) -> None:
        """Count a request."""
        self._cells[ROWS] += rows
        self._cells[ERRORS] += errors
        self._cells[SECONDS] += seconds  # type: ignore[call-overload]
        self._cells[HISTOGRAM + bisect.bisect_left(BOUNDS, seconds)] += 1

    def dropped(self) -> None:
        """Count a connection that was closed for passing a limit."""
        self._cells[DROPPED] += 1


class Counters:
    """The counts of all the workers. One that replaces another carries on with its counts."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._cells = np.frombuffer(mmap.mmap(descriptor, 0), np.float64).reshape(-1, len(PORTS), _CELLS)

    @classmethod
    def blank(cls, workers: int) -> Self:
        """Zeros, in a new file in memory."""
        descriptor = os.memfd_create("streamlearn-counters")
        os.ftruncate(descriptor, 8 * workers * len(PORTS) * _CELLS)
        return cls(descriptor)

    def of(self, worker: int, port: int) -> PortCounters:
        """The counts that one worker adds to."""
        return PortCounters(self._cells[worker, port])

    def totals(self) -> Array:
        """Ports x cells, over all the workers."""
        totals: Array = self._cells.sum(axis=0)
        return totals
