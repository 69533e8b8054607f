"""Turns each form of prediction into the rows that metrics accumulate."""

import dataclasses
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError, quote
from streamlearn.jobs.judging.predictors import Form, Predictor
from streamlearn.jobs.policy import Policy
from streamlearn.labels.classes import Classes
from streamlearn.labels.decisions import ABSTAIN, Decision, positive_class, same_class
from streamlearn.losses.protocol import Loss
from streamlearn.metrics.scored import Problem, Scored, Task
from streamlearn.native.primitives import Array

_ONLY_CLASSES = "the predictions are classes, not probabilities"
_ONLY_SCORES = "the predictions are not between 0 and 1; if they are log-odds, give --link logistic"
_log = logging.getLogger(__name__)


class Converter(ABC):
    """Turns one predictor's output, with the rows' labels, into the `Scored` rows of its `task`."""

    task: Task
    classes: list[str]
    positive: str | None = None

    def targets(self, batch: Batch) -> Array:
        """The labels as `convert` takes them. That of a row which can't be judged means nothing."""
        return batch.labels

    @abstractmethod
    def convert(self, targets: Array, weights: Array, predictions: Array) -> Scored:
        """The rows for the metrics. Every row has a target and a prediction."""

    def finish(self) -> None:  # noqa: B027
        """Warn of what looks wrong, now that the input has ended."""


def converter_for(predictor: Predictor, policy: Policy, positive: str | None, labels: Classes) -> Converter:
    """The converter for a predictor's form. `labels` numbers the classes for every converter of a run."""
    if predictor.form is Form.NUMBER:
        policy.refuse(f"{predictor.name} gives numbers")
        return _Numbers()
    if predictor.form in (Form.CLASS, Form.BINARY_CLASS):
        policy._replace(costs=None).refuse(f"{predictor.name} gives only classes")
    if predictor.form not in (Form.CLASS, Form.PROBABILITIES):
        return _TwoClasses(predictor, policy, positive)
    if positive is not None or (predictor.form is Form.PROBABILITIES and len(predictor.names) == 2):
        return _OneOfClasses(predictor, policy, positive, labels)
    return _ManyClasses(predictor, policy, labels)


def tasks_of(converters: Sequence[Converter], loss: Loss | None, *, charts: bool) -> list[Task]:
    """Complete the converters' tasks. A baseline is judged by the model's `loss` too."""
    for converter in converters:
        converter.task = dataclasses.replace(converter.task, charts=charts, loss=loss)
    return [converter.task for converter in converters]


def _costs(matrix: Array | None, targets: Array, choices: Array) -> Array:
    if matrix is None:
        return np.zeros(len(targets))
    return np.asarray(matrix[targets.astype(np.int64), choices.astype(np.int64)])


class _Numbers(Converter):
    def __init__(self) -> None:
        self.task = Task(Problem.REGRESSION)
        self.classes = []

    def convert(self, targets: Array, weights: Array, predictions: Array) -> Scored:
        return Scored(targets, weights, predictions, *np.zeros((2, len(targets))))


class _Binary(Converter):
    """A positive class against the rest. `reason` says why the predictions aren't probabilities, if they aren't."""

    def __init__(self, policy: Policy, positive: str | None, threshold: float | None, reason: str | None) -> None:
        self.positive = positive or "1"
        self._matrix = policy.two_class_costs(positive)
        self.classes = ["0", "1"] if positive is None else [f"not {positive}", positive]
        costs = None if self._matrix is None else tuple(map(tuple, self._matrix.tolist()))
        if costs and policy.threshold is None and reason is None:
            alarm, miss = costs[0][1] - costs[0][0], costs[1][0] - costs[1][1]
            threshold = alarm / (alarm + miss) if alarm + miss > 0 else None
        if reason is None and not 0 <= (policy.threshold or 0) <= 1:
            raise SettingsError("the predictions are probabilities, so --threshold is from 0 to 1")
        rejects = policy.reject is not None
        self.task = Task(Problem.BINARY, reason, threshold, has_costs=bool(costs), costs=costs, rejects=rejects)

    def _scored(self, targets: Array, weights: Array, values: Array, choices: Array) -> Scored:
        return Scored(targets, weights, values, choices, _costs(self._matrix, targets, choices))

    def _scored_choices(self, targets: Array, weights: Array, choices: Array) -> Scored:
        return self._scored(targets, weights, np.where(choices == ABSTAIN, 0.5, choices), choices)


class _TwoClasses(_Binary):
    """One value a row, with labels that the reader has already made positive or not."""

    def __init__(self, predictor: Predictor, policy: Policy, positive: str | None) -> None:
        self._decision = None
        reason: str | None = _ONLY_CLASSES
        if predictor.form is Form.PROBABILITY:
            self._decision = policy.for_probability(positive)
            reason = None
        elif predictor.form is Form.SCORE:
            reason = "the predictions are scores, not probabilities" if predictor.loss else _ONLY_SCORES
            Policy(reject=policy.reject).refuse(reason)
            self._decision = Decision(1, policy.threshold or 0.0)
        super().__init__(policy, positive, self._decision.threshold if self._decision else None, reason)

    def targets(self, batch: Batch) -> Array:
        return np.maximum(batch.labels, 0)

    def convert(self, targets: Array, weights: Array, predictions: Array) -> Scored:
        if self._decision is None:
            return self._scored_choices(targets, weights, predictions)
        return self._scored(targets, weights, predictions, self._decision.choose(predictions))


class _OneOfClasses(_Binary):
    """One of the named classes against the other, or against all the others."""

    def __init__(self, predictor: Predictor, policy: Policy, positive: str | None, labels: Classes) -> None:
        self._name = predictor.name
        self._names = predictor.names
        self._labels = labels
        self._decision = None
        self._was_named = positive is not None
        if predictor.form is Form.CLASS:
            super().__init__(policy, positive, None, _ONLY_CLASSES)
            return
        place = positive_class(self._names, positive)
        is_pair = len(self._names) == 2
        assert place is not None
        if not is_pair and policy.costs:
            raise SettingsError(
                f"{predictor.name} has {len(self._names):,} classes; with --costs, leave out --positive"
            )
        threshold = 0.5 if policy.threshold is None else policy.threshold
        deciding = policy if is_pair else policy._replace(threshold=threshold)
        self._decision = deciding.for_classes(self._names, positive)
        super().__init__(policy, self._names[place], threshold, None)
        if is_pair:
            self.classes[0] = self._names[1 - place]

    def targets(self, batch: Batch) -> Array:
        numbers = self._labels.grow(batch)
        return np.isin(numbers, self._positives(self._labels.names)).astype(float)

    def convert(self, targets: Array, weights: Array, predictions: Array) -> Scored:
        if self._decision is None:
            choices = np.where(predictions == ABSTAIN, ABSTAIN, np.isin(predictions, self._positives(self._names)))
            return self._scored_choices(targets, weights, choices)
        place = self._decision.positive
        chosen = self._decision.choose(predictions)
        choices = np.where(chosen == ABSTAIN, ABSTAIN, chosen == place)
        return self._scored(targets, weights, predictions[:, place], choices)

    def finish(self) -> None:
        known = {*self._names, *(self._labels.names[at] for at in self._positives(self._labels.names))}
        others = [name for name in self._labels.names if name not in known]
        if others and not self._was_named:
            _log.warning(f"{self._name} has no class {quote(others[0])}, so such rows count as negative")

    def _positives(self, names: list[str]) -> list[int]:
        """The places of the names that mean the positive class."""
        assert self.positive is not None
        if self._decision and self.positive in names:
            return [names.index(self.positive)]
        # Another spelling stands for the positive class, unless it is a class of its own.
        rivals = self._names if self._decision else ()
        return [at for at, name in enumerate(names) if same_class(name, self.positive) and name not in rivals]


class _ManyClasses(Converter):
    """Each class for itself."""

    def __init__(self, predictor: Predictor, policy: Policy, labels: Classes) -> None:
        self._predictor = predictor
        self._policy = policy
        self._labels = labels
        self.classes = labels.names
        gives_classes = predictor.form is Form.CLASS
        self._decision = None if gives_classes else policy.for_classes(predictor.names, None)
        reason = _ONLY_CLASSES if gives_classes else None
        rejects = policy.reject is not None
        self.task = Task(Problem.MULTICLASS, reason, has_costs=policy.costs is not None, rejects=rejects)
        self._sizes = -1, -1
        self._seen = np.zeros(0, bool)
        self._align()

    def targets(self, batch: Batch) -> Array:
        return self._labels.grow(batch).astype(float)

    def convert(self, targets: Array, weights: Array, predictions: Array) -> Scored:
        self._align()
        labels = targets.astype(np.int64)
        self._seen[labels] = True
        if self._decision:
            chosen = self._decision.choose(predictions)
            columns = self._columns[labels]
            values = np.where(columns < 0, 0, predictions[np.arange(len(labels)), columns])
        else:
            chosen = predictions.astype(np.int64)
            values = np.zeros(len(labels))
        return Scored(targets, weights, values, self._places[chosen], _costs(self._matrix, labels, chosen))

    def finish(self) -> None:
        name = self._predictor.name
        unknown = np.flatnonzero(self._seen & (self._columns < 0))
        unused = [self.classes[at] for at in self._places[:-1] if not self._seen[at]]
        if unknown.size and self._decision:
            more = f" and {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
            _log.warning(f"{name} lacks the class {quote(self.classes[unknown[0]])}{more}, so such rows count as wrong")
        elif unknown.size and unused:
            absent = quote(self.classes[unknown[0]])
            _log.warning(
                f"{name} never predicts the label {absent}, and predicts {quote(unused[0])}, which is no label. "
                "If its classes have spaces, give it as a table; if they are numbers or scores, give --loss"
            )

    def _align(self) -> None:
        """Match the predictor's classes with the run's, either of which may have grown."""
        names = self._predictor.names
        if self._sizes == (len(names), len(self.classes)):
            return
        known = set(self.classes)
        self.classes += [name for name in names if name not in known]
        numbers = {name: number for number, name in enumerate(self.classes)}
        self._sizes = len(names), len(self.classes)
        # ABSTAIN indexes from the end, so each of these has one more entry for it.
        self._places = np.array([*map(numbers.__getitem__, names), ABSTAIN])
        costs = self._policy.costs
        self._matrix = np.pad(costs.between(self.classes, names), ((0, 0), (0, 1))) if costs else None
        self._columns = np.full(len(self.classes), -1)
        self._columns[self._places[:-1]] = np.arange(len(names))
        self._seen = np.pad(self._seen, (0, len(self.classes) - len(self._seen)))
