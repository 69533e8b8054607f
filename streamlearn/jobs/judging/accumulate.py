"""One pass over labelled rows and their predictions, into an `Evaluation`. It prints nothing but warnings."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.features.schema import OVERRIDABLE, Kind, Schema, column_name
from streamlearn.jobs.decisions import Policy, model_setup
from streamlearn.jobs.judging.judges import Judge, judge_for
from streamlearn.jobs.judging.positives import PositiveMatcher
from streamlearn.jobs.judging.predictors import Form, ModelPredictor, Predictor, baseline_predictor
from streamlearn.jobs.judging.slices import ColumnSlicer, NamespaceSlicer, Slicer
from streamlearn.jobs.setup import Setup
from streamlearn.metrics.evaluation import Evaluation
from streamlearn.metrics.scored import FIRST_ROWS
from streamlearn.models.classes import Classes
from streamlearn.models.decision import same_class
from streamlearn.native.primitives import Array
from streamlearn.readers.labels import Labels
from streamlearn.readers.sources import STDIN
from streamlearn.report.progress import progress

_LABELS = {
    Form.PROBABILITIES: Labels.CLASS,
    Form.CLASS: Labels.CLASS,
    Form.NUMBER: Labels.NUMBER,
    Form.SCORE_OR_NUMBER: Labels.NUMBER,
}
_READING = (*OVERRIDABLE, "skip_bad", "threads", "block_bytes", "span")


@dataclasses.dataclass(frozen=True)
class _LabelsOnly(Schema):
    """A table whose other columns, but for that of --by, don't matter and needn't exist."""

    by: str | None = None

    def kinds(self, binned: Sequence[str]) -> dict[str, Kind]:
        return {column_name(name): Kind.TEXT for name in (self.label, self.by) if name}


class _Rows(NamedTuple):
    """A batch's rows that can be judged, copied out of it."""

    targets: Array
    weights: Array
    predictions: list[Array]
    members: tuple[Array, Array] | None
    # The error for its first label that isn't one of two classes, while that may matter.
    stray: str | None


class Accumulation:
    """Opens the input on creation. `run` then fills `evaluation`.

    `options` has `model_in` or `predictions_in`, and the other options of `evaluate` by their names.
    """

    def __init__(self, inputs: Sequence[str], options: Mapping[str, Any]) -> None:
        self._policy, self._by = Policy.from_options(options), options.get("by")
        self._allowed, self._missing, self._ignored = options.get("skip_bad", 0), 0, 0
        opening = self._open_model if "model_in" in options else self._open_file
        self.setup, first, positive = opening(inputs, options)
        self._predictors, self._positives = [first], [positive]
        self._slicer = self._open_slices()
        if "baseline" in options:
            self._open_baseline(inputs, options)
        labels, self._matcher = _LABELS.get(first.form, Labels.BINARY), None
        if labels is Labels.BINARY and positive is not None:
            labels, self._matcher = Labels.CLASS, PositiveMatcher(positive, self.setup.schema.decimal)
        self.stream = self.setup.open_stream(labels)
        self._labels, self._is_guess = Classes(None), first.form is Form.SCORE_OR_NUMBER
        self._judges: list[Judge] = []
        outputs = max(len(predictor.names) for predictor in self._predictors)
        self._rows: Iterator[_Rows] = (self._read(part) for batch in self.stream for part in batch.parts(outputs))
        if self._is_guess:
            self._settle_form(first)
        self._judges = self._open_judges()
        tasks = [dataclasses.replace(judge.task, charts="report" in options) for judge in self._judges]
        self.evaluation = Evaluation(tasks, self._judges[0].classes, self._slicer.names if self._slicer else None)

    def run(self) -> Evaluation:
        with progress(self.stream, lines=False) as update:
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
        self.evaluation.skipped, self.evaluation.ignored = self.stream.skipped + self._missing, self._ignored
        self.evaluation.labels_seen = self._labels_seen()
        return self.evaluation

    @property
    def positive(self) -> str | None:
        """The label that --positive or the model names."""
        return self._positives[0]

    def _labels_seen(self) -> set[str]:
        """A class that is predicted exists, even if no row has it."""
        if self._matcher:
            return self._matcher.seen
        known = [*self._labels.names, *self._predictors[0].names]
        if self.positive is not None and any(same_class(name, self.positive) for name in known):
            return {self.positive}
        return set(self._labels.names)

    def _open_model(self, inputs: Sequence[str], options: Mapping[str, Any]) -> tuple[Setup, Predictor, str | None]:
        """The rows that judge a model may have weights of their own, and need no tags."""
        name, weight = options["model_in"], options.get("weight")
        setup, positive = model_setup(inputs, {key: options[key] for key in options.keys() - {"weight"}}, name)
        schema = dataclasses.replace(setup.schema, tag=None)
        if weight is not None:
            if column_name(weight) in schema.kinds(setup.features.bin):
                raise SettingsError(f"--weight {quote(weight)} names a column that {name} uses as a feature")
            schema = dataclasses.replace(schema, weight=weight, unused=(*schema.unused, schema.weight or ""))
        setup.schema = schema
        return setup, ModelPredictor(setup, name), positive

    def _open_file(self, inputs: Sequence[str], options: Mapping[str, Any]) -> tuple[Setup, Predictor, str | None]:
        from streamlearn.jobs.judging.file_predictor import FilePredictor

        setup = Setup(inputs, options, None)
        if options["predictions_in"] == STDIN and STDIN in setup.paths:
            raise SettingsError("stdin can't be both the input and --predictions")
        if options["predictions_in"] in setup.paths and not setup.schema.is_table:
            raise SettingsError("--predictions names the input, whose labels would pass for perfect predictions")
        if setup.schema.is_table:
            setup.schema = _LabelsOnly.from_options(setup.schema.to_options() | {"by": self._by})
        predictor = FilePredictor(options["predictions_in"], options, setup.schema.tag_header)
        if predictor.form is Form.NUMBER and setup.schema.positive is not None:
            raise SettingsError("--positive is for classes, and --loss squared is for numbers")
        return setup, predictor, setup.schema.positive

    def _open_slices(self) -> Slicer | None:
        if self._by is None:
            return None
        if self.setup.schema.format == "libsvm":
            raise SettingsError("--by takes a column or a namespace, and LIBSVM has neither")
        if not self._by.strip():
            raise SettingsError("--by needs the name of a column or a namespace")
        if not self.setup.schema.is_table:
            return NamespaceSlicer(self._by)
        if self.setup.saved:
            # A model's rows need no tags, and a tag is kept as text whatever the model makes of its column.
            self.setup.schema = dataclasses.replace(self.setup.schema, tag=self._by)
        return ColumnSlicer(self._by)

    def _open_baseline(self, inputs: Sequence[str], options: Mapping[str, Any]) -> None:
        name, ours = options["baseline"], self.setup.schema
        reading = {key: options[key] for key in options.keys() & _READING}
        setup = Setup(inputs, reading | {"tag": None}, name)
        if ours.is_table and ours.label and setup.schema.label != ours.label and not ours.no_header:
            theirs = quote(setup.schema.label or "")
            raise SettingsError(f"--baseline {name} predicts the column {theirs}, not {quote(ours.label)}")
        self._predictors.append(baseline_predictor(setup, name, self.setup))
        has_names = self._predictors[1].form is Form.PROBABILITIES
        self._positives.append(self._positives[0] if has_names else setup.schema.positive)

    def _open_judges(self) -> list[Judge]:
        pairs = zip(self._predictors, self._positives, strict=True)
        ours, *others = (judge_for(predictor, self._policy, positive, self._labels) for predictor, positive in pairs)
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
        while count < FIRST_ROWS and (rows := next(self._rows, None)):
            first.append(rows)
            count += len(rows.targets)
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
            if missing.size > (room := self._allowed - self._missing):
                problem = f"{predictor.name} has no prediction for this row"
                raise DataError(f"{batch.place(missing[room])}: {problem}\n--skip-bad N skips up to N such rows.")
            kept[missing], self._missing = False, self._missing + missing.size
        members = stray = None
        if self._slicer:
            rows, slices = self._slicer.members(batch)
            members = (kept.cumsum() - 1)[rows[kept[rows]]], slices[kept[rows]]
        if self._is_guess and (strays := np.flatnonzero(kept & (targets != 0) & (abs(targets) != 1))).size:
            stray = f"{batch.place(strays[0])}: the label {quote(batch.label_name(strays[0]))}"
        weights = batch.importances[kept].astype(np.float64)
        return _Rows(targets[kept], weights, [values[kept] for values in predictions], members, stray)
