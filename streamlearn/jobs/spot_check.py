"""Tries a finished model on some of its own rows, for the faults that a progressive loss can't show."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import quote
from streamlearn.features.layout import Layout
from streamlearn.metrics.mean_loss import Labelled, MeanLoss
from streamlearn.models.online import OnlineModel
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.sample import Sample

_ROWS, _LEAST_ROWS, _MOST_ROW_FEATURES = 1000, 30, 1000
# Looking at ever fewer of the batches keeps the cost out of a long run.
_GROWTH = 1.05
_STRAY_WEIGHT = 10
_NARROW_SHARE, _MOST_NAMED = 0.15, 3


def mean_losses(pipelines: Sequence[Pipeline], batches: Iterable[Batch], *, ranks: bool = False) -> list[MeanLoss]:
    """The loss of each pipeline's online model, on rows before their interactions. `ranks` is as for `MeanLoss`."""
    models = [each.model for each in pipelines if isinstance(each.model, OnlineModel)]
    scorers = [each.scorer() for each in pipelines]
    losses = [MeanLoss(model.loss, ranks=ranks) for model in models]
    for rows in batches:
        for model, scorer, loss in zip(models, scorers, losses, strict=True):
            for batch, predictions in scorer.scores(model.weighted(rows)):
                loss.add(Labelled.of(batch, model.targets(batch), predictions))
    return losses


class SpotCheck:
    """A small sample of a run's rows."""

    def __init__(self, *, has_classes: bool, parts: int = 1) -> None:
        """With `parts`, it takes the sample for one of that many, which will be merged."""
        self._sample = Sample(-(-_ROWS // parts), 0, name_labels=has_classes)
        self._rows, self._due = 0, 0.0

    def add(self, rows: Batch) -> None:
        """Sample rows before their interactions."""
        self._rows += rows.rows
        are_short = rows.offsets[-1] - rows.offsets[0] <= _MOST_ROW_FEATURES * rows.rows
        if self._rows >= self._due and are_short:
            self._sample.add(rows)
            self._due = self._rows * _GROWTH

    def merge(self, other: "SpotCheck") -> None:
        """Take in a sample of other rows."""
        if other._sample.seen:
            self._sample.add(other._sample.rows()[0])

    def loss(self, pipeline: Pipeline) -> MeanLoss | None:
        """The model's loss on the sample, unless that is too small or has only one label."""
        if self._sample.seen < _LEAST_ROWS:
            return None
        rows = self._sample.rows()[0]
        weights = np.where(rows.learnable(), rows.importances, np.float32(0))
        heaviest, *others = np.sort(weights.astype(float))[::-1]
        if heaviest > _STRAY_WEIGHT * sum(others):
            # A constant would fit that one row perfectly.
            rows = rows._replace(importances=np.where(weights < heaviest, weights, np.float32(0)))
        [loss] = mean_losses([pipeline], [rows])
        return loss if loss.rows and loss.constant + loss.loss.sampling_noise else None

    def narrow_features(self, layout: Layout) -> Iterator[str]:
        """Warnings of values far from zero. Only the fine rule centres them, and otherwise they all look alike."""
        if self._sample.seen < _LEAST_ROWS or layout.is_fine:
            return
        rows = self._sample.rows()[0]
        hashes, values = rows.hashes[: rows.offsets[-1]], rows.values[: rows.offsets[-1]]
        _, firsts, groups, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
        lowest, highest = values[firsts], values[firsts]
        np.minimum.at(lowest, groups, values)
        np.maximum.at(highest, groups, values)
        spread = highest.astype(float) - lowest
        narrow = (counts >= _LEAST_ROWS) & (spread > 0) & (spread < _NARROW_SHARE * abs(highest))
        columns = {namespace: f"the column {quote(name)}" for name, namespace in layout.namespaces.items()}
        for at in np.flatnonzero(narrow)[:_MOST_NAMED].tolist():
            which = columns.get(int(rows.namespaces[firsts[at]]), "a feature")
            yield (
                f"{which} varies only from about {lowest[at]:g} to {highest[at]:g}, "
                "which is too little beside its size to learn from; subtract a typical value"
            )
