"""A worker's part in training: it keeps the model between rounds, so that only changes need to travel."""

import dataclasses
import threading
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.cluster.lesson import Lesson
from streamlearn.cluster.worker import Report, Share
from streamlearn.jobs.bad_files import BadFiles
from streamlearn.jobs.observers import OnPredictions
from streamlearn.jobs.online_trial import OnlineTrial
from streamlearn.jobs.spot_check import SpotCheck
from streamlearn.metrics.mean_loss import MeanLoss
from streamlearn.models.arrays import Arrays, size_of
from streamlearn.models.online import Changes
from streamlearn.native.primitives import Array

# A driver that is killed leaves its model behind, so only the latest jobs' are kept.
_MOST_JOBS = 2
_LAST_TARGETS = 2**16
_held: dict[str, tuple[int, Arrays]] = {}
_lock = threading.Lock()


class Update(NamedTuple):
    """A version of a job's model: all of it, or the change from the version before."""

    job: str
    version: int
    arrays: Arrays
    is_whole: bool


class Learned(NamedTuple):
    """What a copy has made of its share."""

    change: Arrays
    size: int  # of the change, in bytes
    loss: MeanLoss
    names: Arrays | None
    spot_check: SpotCheck
    targets: Array  # of the share's last rows, which is enough to show their order
    bad_files: BadFiles | None


def learn(lesson: Lesson, changes: Changes, copies: int, share: Share, update: Update) -> Report:
    """Learn a share. The report has no value if this worker lacks the version before, and so needs the whole model."""
    base = _caught_up(changes, update)
    if base is None:
        return Report()
    trial = OnlineTrial(lesson.pipeline(base), copies)
    trial.bad_files = BadFiles(trial.model.loss) if lesson.judges_files else None
    targets = np.empty(0)

    def keep_targets(batch: Batch, predictions: Array) -> None:
        nonlocal targets
        targets = np.append(targets, trial.model.targets(batch)[batch.learnable()])[-_LAST_TARGETS:]

    report = lesson.teach(trial, share, [OnPredictions(keep_targets)])
    change = changes.since(base, trial.model.arrays())
    names = trial.pipeline.names.arrays() if trial.pipeline.names else None
    report.value = Learned(change, size_of(change), trial.latest, names, trial.spot_check, targets, trial.bad_files)
    return report


def outline(changes: Changes, report: Report) -> Report:
    """For the driver: all but the buckets, which go straight to the workers that merge them."""
    if not report.value:
        return report
    return dataclasses.replace(report, value=report.value._replace(change=changes.band(report.value.change, 0, 0)))


def band_of(changes: Changes, low: int, high: int, report: Report) -> Arrays | None:
    """Some buckets of a share's change."""
    return changes.band(report.value.change, low, high) if report.value else None


def merge(changes: Changes, base: Arrays, *bands: Arrays | None) -> Arrays | None:
    """The merged band, or None if a dead worker's share was learned again by one that lacked the model."""
    found = [each for each in bands if each is not None]
    return changes.merged(base, found) if len(found) == len(bands) else None


def forget(job: str) -> None:
    """Drop a finished job's model."""
    with _lock:
        _held.pop(job, None)


def _caught_up(changes: Changes, update: Update) -> Arrays | None:
    with _lock:
        version, arrays = _held.get(update.job, (None, {}))
        if update.is_whole:
            arrays = update.arrays
        elif version == update.version - 1:
            arrays = changes.applied(arrays, update.arrays)
        elif version != update.version:
            return None
        _held.pop(update.job, None)
        _held[update.job] = update.version, arrays
        for job in list(_held)[:-_MOST_JOBS]:
            del _held[job]
        return arrays
