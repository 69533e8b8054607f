"""A model's progressive errors on a bounded sample of rows, beside the features that could be crossed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch, take
from streamlearn.features.groups import LETTER_BITS, PAIRED
from streamlearn.jobs.observers import Observer
from streamlearn.labels.target import Output
from streamlearn.models.online import OnlineModel
from streamlearn.native.primitives import Array

# The sample's size, in features. Each row counts as some more, for its own arrays.
_BUDGET, _ROW_SIZE = 2**24, 24
# The screen's time follows the squares of the rows' lengths, so long rows count as more still, within reason.
_SQUARES_PER_FEATURE, _MOST_FOR_SQUARES = 512, 2**14
_THINNING = 0.8
# Further classes are folded onto these.
_MOST_OUTPUTS = 8
# In a namespace's values, as multiples of their root mean square.
_LARGEST_VALUE = 5
_USUAL_ERRORS = 0.999


class Errors(NamedTuple):
    """Rows x outputs of weighted residuals and of the loss's curvatures. A typical row's curvatures add up to 1."""

    residuals: Array
    curvatures: Array


class Column(NamedTuple):
    """One namespace's features in the sample's rows, in CSR form."""

    offsets: Array
    codes: Array  # the features, numbered from 0
    values: Array  # of a typical size of 1
    distinct: int


class _Part(NamedTuple):
    # For each row.
    draws: Array
    lengths: Array
    residuals: Array
    curvatures: Array
    # For each feature.
    hashes: Array
    values: Array
    namespaces: Array

    def below(self, share: float) -> "_Part":
        rows = self.draws < share
        features = rows.repeat(self.lengths)
        return _Part._make([*(each[rows] for each in self[:4]), *(each[features] for each in self[4:])])

    def size(self) -> int:
        squares = np.minimum(self.lengths**2 // _SQUARES_PER_FEATURE, _MOST_FOR_SQUARES)
        return int((self.lengths + _ROW_SIZE + squares).sum())


class ResidualSample(Observer):
    """A uniform sample in the stream's order. It is thinned whenever it is too large, wherever batches end."""

    def __init__(self, model: OnlineModel, name_bits: int) -> None:
        self._model = model
        self._name_bits = np.uint32(name_bits)
        self._random = np.random.default_rng([model.settings.seed, 0xC2055])
        self._parts: list[_Part] = []
        self._share, self._size = 1.0, 0

    @property
    def rows(self) -> int:
        return sum(len(part.draws) for part in self._parts)

    def learned(self, batch: Batch, predictions: Array) -> None:
        draws = self._random.random(batch.rows)
        rows = np.flatnonzero((draws < self._share) & batch.learnable())
        if not rows.size:
            return
        errors = self._errors_of(self._model.targets(batch)[rows], predictions[rows])
        weights = batch.importances[rows, None].astype(np.float64)
        lengths, *features = self._crossable(take(batch, rows))
        self._parts.append(_Part(draws[rows], lengths, *(each * weights for each in errors), *features))
        self._size += self._parts[-1].size()
        while self._size > _BUDGET:
            self._share *= _THINNING
            for at, part in enumerate(self._parts):
                self._parts[at] = part.below(self._share)
            self._parts = [part for part in self._parts if len(part.draws)]
            self._size = sum(part.size() for part in self._parts)

    def errors(self) -> Errors:
        """The errors of the sample's rows. There must be some."""
        outputs = min(len(self._model.classes.names), _MOST_OUTPUTS) if self._model.classes else 1
        residuals = np.concatenate([_widened(part.residuals, outputs) for part in self._parts])
        curvatures = np.concatenate([_widened(part.curvatures, outputs) for part in self._parts])
        typical = curvatures.sum(axis=1).mean() or 1
        residuals, curvatures = residuals / typical, curvatures / typical
        if self._model.output is Output.NUMBER:
            # A few outlying labels would decide every score.
            most = np.quantile(abs(residuals), _USUAL_ERRORS, method="lower")
            residuals = residuals.clip(-most, most)
        # An error that all rows share would make any pair look useful.
        residuals -= curvatures * residuals.sum(axis=0) / np.maximum(curvatures.sum(axis=0), 1)
        return Errors(residuals, curvatures)

    def column(self, namespace: int) -> Column:
        """The features of one namespace."""
        lengths, hashes, values = map(np.concatenate, zip(*self._features_of(namespace), strict=True))
        _, codes, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        # Models learn each feature in its own unit.
        scales = np.sqrt(np.bincount(codes, values.astype(np.float64) ** 2) / counts)
        values = (values / scales[codes]).clip(-_LARGEST_VALUE, _LARGEST_VALUE).astype(np.float32)
        return Column(np.append(0, lengths.cumsum()).astype(np.int32), codes.astype(np.int32), values, len(counts))

    def _features_of(self, namespace: int) -> Iterator[tuple[Array, Array, Array]]:
        for part in self._parts:
            places = np.flatnonzero(part.namespaces == namespace)
            ends = places.searchsorted(part.lengths.cumsum())
            yield np.diff(ends, prepend=0), part.hashes[places], part.values[places]

    def _errors_of(self, targets: Array, predictions: Array) -> Errors:
        if self._model.output in (Output.NUMBER, Output.SCORE):
            residuals, curvatures = self._model.loss.errors(predictions, targets)
            return Errors(residuals[:, None], curvatures[:, None])
        if self._model.output is Output.PROBABILITY:
            truths = np.maximum(targets, 0)[:, None]
            probabilities = predictions[:, None]
        else:
            outputs = np.arange(min(predictions.shape[1], _MOST_OUTPUTS))
            truths = targets[:, None] % _MOST_OUTPUTS == outputs
            probabilities = np.column_stack([predictions[:, first::_MOST_OUTPUTS].sum(axis=1) for first in outputs])
        return Errors(truths - probabilities, probabilities * (1 - probabilities))

    def _crossable(self, batch: Batch) -> tuple[Array, Array, Array, Array]:
        """Each row's count of the features that a cross would take, and their hashes, values and namespaces."""
        end = batch.offsets[-1]
        namespaces = batch.namespaces[:end]
        places = np.flatnonzero(
            (namespaces & PAIRED != 0) & (namespaces & LETTER_BITS != 0) & (batch.values[:end] != 0)
        )
        lengths = np.diff(places.searchsorted(batch.offsets))
        return lengths, batch.hashes[places], batch.values[places], namespaces[places] & self._name_bits


def _widened(by_output: Array, outputs: int) -> Array:
    """With zeros for the classes that came later."""
    return np.pad(by_output, ((0, 0), (0, outputs - by_output.shape[1])))
