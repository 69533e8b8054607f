"""Prints the CPU seconds of one part of training: `parse ROWS` or `update ROWS BITS`."""

import sys
import time

from streamlearn.jobs.setup import Setup
from streamlearn.models.gradient.model import GradientModel
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.readers.labels import Labels


def parse(path: str) -> float:
    started = time.process_time()
    for _ in Setup([path], {}, None).open(Labels.BINARY)[1]:
        pass
    return time.process_time() - started


def update(path: str, bits: str) -> float:
    """At a given rate, so that there is no race."""
    model, seconds = GradientModel(GradientSettings(bits=int(bits), learning_rate=0.04), has_baseline=True), 0.0
    for batch in Setup([path], {"threads": 1}, None).open(Labels.BINARY)[1]:
        started = time.thread_time()
        model.learn(batch)
        seconds += time.thread_time() - started
    return seconds


if __name__ == "__main__":
    print({"parse": parse, "update": update}[sys.argv[1]](*sys.argv[2:]))
