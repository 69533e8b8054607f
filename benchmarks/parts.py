"""Prints the CPU seconds of one part of training: `parse ROWS`, or `update` or `visit` with `ROWS BITS [TERM]`."""

import sys
import time
from collections.abc import Callable

from benchmarks.rows import batches, layout_of
from benchmarks.touch import touch
from streamlearn.batch import Batch
from streamlearn.models.posterior.model import PosteriorModel
from streamlearn.models.scratch import Scratch
from streamlearn.models.table import Table
from streamlearn.settings.input import Features
from streamlearn.settings.learning import Learning


def parse(path: str) -> float:
    started = time.process_time()
    for _ in batches(path, layout_of(path, Features())):
        pass
    return time.process_time() - started


def update(path: str, bits: str, *terms: str) -> float:
    model = PosteriorModel(Learning(bits=int(bits)).complete(), layout_of(path, Features()))
    scratch = Scratch()
    return _seconds(lambda batch: model.learn(batch, scratch), path, terms)


def visit(path: str, bits: str, *terms: str) -> float:
    table = Table.allocate(int(bits), 3)
    return _seconds(lambda batch: touch(table, batch), path, terms)


def _seconds(work: Callable[[Batch], object], path: str, terms: tuple[str, ...]) -> float:
    """The first batch, which may compile, is left out."""
    seconds = []
    for batch in batches(path, layout_of(path, Features(interactions=terms)), threads=1):
        started = time.thread_time()
        work(batch)
        seconds.append(time.thread_time() - started)
    return sum(seconds[1:])


if __name__ == "__main__":
    parts: dict[str, Callable[..., float]] = {"parse": parse, "update": update, "visit": visit}
    print(parts[sys.argv[1]](*sys.argv[2:]))
