"""One pass over labelled rows and their predictions, into an `Evaluation`. It prints nothing but warnings."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.jobs.judging.judges import Judge, judge_for
from streamlearn.jobs.judging.positives import PositiveMatcher
from streamlearn.jobs.judging.predictors import Form, ModelPredictor, Predictor, baseline_predictor
from streamlearn.jobs.judging.slices import slicer_for
from streamlearn.jobs.judging.subjects import Judging
from streamlearn.labels.classes import Classes
from streamlearn.labels.decisions import same_class
from streamlearn.labels.target import Target
from streamlearn.metrics.evaluation import Evaluation
from streamlearn.metrics.scored import FIRST_ROWS
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Files
from streamlearn.report.progress import progress
from streamlearn.settings.input import Reading

_LABELS = {
    Form.PROBABILITIES: Target.CLASS,
    Form.CLASS: Target.CLASS,
    Form.NUMBER: Target.NUMBER,
    Form.SCORE_OR_NUMBER: Target.NUMBER,
}


class _Rows(NamedTuple):
    """A batch's rows that can be judged, copied out of it."""

    targets: Array
    weights: Array
    predictions: list[Array]
    members: tuple[Array, Array] | None
    # The error for its first label that isn't one of two classes, while that may matter.
    stray: str | None


class Accumulation:
    """Checks on creation that the predictions can be judged as asked. `run` then fills `evaluation`."""

    def __init__(self, judging: Judging, rows: Files, reading: Reading) -> None:
        self.judging, self.rows, self.reading = judging, rows, reading
        layout = judging.layout
        self._missing = self._ignored = 0
        first = _predictor(judging)
        self._predictors = [first]
        self._slicer = None if judging.by is None else slicer_for(judging.by, layout.schema)
        if judging.baseline:
            self._predictors.append(baseline_predictor(judging.baseline, layout, rows, reading))

        target = _LABELS.get(first.form, Target.BINARY)
        self._matcher = None
        if target is Target.BINARY and judging.positive is not None:
            target = Target.CLASS
            self._matcher = PositiveMatcher(judging.positive, layout.schema.decimal)
        self.stream = rows.batches(layout, target, reading)
        outputs = max(len(predictor.names) for predictor in self._predictors)
        self._rows: Iterator[_Rows] = (self._read(part) for batch in self.stream for part in batch.parts(outputs))

        self._labels = Classes(None)
        self._is_guess = first.form is Form.SCORE_OR_NUMBER
        if self._is_guess:
            self._settle_form(first)
        self._judges = self._open_judges()
        tasks = [dataclasses.replace(judge.task, charts=judging.charts) for judge in self._judges]
        self.evaluation = Evaluation(tasks, self._judges[0].classes, self._slicer.names if self._slicer else None)

    def run(self) -> Evaluation:
        """Read all the rows."""
        with progress(self.stream.counts, lines=False) as update:
            for rows in self._rows:
                targets = rows.targets
                if self._is_guess and self._predictors[0].form is Form.SCORE:
                    if rows.stray:
                        raise DataError(f"{rows.stray} is unlike the first ones; for numbers, give --loss squared")
                    targets = np.maximum(targets, 0)
                pairs = zip(self._judges, rows.predictions, strict=True)
                self.evaluation.add([judge.score(targets, rows.weights, each) for judge, each in pairs], rows.members)
                update()
        for predictor, judge in zip(self._predictors, self._judges, strict=True):
            predictor.finish()
            judge.finish()
        self.evaluation.skipped = self.stream.counts.skipped + self._missing
        self.evaluation.ignored = self._ignored
        self.evaluation.labels_seen = self._labels_seen()
        return self.evaluation

    def _labels_seen(self) -> set[str]:
        """A class that is predicted exists, even if no row has it."""
        if self._matcher:
            return self._matcher.seen
        known = [*self._labels.names, *self._predictors[0].names]
        positive = self.judging.positive
        if positive is not None and any(same_class(name, positive) for name in known):
            return {positive}
        return set(self._labels.names)

    def _open_judges(self) -> list[Judge]:
        judging = self.judging
        positives = [judging.positive]
        if judging.baseline:
            has_names = self._predictors[1].form is Form.PROBABILITIES
            positives.append(judging.positive if has_names else judging.baseline.layout.schema.positive)
        pairs = zip(self._predictors, positives, strict=True)
        ours, *others = (judge_for(predictor, judging.policy, positive, self._labels) for predictor, positive in pairs)
        for theirs in others:
            names = [predictor.name for predictor in self._predictors]
            if theirs.task.problem is not ours.task.problem:
                kinds = theirs.task.problem.value, ours.task.problem.value
                raise SettingsError(f"--baseline {names[1]} predicts {kinds[0]}, and {names[0]} predicts {kinds[1]}")
            if ours.positive and theirs.positive and not same_class(ours.positive, theirs.positive):
                both = f"{quote(theirs.positive)}, and that of {names[0]} is {quote(ours.positive)}"
                raise SettingsError(f"the positive class of --baseline {names[1]} is {both}")
        return [ours, *others]

    def _settle_form(self, predictor: Predictor) -> None:
        """Numbers are scores if the first labels are all of two classes."""
        first: list[_Rows] = []
        count = 0
        for rows in self._rows:
            first.append(rows)
            count += len(rows.targets)
            if count >= FIRST_ROWS:
                break
        labels = np.concatenate([[], *(rows.targets for rows in first)])[:FIRST_ROWS]
        is_binary = np.isin(labels, (0, 1)).all() or np.isin(labels, (-1, 1)).all()
        predictor.form = Form.SCORE if is_binary else Form.NUMBER
        self._rows = itertools.chain(first, self._rows)

    def _read(self, batch: Batch) -> _Rows:
        if self._matcher:
            batch = self._matcher(batch)
        predictions = [predictor.take(batch) for predictor in self._predictors]
        targets = batch.labels if self._is_guess else self._judges[0].targets(batch)
        kept = batch.learnable()
        self._ignored += int(np.count_nonzero(~kept & ~np.isnan(batch.initials)))
        for predictor, values in zip(self._predictors, predictions, strict=True):
            missing = np.flatnonzero(kept & np.isnan(values if values.ndim == 1 else values[:, 0]))
            room = self.reading.skip_bad - self._missing
            if missing.size > room:
                problem = f"{predictor.name} has no prediction for this row"
                raise DataError(f"{batch.place(missing[room])}: {problem}\n--skip-bad N skips up to N such rows.")
            kept[missing] = False
            self._missing += missing.size
        members = stray = None
        if self._slicer:
            rows, slices = self._slicer.members(batch)
            members = (kept.cumsum() - 1)[rows[kept[rows]]], slices[kept[rows]]
        if self._is_guess:
            stray = _first_stray(batch, kept)
        weights = batch.importances[kept].astype(np.float64)
        return _Rows(targets[kept], weights, [values[kept] for values in predictions], members, stray)


def _predictor(judging: Judging) -> Predictor:
    if isinstance(judging.subject, Pipeline):
        return ModelPredictor(judging.subject)
    # It needs pyarrow, which is slow to load.
    from streamlearn.jobs.judging.file_predictor import FilePredictor

    return FilePredictor(judging.subject, judging.layout.schema)


def _first_stray(batch: Batch, kept: Array) -> str | None:
    strays = np.flatnonzero(kept & (batch.labels != 0) & (abs(batch.labels) != 1))
    return f"{batch.place(strays[0])}: the label {quote(batch.label_name(strays[0]))}" if strays.size else None
