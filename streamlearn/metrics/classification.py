"""The figures of predicted classes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from streamlearn.metrics.figures import NO_ROWS, Figures, amount
from streamlearn.metrics.ranking import Ranking
from streamlearn.metrics.scored import Scored, Task, log_losses, weighted_sum
from streamlearn.metrics.tally import CHART_ENTRIES, Tally
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array

_NO_POSITIVES, _NO_NEGATIVES = "no row is positive", "no row is negative"
_NO_ANSWERS = "every row was rejected"
# The rows of a tally's counts. For each class, they hold the weight of: its rows, those of them that were answered, the
# predictions of it, and the right ones.
_ACTUAL, _ANSWERED, _PREDICTED = range(3)


@kernel
def _count(rows: Scored, counts: Array, size: int) -> None:
    """Add each row's weight to the four rows of `counts`, each of which is `size` long."""
    for row in range(len(rows.labels)):
        label, choice, weight = int(rows.labels[row]), int(rows.choices[row]), rows.weights[row]
        counts[label] += weight
        if choice >= 0:
            counts[size + label] += weight
            counts[2 * size + choice] += weight
            counts[3 * size + label] += weight * (choice == label)


class _ClassTally(Tally):
    def __init__(self, task: Task, capacity: int) -> None:
        super().__init__(task, capacity)
        self._counts = np.zeros((4, 0))
        self._loss = self._cost = 0.0

    @property
    def _abstains(self) -> bool:
        """Whether some rows may have been given no class."""
        return self.task.rejects or bool((self._counts[_ACTUAL] != self._counts[_ANSWERED]).any())

    @property
    def _row_noun(self) -> str:
        return "answered row" if self._abstains else "row"

    def _add(self, rows: Scored) -> None:
        self._grow(int(max(rows.labels.max(), rows.choices.max())) + 1)
        counts = np.zeros(self._counts.shape)
        _count(rows, counts, counts.shape[1])
        self._counts = self._counts + counts
        if not self.task.no_probabilities:
            self._loss += weighted_sum(rows.weights, log_losses(rows, self.task.problem))
        if self.task.has_costs:
            self._cost += weighted_sum(rows.weights * (rows.choices >= 0), rows.costs)

    def _merge(self, other: Self, places: Array) -> None:
        self._grow(places.max(initial=-1) + 1)
        self._counts[:, places[: other._counts.shape[1]]] += other._counts
        self._loss += other._loss
        self._cost += other._cost

    def _grow(self, size: int) -> None:
        if size > self._counts.shape[1]:
            self._counts = np.pad(self._counts, ((0, 0), (0, size - self._counts.shape[1])))

    def _describe_loss(self, figures: Figures, unless: str | None) -> None:
        present = self._counts[_ACTUAL][self._counts[_ACTUAL] > 0]
        entropy = -weighted_sum(present, np.log(present / present.sum()))
        figures.ratio("log_loss", self._loss, self.weight, NO_ROWS, unless)
        figures.ratio("normalized_entropy", self._loss, entropy, "every label is the same", unless)

    def _describe_choices(self, figures: Figures) -> None:
        actual, answered, _, right = self._counts
        if self._abstains:
            figures.ratio("coverage", answered.sum(), actual.sum(), NO_ROWS)
        if self.task.has_costs:
            figures.ratio("mean_cost", self._cost, answered.sum(), _NO_ANSWERS)
        figures.ratio("accuracy", right.sum(), answered.sum(), _NO_ANSWERS)
        figures.ratio("majority_accuracy", answered.max(initial=0), answered.sum(), _NO_ANSWERS)

    def _describe_class(self, figures: Figures, number: int, name: str) -> None:
        _, actual, predicted, right = self._counts[:, number]
        figures.ratio("precision", right, predicted, f"no row was predicted {name}")
        figures.ratio("recall", right, actual, f"no {self._row_noun} is {name}")
        figures.ratio("f1", 2 * right, actual + predicted, f"no {self._row_noun} is, or was predicted, {name}")


class BinaryTally(_ClassTally):
    """The sums for two classes. `table` has the negative and the positive weight of each score."""

    def __init__(self, task: Task, capacity: int) -> None:
        super().__init__(task, capacity)
        self._grow(2)
        # Weighted: the predictions, their squared errors, the positives' weights. Counted: values outside 0 to 1.
        self._sums = np.zeros(4)

    def _add(self, rows: Scored) -> None:
        super()._add(rows)
        positive = rows.weights * rows.labels
        self.table.add(rows.values, rows.weights - positive, positive)
        self._sums = self._sums + np.array(
            [
                weighted_sum(rows.weights, rows.values),
                weighted_sum(rows.weights, (rows.values - rows.labels) ** 2),
                weighted_sum(positive, positive),
                np.count_nonzero((rows.values < 0) | (rows.values > 1)),
            ]
        )

    def _merge(self, other: Self, places: Array) -> None:
        super()._merge(other, places)
        self._sums = self._sums + other._sums

    def _describe(self, figures: Figures) -> None:
        predicted, squared, _, outside = self._sums
        positives = self._counts[_ACTUAL, 1]
        unless = self.task.no_probabilities
        if outside and not unless:
            unless = "some predictions are not between 0 and 1"
        figures.ratio("positive_rate", positives, self.weight, NO_ROWS)
        self._describe_loss(figures, unless)
        figures.ratio("calibration", predicted, positives, _NO_POSITIVES, unless)
        figures.ratio("brier", squared, self.weight, NO_ROWS, unless)
        self._describe_ranking(figures)
        threshold = self.task.threshold
        figures.put("threshold", threshold, "no threshold was applied" if threshold is None else None)
        self._describe_choices(figures)
        self._describe_class(figures, 1, "positive")
        _, negatives, _, right = self._counts[:, 0]
        figures.ratio("specificity", right, negatives, f"no {self._row_noun} is negative")

    def _describe_ranking(self, figures: Figures) -> None:
        negatives, positives = self._counts[_ACTUAL].tolist()
        ranking = Ranking(self.table) if self.rows else None
        unless = None if positives else _NO_POSITIVES
        if ranking and positives and negatives:
            figures.put("auc", ranking.auc())
        else:
            figures.put("auc", None, unless or _NO_NEGATIVES)
        precision = threshold = f1 = None
        if ranking and positives:
            precision = ranking.average_precision(row_weight=self._sums[2] / positives)
            threshold, f1 = ranking.best_f1()
        figures.put("average_precision", precision, unless)
        figures.put("best_f1", f1, unless)
        figures.put("best_f1_threshold", threshold, unless)
        if self.task.costs:
            threshold, cost = ranking.least_cost(np.array(self.task.costs)) if ranking else (None, None)
            figures.put("best_cost", cost, None if ranking else NO_ROWS)
            figures.put("best_cost_threshold", threshold, None if ranking else NO_ROWS)


class MulticlassTally(_ClassTally):
    """The sums for many classes.

    For charts, `table` has the weight of each probability that an actual class was given.
    """

    def __init__(self, task: Task, capacity: int) -> None:
        super().__init__(task, CHART_ENTRIES)

    def per_class(self, classes: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Each class's weight, precision, recall and F1, by its name."""
        self._grow(len(classes))
        found = {}
        for number, name in enumerate(classes):
            figures = Figures()
            figures.put("weight", amount(self._counts[_ACTUAL, number]))
            self._describe_class(figures, number, "in this class")
            found[name] = figures.to_json()
        return found

    def _add(self, rows: Scored) -> None:
        super()._add(rows)
        if self.task.charts and not self.task.no_probabilities:
            self.table.add(rows.values, rows.weights, rows.weights)

    def _describe(self, figures: Figures) -> None:
        self._describe_loss(figures, self.task.no_probabilities)
        self._describe_choices(figures)
        occurs = self._counts[_ANSWERED] + self._counts[_PREDICTED] > 0
        _, actual, predicted, right = self._counts[:, occurs]
        denominators = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
        for name, denominator in denominators.items():
            # As in scikit-learn, a class whose figure is undefined counts as 0.
            each = np.divide(right, denominator, out=np.zeros(len(right)), where=denominator > 0)
            figures.ratio(f"macro_{name}", each.sum(), len(each), _NO_ANSWERS)
        for name, denominator in denominators.items():
            figures.ratio(f"micro_{name}", right.sum(), denominator.sum(), _NO_ANSWERS)
