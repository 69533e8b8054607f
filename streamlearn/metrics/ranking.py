"""What follows from the order of the scores: ROC AUC, average precision and the best thresholds."""

import numpy as np

from streamlearn.metrics.score_table import ScoreTable
from streamlearn.metrics.scored import weighted_sum
from streamlearn.native.primitives import Array


class Ranking:
    """A table of negative and positive weights, as the counts at each threshold from the highest down."""

    def __init__(self, table: ScoreTable) -> None:
        self._table = table
        self._negative, self._positive = (sums[::-1] for sums in table.sums)
        self.false_positives, self.true_positives = self._negative.cumsum(), self._positive.cumsum()
        self.negatives, self.positives = float(self.false_positives[-1]), float(self.true_positives[-1])

    def auc(self) -> float:
        """The area under the ROC curve. A tie counts as half right."""
        above = weighted_sum(self._negative, self.true_positives - self._positive / 2)
        return min(above / self.positives / self.negatives, 1.0)

    def auc_doubt(self) -> float:
        """The most that the AUC can be off, whatever the order of the rows that share an entry."""
        mixed = self._table.mixed[::-1]
        return weighted_sum(self._negative[mixed], self._positive[mixed]) / 2 / self.positives / self.negatives

    def average_precision(self, row_weight: float) -> float:
        """The mean precision at the positive rows. `row_weight` is that of a typical one."""
        at = np.flatnonzero(self._positive)
        positive = self._positive[at]
        mixed = self._table.mixed[::-1][at]
        # Tied rows all pass a threshold together. Of those that only share an entry, half are below a given row.
        hits = self.true_positives[at] - mixed * np.maximum(positive - row_weight, 0) / 2
        misses = self.false_positives[at] - mixed * self._negative[at] / 2
        return min(weighted_sum(positive, hits / (hits + misses)) / self.positives, 1.0)

    def best_f1(self) -> tuple[float, float]:
        """The threshold that gives the highest F1, and that F1."""
        halves = self.true_positives / (self.true_positives + self.false_positives + self.positives)
        best = int(halves.argmax())
        return self._threshold(best), 2 * float(halves[best])

    def least_cost(self, costs: Array) -> tuple[float, float]:
        """The cheapest threshold and its mean cost. It is above every score if no row should be called positive."""
        weight = self.negatives + self.positives
        all_negative = float(costs[0, 0] * self.negatives + costs[1, 0] * self.positives)
        extra = (costs[0, 1] - costs[0, 0]) * self.false_positives + (costs[1, 1] - costs[1, 0]) * self.true_positives
        best = int(extra.argmin())
        if extra[best] >= 0:
            highest = self._threshold(0)
            above_all = 1.0 if 0 <= highest < 0.999 else highest + max(abs(highest), 1) / 1000
            return above_all, all_negative / weight
        return self._threshold(best), (all_negative + float(extra[best])) / weight

    def placements(self, scores: Array, label: int) -> Array:
        """For rows of one class, the share of the other class that each is correctly ranked against."""
        at = len(self._table) - 1 - self._table.places(scores)
        if label:
            return np.asarray(1 - (self.false_positives[at] - self._negative[at] / 2) / self.negatives)
        return np.asarray((self.true_positives[at] - self._positive[at] / 2) / self.positives)

    def _threshold(self, at: int) -> float:
        return float(self._table.scores(np.array([len(self._table) - 1 - at]))[0])
