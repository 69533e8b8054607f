"""A caller's working memory, and any threads among which it shares out its rows."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.memory import zeroed_floats
from streamlearn.native.primitives import Array

Result = TypeVar("Result")
# Less work than this is not worth the interpreter's time for a run.
_LEAST_RUN_FEATURES = 2**15
# A thread that is slowed, as by a parser on its core, leaves its later runs to the others. That pays only if the runs
# are still so many times the least.
_RUNS_PER_THREAD, _LONG_RUN = 4, 4


class Scratch:
    """The working arrays of one caller of one model. Threads that each have their own can share the model."""

    def __init__(self, threads: int = 1, number: int = 0) -> None:
        """`threads` counts the caller's own, whose `number` is 0."""
        self.threads = threads
        self.number = number
        self._arrays: dict[str, Array] = {}

    def array(self, name: str, shape: tuple[int, ...], dtype: type[Any]) -> Array:
        """The array of this name, which is all zeros whenever its shape is new. Unused room costs no memory."""
        if name not in self._arrays or self._arrays[name].shape != shape:
            self._arrays[name] = np.zeros(shape, dtype)
        return self._arrays[name]

    def aligned_floats(self, name: str, count: int) -> Array:
        """As `array`, for float32s that start on a cache line, so that no wide vector straddles two."""
        if name not in self._arrays or len(self._arrays[name]) != count:
            self._arrays[name] = zeroed_floats(count, "use a smaller model")
        return self._arrays[name]

    def share_out(self, batch: Batch, work: Callable[[Batch, "Scratch"], Result], cost: int = 1) -> list[Result]:
        """The results of runs of the rows, in order. Each is worked on by some thread, with that thread's scratch.

        `cost` is how many times as long a feature takes as in a linear model.
        """
        worth = int(batch.offsets[-1] - batch.offsets[0]) * cost // _LEAST_RUN_FEATURES
        spare_runs = min(worth // _LONG_RUN, self.threads * _RUNS_PER_THREAD)
        count = min(max(self.threads, spare_runs), worth, batch.rows)
        if self.threads == 1 or count <= 1:
            return [work(batch, self)]
        waiting = iter(range(count))
        results = {}

        def work_on_runs(scratch: Scratch) -> None:
            for run in waiting:
                results[run] = work(batch.slice(batch.rows * run // count, batch.rows * (run + 1) // count), scratch)

        pool, others = self._others
        tasks = [pool.submit(work_on_runs, each) for each in others[: count - 1]]
        try:
            work_on_runs(self)
        finally:
            # One that has yet to start would find nothing left.
            started = [task for task in tasks if not task.cancel()]
            wait(started)
        for task in started:
            task.result()
        return [results[run] for run in range(count)]

    @functools.cached_property
    def _others(self) -> tuple[ThreadPoolExecutor, list["Scratch"]]:
        pool = ThreadPoolExecutor(self.threads - 1, "streamlearn-rows")
        return pool, [Scratch(number=number) for number in range(1, self.threads)]
