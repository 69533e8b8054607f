"""Tries a finished model on some of its own rows, for the faults that a progressive loss can't show."""

from collections.abc import Iterator

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import quote
from streamlearn.features.derive import Deriver
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.metrics.mean_loss import MeanLoss
from streamlearn.models.gradient.model import GradientModel
from streamlearn.readers.sample import Sample

_ROWS, _LEAST_ROWS, _MOST_ROW_FEATURES = 1000, 30, 1000
# Looking at ever fewer of the batches keeps the cost out of a long run.
_GROWTH = 1.05
_LOG_LOSS_NOISE = 0.02
_NARROW_SHARE = 0.15


class SpotCheck:
    def __init__(self, *, has_classes: bool, parts: int = 1) -> None:
        """With `parts`, it takes the sample for one of that many, which will be merged."""
        self._sample, self._rows, self._due = Sample(-(-_ROWS // parts), 0, name_labels=has_classes), 0, 0.0

    def add(self, rows: Batch) -> None:
        """Rows before their interactions."""
        self._rows += rows.rows
        if self._rows >= self._due and rows.offsets[-1] - rows.offsets[0] <= _MOST_ROW_FEATURES * rows.rows:
            self._sample.add(rows)
            self._due = self._rows * _GROWTH

    def merge(self, other: "SpotCheck") -> None:
        if other._sample.seen:
            self._sample.add(other._sample.rows()[0])

    def failure(self, model: GradientModel, features: FeatureSpec, schema: Schema, factor: float) -> str | None:
        """Says so if the model's loss on the sample is more than `factor` times a constant's."""
        if self._sample.seen < _LEAST_ROWS:
            return None
        loss = MeanLoss(model)
        for batch in Deriver(features, schema)(self._sample.rows()[0]):
            loss.add(batch, model.predict(batch))
        if loss.rows and loss.value > factor * loss.constant + _LOG_LOSS_NOISE * (loss.key == "log_loss") > 0:
            return (
                f"on a sample of its own rows, the final model's {loss.name} is {loss.value:.4g} and a constant's "
                f"{loss.constant:.4g}"
            )
        return None

    def narrow_features(self, features: FeatureSpec, schema: Schema) -> Iterator[str]:
        if self._sample.seen >= _LEAST_ROWS:
            yield from _narrow_features(self._sample.rows()[0], features, schema)


def _narrow_features(rows: Batch, features: FeatureSpec, schema: Schema) -> Iterator[str]:
    """Values are scaled and not centred, so those far from zero all look alike."""
    end = rows.offsets[-1]
    _, firsts, groups, counts = np.unique(rows.hashes[:end], return_index=True, return_inverse=True, return_counts=True)
    lowest, highest = rows.values[firsts].astype(float), rows.values[firsts].astype(float)
    np.minimum.at(lowest, groups, rows.values[:end])
    np.maximum.at(highest, groups, rows.values[:end])
    narrow = (counts >= _LEAST_ROWS) & (lowest < highest) & (highest - lowest < _NARROW_SHARE * abs(highest))
    columns = {namespace_id(name_bytes(name)): name for name in schema.kinds(features.bin)}
    for at in np.flatnonzero(narrow)[:3].tolist():
        column = columns.get(int(rows.namespaces[firsts[at]]))
        yield (
            f"{f'the column {quote(column)}' if column else 'a feature'} varies only from about {lowest[at]:g} to "
            f"{highest[at]:g}, which is too little beside its size to learn from; subtract a typical value"
        )
