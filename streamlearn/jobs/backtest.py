"""All of `evaluate`'s figures for a model as it learns: each row is judged before the model has seen its label."""

from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.jobs.judging.converters import converter_for, tasks_of
from streamlearn.jobs.judging.predictors import ModelPredictor, Predictor
from streamlearn.jobs.judging.rates import Judged
from streamlearn.jobs.judging.slice_keys import with_slice_keys
from streamlearn.jobs.judging.slices import Slicer, in_time_order, require_values
from streamlearn.jobs.observers import Observer
from streamlearn.jobs.policy import Policy
from streamlearn.labels.classes import Classes
from streamlearn.metrics.evaluation import Evaluation
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline


class Backtest:
    """What a run's trials share: each row's slices, and a baseline's predictions."""

    def __init__(self, slicer: Slicer | None, baseline: Predictor | None = None, *, charts: bool = False) -> None:
        self.slicer = slicer
        self.baseline = baseline
        self.charts = charts
        self.members: tuple[Array, Array] | None = None
        self.baseline_predictions = np.zeros(0)
        self._rows: Batch | None = None

    def begin(self, rows: Batch) -> None:
        """Look at a reader's next rows, unless another trial has had that done."""
        if rows is self._rows:
            return
        self._rows = rows
        if self.slicer:
            self.members = self.slicer.members(rows)
        if self.baseline:
            self.baseline_predictions = self.baseline.take(rows)

    def review(self, pipeline: Pipeline) -> "Review":
        """The part of the trial that trains this pipeline."""
        return Review(self, pipeline)


class Review(Observer):
    """One trial's part in a backtest. Call `begin` with a reader's rows before the trial learns them."""

    def __init__(self, backtest: Backtest, pipeline: Pipeline) -> None:
        self._backtest = backtest
        self._model = pipeline.model
        self._own = ModelPredictor(pipeline)
        predictors = [self._own, backtest.baseline] if backtest.baseline else [self._own]
        labels = Classes(None)
        positive = pipeline.layout.schema.positive
        self._converters = [converter_for(each, Policy(), positive, labels) for each in predictors]
        tasks = tasks_of(self._converters, self._own.loss, charts=backtest.charts)
        if tasks[0].problem is not tasks[-1].problem:
            raise SettingsError(
                f"--baseline {predictors[-1].name} predicts {tasks[-1].problem.value}, "
                f"and the model {tasks[0].problem.value}"
            )
        slicer = backtest.slicer
        self.evaluation = Evaluation(tasks, self._converters[0].classes, slicer.names if slicer else None)
        self.has_slices = slicer is not None
        self.baseline_name = backtest.baseline.name if backtest.baseline else None
        # That by which the rows have to be read.
        self.layout = with_slice_keys(pipeline.layout, slicer.by if slicer else None)
        self._done = 0

    def begin(self, rows: Batch) -> None:
        self._backtest.begin(rows)
        self._done = 0

    def learned(self, batch: Batch, predictions: Array) -> None:
        start = self._done
        self._done = self._done + batch.rows
        if self._model.classes:
            self._own.names = list(self._model.classes.names)
        kept = batch.learnable()
        members = self._backtest.members
        if members is not None:
            among = slice(*members[0].searchsorted([start, self._done]))
            rows = members[0][among] - start
            slices = members[1][among]
            members = (kept.cumsum() - 1)[rows[kept[rows]]], slices[kept[rows]]
        targets = self._converters[0].targets(batch)[kept]
        weights = batch.importances[kept].astype(np.float64)
        predicted = [predictions, self._backtest.baseline_predictions[start : self._done]]
        judged = Judged(targets, weights, [each[kept] for each in predicted[: len(self._converters)]], members)
        self.evaluation.add(*judged.converted(self._converters))

    def check(self, input_name: str) -> None:
        """Refuse a name of --by that no row had, now that the input has ended."""
        slicer = self._backtest.slicer
        if slicer:
            require_values(slicer.by, self.layout, slicer.names, input_name)

    def summary(self) -> dict[str, Any]:
        """The figures, with slices in the order of time, or else in that of their first rows."""
        summary = self.evaluation.summary()
        if self._backtest.slicer:
            slices = summary["slices"]
            summary["slices"] = in_time_order(
                {name: slices[name] for name in self._backtest.slicer.names if name in slices}
            )
        return summary
