"""Finds a file or a folder whose labels the model can't predict at all, though good ones hide it in a run's mean."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from streamlearn.batch import FILE_SHIFT, Batch
from streamlearn.losses.protocol import Loss
from streamlearn.metrics.mean_loss import Labelled, MeanLoss
from streamlearn.native.primitives import Array

# The log-likelihood by which a sound part would be expected to beat a constant, before its failing to is believed.
# Chance moves such a sum by the root of twice its size, so this is five standard deviations.
_EXPECTED_NATS = 50.0
_LINE = re.compile(r", \w+ \d+$")


class BadFiles:
    """Keeps the progressive loss of each file."""

    def __init__(self, loss: Loss) -> None:
        self._loss = loss
        self._files: dict[str, MeanLoss] = {}

    def add(self, batch: Batch, labelled: Labelled) -> MeanLoss | None:
        """Count a batch's rows that have been learned. If all are of one file, it leaves that to the caller instead.

        It then returns that file's loss, which the caller can add them to along with its own.
        """
        if batch.lines.min() >> FILE_SHIFT == batch.lines.max() >> FILE_SHIFT:
            return self._of(_LINE.sub("", batch.place(0)))
        lines = batch.lines[batch.learnable()]
        order = lines.argsort(kind="stable")
        lines = lines[order]
        labelled = labelled.take(order)
        starts = np.flatnonzero(np.diff(lines >> FILE_SHIFT, prepend=-1)).tolist()
        for start, stop in itertools.pairwise([*starts, len(lines)]):
            name = _LINE.sub("", batch.origin.place(int(lines[start])))
            self._of(name).add(labelled.take(slice(start, stop)))
        return None

    def merge(self, other: Self, places: Array | None) -> None:
        """Take in other rows, as `MeanLoss.merge` does."""
        for name, loss in other._files.items():
            self._of(name).merge(loss, places)

    def state(self) -> dict[str, Any]:
        """JSON values, for a checkpoint."""
        return {name: loss.state() for name, loss in self._files.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from an earlier `state`."""
        for name, its_state in state.items():
            self._of(name).restore(its_state)

    def finding(self, whole: MeanLoss, *, is_new: bool) -> str | None:
        """What is wrong with the first bad part, if there is one. `whole` is the loss over the run.

        A model that `is_new` knows nothing when it meets its first file and folder, so those aren't judged.
        """
        if len(self._files) < 2 or not 0 < whole.value < whole.constant:
            return None
        folders: dict[str, MeanLoss] = {}
        for name, loss in self._files.items():
            folders.setdefault(name.rpartition("/")[0], MeanLoss(self._loss)).merge(loss, None)
        for parts in (folders, self._files):
            for name, loss in itertools.islice(parts.items(), is_new, None):
                if loss.rows and loss.value >= loss.constant > 0 and self._expected_gain(loss, whole) > _EXPECTED_NATS:
                    return (
                        f"the labels of {name or '.'} are predicted no better than by a constant "
                        f"({self._loss.title} {loss.value:.4g} against {loss.constant:.4g})"
                    )
        return None

    def _of(self, name: str) -> MeanLoss:
        if name not in self._files:
            self._files[name] = MeanLoss(self._loss)
        return self._files[name]

    def _expected_gain(self, part: MeanLoss, whole: MeanLoss) -> float:
        """In nats, if the part were predicted as well as the run."""
        ratio = whole.value / whole.constant
        per_row = part.constant * (1 - ratio) if self._loss.key == "log_loss" else -math.log(ratio) / 2
        per_row *= 2 if self._loss.key == "rmse" else 1
        return part.rows * per_row
