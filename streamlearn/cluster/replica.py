"""A worker's part in training: it keeps the model between rounds, so that only changes need to travel."""

import dataclasses
import threading
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.cluster.changes import band, change_from, changed, merged_change, size_of
from streamlearn.cluster.worker import Report, Rows, Share
from streamlearn.features.names import Names
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.jobs.fit import learned_targets
from streamlearn.jobs.spot_check import SpotCheck
from streamlearn.metrics.shared_loss import SharedLoss
from streamlearn.models.gradient.descent import ROWS
from streamlearn.models.gradient.merging import Arrays
from streamlearn.models.gradient.model import GradientModel
from streamlearn.models.gradient.settings import GradientSettings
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
    change: Arrays
    size: int  # of the change, in bytes
    loss: SharedLoss
    names: Arrays | None
    spot_check: SpotCheck
    targets: Array  # of the share's last rows, which is enough to show their order


def learn(rows: Rows, settings: GradientSettings, copies: int, share: Share, update: Update) -> Report:
    """The report has no value if this worker lacks the version before, and so needs the whole model."""
    if (base := _caught_up(update)) is None:
        return Report()
    model, names = model_from(base, settings, rows.schema, rows.features), Names() if rows.named else None
    loss, spot_check = SharedLoss(model), SpotCheck(has_classes=model.classes is not None, parts=copies)
    targets = np.empty(0)

    def step(batch: Batch) -> None:
        nonlocal targets
        for part in model.parts(batch):
            loss.add(part, model.learn(part))
        targets = np.append(targets, learned_targets(model, batch))[-_LAST_TARGETS:]
        if names:
            names.add(batch)

    report = rows.feed(share, step, spot_check.add)
    change = change_from(base, model.arrays())
    report.value = Learned(change, size_of(change), loss, names.arrays() if names else None, spot_check, targets)
    return report


def model_from(arrays: Arrays, settings: GradientSettings, schema: Schema, features: FeatureSpec) -> GradientModel:
    model = GradientModel.create(settings, schema, features)
    if arrays["totals"][ROWS]:
        model.restore(arrays)
    else:
        model.expect_fields(arrays.get("fields", ()))
    return model


def outline(report: Report) -> Report:
    """For the driver: all but the buckets, which go straight to the workers that merge them."""
    if not report.value:
        return report
    return dataclasses.replace(report, value=report.value._replace(change=band(report.value.change, 0, 0)))


def band_of(low: int, high: int, report: Report) -> Arrays | None:
    return band(report.value.change, low, high) if report.value else None


def merge(settings: GradientSettings, base: Arrays, *bands: Arrays | None) -> Arrays | None:
    """None if a dead worker's share was learned again by one that lacked the model."""
    found = [each for each in bands if each is not None]
    return merged_change(settings, base, found) if len(found) == len(bands) else None


def forget(job: str) -> None:
    with _lock:
        _held.pop(job, None)


def _caught_up(update: Update) -> Arrays | None:
    with _lock:
        version, arrays = _held.get(update.job, (None, {}))
        if update.is_whole:
            arrays = update.arrays
        elif version == update.version - 1:
            arrays = changed(arrays, update.arrays)
        elif version != update.version:
            return None
        _held.pop(update.job, None)
        _held[update.job] = update.version, arrays
        for job in list(_held)[:-_MOST_JOBS]:
            del _held[job]
        return arrays
