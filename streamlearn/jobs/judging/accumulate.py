"""One pass over labelled rows and their predictions, into an `Evaluation`. It prints nothing but warnings."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.jobs.judging.converters import Converter, converter_for, tasks_of
from streamlearn.jobs.judging.group_keys import group_keys
from streamlearn.jobs.judging.importance import Importance
from streamlearn.jobs.judging.positives import PositiveMatcher
from streamlearn.jobs.judging.predictors import Form, ModelPredictor, Predictor, baseline_predictor
from streamlearn.jobs.judging.rates import Judged
from streamlearn.jobs.judging.slices import Slicer
from streamlearn.jobs.judging.subjects import Judging
from streamlearn.labels.classes import Classes
from streamlearn.labels.decisions import same_class
from streamlearn.labels.target import Target
from streamlearn.metrics.evaluation import Evaluation
from streamlearn.metrics.scored import FIRST_ROWS, Problem
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.profiles.watch import Watch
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
    groups: Array | None
    # The error for its first label that isn't one of two classes, while that may matter.
    stray: str | None


class Accumulation:
    """Fills `evaluation` when it is `run`. Creating it checks that the predictions can be judged as asked."""

    def __init__(self, judging: Judging, rows: Files, reading: Reading) -> None:
        self.judging = judging
        self.rows = rows
        self.reading = reading = reading.for_scoring()
        layout = judging.layout
        self._missing = self._ignored = 0
        first = _predictor(judging, reading.parsers)
        self._predictors = [first]
        self.watch = None
        if isinstance(judging.subject, Pipeline):
            self.watch = Watch(judging.subject.profile, layout, finds_leaks=False)
        self._slicer = None if judging.by is None else Slicer(judging.by, layout, rows)
        if judging.baseline:
            self._predictors.append(baseline_predictor(judging.baseline, layout, rows, reading))

        target = _LABELS.get(first.form, Target.BINARY)
        target = first.loss.target if first.loss else target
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
        self._converters = self._open_converters()
        tasks = tasks_of(self._converters, first.loss, charts=judging.charts)
        if judging.group and tasks[0].problem is Problem.MULTICLASS:
            raise SettingsError(f"--group ranks rows by one score, and {first.name} has many classes; give --positive")
        slice_names = self._slicer.names if self._slicer else None
        self.evaluation = Evaluation(tasks, self._converters[0].classes, slice_names, is_grouped=bool(judging.group))
        self._importance = None
        if judging.importance and isinstance(judging.subject, Pipeline):
            self._importance = Importance(judging.subject, self._converters[0])

    def run(self) -> Evaluation:
        """Read all the rows."""
        with progress(self.stream.counts, lines=False) as update:
            for rows in self._rows:
                targets = rows.targets
                if self._is_guess and self._predictors[0].form is Form.SCORE:
                    if rows.stray:
                        raise DataError(f"{rows.stray} is unlike the first ones; for numbers, give --loss squared")
                    targets = np.maximum(targets, 0)
                judged = Judged(targets, rows.weights, rows.predictions, rows.members, rows.groups)
                self.evaluation.add(*judged.converted(self._converters))
                update()
        for predictor, converter in zip(self._predictors, self._converters, strict=True):
            predictor.finish()
            converter.finish()
        self.evaluation.skipped = self.stream.counts.skipped + self._missing
        self.evaluation.ignored = self._ignored
        self.evaluation.labels_seen = self._labels_seen()
        return self.evaluation

    def summary(self) -> dict[str, Any]:
        """The figures of --json, for the rows so far."""
        summary = self.evaluation.summary() | (self.watch.figures() if self.watch else {})
        return summary | (self._importance.to_json() if self._importance else {})

    def _labels_seen(self) -> set[str]:
        """The labels to check --positive against. A class that is predicted exists, even if no row has it."""
        if self._matcher:
            return self._matcher.seen
        known = [*self._labels.names, *self._predictors[0].names]
        positive = self.judging.positive
        if positive is not None and any(same_class(name, positive) for name in known):
            return {positive}
        return set(self._labels.names)

    def _open_converters(self) -> list[Converter]:
        judging = self.judging
        predictor = self._predictors[0]
        ours = converter_for(predictor, judging.policy, judging.positive, self._labels)
        if not judging.baseline:
            return [ours]
        baseline = self._predictors[1]
        positive = judging.positive if baseline.form is Form.PROBABILITIES else judging.baseline.layout.schema.positive
        theirs = converter_for(baseline, judging.policy, positive, self._labels)
        if theirs.task.problem is not ours.task.problem:
            raise SettingsError(
                f"--baseline {baseline.name} predicts {theirs.task.problem.value}, "
                f"and {predictor.name} predicts {ours.task.problem.value}"
            )
        if ours.positive and theirs.positive and not same_class(ours.positive, theirs.positive):
            raise SettingsError(
                f"the positive class of --baseline {baseline.name} is {quote(theirs.positive)}, "
                f"and that of {predictor.name} is {quote(ours.positive)}"
            )
        return [ours, theirs]

    def _settle_form(self, predictor: Predictor) -> None:
        """Take the predictions as scores if the first labels are all of two classes, and otherwise as numbers."""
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
        if self.watch:
            self.watch.add(batch)
        if self._matcher:
            batch = self._matcher(batch)
        predictions = [predictor.take(batch) for predictor in self._predictors]
        targets = batch.labels if self._is_guess else self._converters[0].targets(batch)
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
        members = groups = stray = None
        if self._slicer:
            rows, slices = self._slicer.members(batch)
            is_kept = kept[rows]
            renumbered = kept.cumsum() - 1
            members = renumbered[rows[is_kept]], slices[is_kept]
        if self.judging.group:
            groups = group_keys(batch, self.judging.group, self.judging.layout.schema)[kept]
        if self._is_guess:
            stray = _first_stray(batch, kept)
        elif self._importance:
            self._importance.add(batch, targets, kept)
        weights = batch.importances[kept].astype(np.float64)
        return _Rows(targets[kept], weights, [values[kept] for values in predictions], members, groups, stray)


def _predictor(judging: Judging, threads: int) -> Predictor:
    if isinstance(judging.subject, Pipeline):
        return ModelPredictor(judging.subject, threads)
    # It needs pyarrow, which is slow to load.
    from streamlearn.jobs.judging.file_predictor import FilePredictor

    return FilePredictor(judging.subject, judging.layout.schema)


def _first_stray(batch: Batch, kept: Array) -> str | None:
    strays = np.flatnonzero(kept & (batch.labels != 0) & (abs(batch.labels) != 1))
    if not strays.size:
        return None
    return f"{batch.place(strays[0])}: the label {quote(batch.label_name(strays[0]))}"
