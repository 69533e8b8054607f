"""The loss that each column or namespace saves, by permutation (Breiman, 2001).

The pass keeps a sample of the rows. The model then scores it once for each column, with that column's values shuffled
among the rows. Shuffling within a block would do nothing to a column by which the input is sorted.
"""

import math
from typing import Any

import numpy as np

from streamlearn.batch import Batch, Origin, concatenate
from streamlearn.errors import DataError
from streamlearn.features.tokens import CONSTANT_NAMESPACE, DEFAULT_TITLE, namespace_name
from streamlearn.jobs.judging.converters import Converter
from streamlearn.jobs.judging.predictors import ModelPredictor
from streamlearn.jobs.judging.rates import Judged
from streamlearn.jobs.judging.row_sample import RowSample
from streamlearn.jobs.judging.swaps import Swaps
from streamlearn.metrics.scored import Problem, own_losses, weighted_sum
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline

SAMPLE_CELLS = 2**23
MAX_NAMESPACES = 10_000
# A small input is shuffled several times, until about so many rows have been scored for each column.
_ENOUGH_ROWS, _MOST_SHUFFLES = 2**16, 5
_RECENT_SLOTS = 2**12


class Importance:
    """Watches the judged rows, and at their end gives each column's importance to a model."""

    def __init__(self, pipeline: Pipeline, converter: Converter) -> None:
        self._layout = pipeline.layout
        self._predictor = ModelPredictor(pipeline)
        self._converter = converter
        # Each of two classes has a sample of its own, so that a rare one is well represented.
        strata = 2 if converter.task.problem is Problem.BINARY else 1
        self._samples = [RowSample(SAMPLE_CELLS // strata, seed, _Shuffled()) for seed in range(strata)]
        self._names = list(self._layout.namespaces)
        self._ids = list(self._layout.namespaces.values())
        self._recent = np.full(_RECENT_SLOTS, CONSTANT_NAMESPACE, np.uint32)

    def add(self, batch: Batch, targets: Array, is_judged: Array) -> None:
        """Be shown the next rows, with their labels as the converter takes them."""
        if not self._layout.schema.is_table:
            self._note_namespaces(batch)
        strata = targets > 0 if len(self._samples) > 1 else 0
        for number, sample in enumerate(self._samples):
            sample.add(batch._replace(labels=targets), np.flatnonzero(is_judged & (strata == number)))

    def to_json(self) -> dict[str, Any]:
        """`importance` by name, largest first, and the number of rows that it rests on."""
        rises = np.zeros(len(self._names))
        rows = 0
        if any(sample.rows_seen for sample in self._samples):
            batch, weights = self._sampled()
            rises = self._rises(batch, weights)
            rows = batch.rows
        ranked = sorted(zip(self._names, rises.tolist(), strict=True), key=lambda pair: (-pair[1], pair[0]))
        return {"importance": dict(ranked), "importance_rows": rows}

    def _note_namespaces(self, batch: Batch) -> None:
        """Name each new namespace, while its text is at hand."""
        places = np.empty(batch.offsets[-1] - batch.offsets[0], np.int64)
        places = places[: _find_unfamiliar(batch, self._recent, places)]
        places = places[~np.isin(batch.namespaces[places], [CONSTANT_NAMESPACE, *self._ids])]
        firsts = np.unique(batch.namespaces[places], return_index=True)[1]
        for at in np.sort(places[firsts]).tolist():
            if len(self._ids) == MAX_NAMESPACES:
                place = batch.place(int(batch.offsets.searchsorted(at, "right")) - 1)
                raise DataError(f"{place}: --importance has a limit of {MAX_NAMESPACES:,} namespaces")
            self._ids.append(int(batch.namespaces[at]))
            self._names.append(_title(batch.origin.feature_name(at), self._ids[-1]))

    def _sampled(self) -> tuple[Batch, Array]:
        """The sampled rows, and the share of all the weight that each stands for."""
        batches, weights = [], []
        for sample in self._samples:
            parts = sample.parts()
            rows = sum(part.rows for part in parts)
            batches += parts
            weights += [part.importances.astype(np.float64) * (sample.rows_seen / rows) for part in parts]
        shares = np.concatenate(weights)
        return concatenate(batches, _Shuffled()), shares / shares.sum()

    def _rises(self, batch: Batch, weights: Array) -> Array:
        """How much worse the figure gets with each column shuffled."""
        swaps = Swaps(batch, self._layout, self._ids)
        shuffles = min(math.ceil(_ENOUGH_ROWS / batch.rows), _MOST_SHUFFLES)
        # The unshuffled rows go through the same sums, so that a column which changes nothing gives exactly 0.
        plain, shuffled = 0.0, np.zeros(len(self._ids))
        for seed in range(shuffles):
            donors = _donors(weights, seed)
            for run in swaps.runs(donors):
                plain += self._loss(batch.slice(run.start, run.stop), weights[run])
                for column in range(len(self._ids)):
                    shuffled[column] += self._loss(swaps.swapped(column, run, donors), weights[run])
        if self._converter.task.problem is Problem.REGRESSION and not self._converter.task.loss:
            return np.asarray(np.sqrt(shuffled / shuffles) - math.sqrt(plain / shuffles))
        return (shuffled - plain) / shuffles

    def _loss(self, batch: Batch, weights: Array) -> float:
        """The weighted sum of the rows' losses."""
        task = self._converter.task
        total = 0.0
        start = 0
        for part in batch.parts(len(self._predictor.names)):
            judged = Judged(part.labels, weights[start : start + part.rows], [self._predictor.take(part)])
            [rows] = judged.converted([self._converter])[0]
            total += weighted_sum(rows.weights, own_losses(rows, task))
            start += part.rows
        return total


class _Shuffled(Origin):
    """The origin of rows that are in no file."""

    def place(self, line: int) -> str:
        return "a row that --importance has shuffled"

    def feature_name(self, at: int) -> str:
        return ""

    def label_name(self, line: int, label: float) -> str:
        return f"{label:g}"


def _donors(shares: Array, seed: int) -> Array:
    """For each row, a row drawn in proportion to its share. With equal shares that is a permutation."""
    points = (np.arange(len(shares)) + 0.5) / len(shares)
    return np.random.RandomState(seed).permutation(shares.cumsum().searchsorted(points))


def _title(feature_name: str, namespace: int) -> str:
    """What the report calls a namespace, from the name of one of its features."""
    name = namespace_name(feature_name, namespace)
    if name is None:
        # Bytes that are not UTF-8 have been escaped.
        return feature_name.partition("^")[0]
    return name or DEFAULT_TITLE


@kernel
def _find_unfamiliar(batch: Batch, recent: Array, places: Array) -> int:
    """List the features whose namespace isn't among the `recent` ones, which it then joins. Returns their count."""
    count = 0
    for at in range(batch.offsets[0], batch.offsets[len(batch.labels)]):
        slot = batch.namespaces[at] >> 20
        if recent[slot] != batch.namespaces[at]:
            recent[slot], places[count] = batch.namespaces[at], at
            count += 1
    return count
