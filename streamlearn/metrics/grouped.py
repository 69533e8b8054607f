"""How well the rows are ranked within each group: the AUC, and the NDCG (Järvelin and Kekäläinen, 2002).

A group's rows are ranked by each model's predictions, and by their labels for the ideal. Every ranking gives each row a
record. Once the records are sorted, one sweep over them needs no memory for a group, however large.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.metrics.external_sort import ExternalSort
from streamlearn.metrics.figures import Figures
from streamlearn.metrics.scored import Scored
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array

NO_GROUP = 0
# The items of a record. The key is the group's, with the ranking's number in its lowest bits. The last two are floats.
_KEY, _ORDER, _LABEL, _WEIGHT = range(4)
_WIDTH = 4
_RANKING_BITS, _IDEAL = 3, 0
# Sums over the rows that tie with the latest one.
_TIED_ROWS, _TIED_GAIN, _TIED_DISCOUNT, _TIED_POSITIVE, _TIED_NEGATIVE = range(5)
# Sums over the ranking so far. AREA is the weight of the pairs that are in the right order.
_ROWS, _POSITIVE, _NEGATIVE, _AREA, _DCG, _LOWEST, _HIGHEST = range(7)
# Sums over a model's groups. The weights are those of the judged groups in the two means.
_GROUPS, _JUDGED, _AUC, _AUC_WEIGHT, _NDCG, _NDCG_WEIGHT = range(6)
_TOTALS = 6


class _Sweep(NamedTuple):
    latest: Array  # the key and the order of the latest record
    tie: Array
    ranking: Array
    ideal_dcg: Array  # of the current group
    totals: Array  # for each model


class GroupedRanking:
    """The grouped figures of a model and any baseline. The rows of a group may come in any order, and far apart."""

    def __init__(self, models: int) -> None:
        self._models = models
        self._records = ExternalSort(_WIDTH)
        self._ungrouped = 0
        self._has_grades = self._has_negatives = False

    def add(self, keys: Array, scored: Sequence[Scored]) -> None:
        """Take the same rows for each model. `keys` are 64-bit hashes of their groups, or `NO_GROUP`."""
        grouped = np.flatnonzero(keys != NO_GROUP)
        self._ungrouped += len(keys) - len(grouped)
        keys = keys[grouped] & ~_RANKING_BITS
        labels, weights = scored[0].labels[grouped], scored[0].weights[grouped]
        self._has_grades |= bool(((labels != 0) & (labels != 1)).any())
        self._has_negatives |= bool((labels < 0).any())
        # Rows without a gain come last in the ideal ranking, and add nothing to it.
        self._records.add(_records(keys | _IDEAL, labels, labels, weights)[labels > 0])
        for number, rows in enumerate(scored, _IDEAL + 1):
            self._records.add(_records(keys | number, rows.values[grouped], labels, weights))

    def figures(self) -> list[Figures]:
        """For each model, the figures of the rows so far."""
        totals = np.zeros((self._models, _TOTALS))
        sweep = _Sweep(np.zeros(2, np.int64), np.zeros(5), np.zeros(7), np.zeros(1), totals)
        for block in self._records.blocks():
            _sweep(block, block.view(np.float64), sweep)
        _finish(sweep)
        return [self._describe(sums) for sums in totals]

    def _describe(self, sums: Array) -> Figures:
        figures = Figures()
        all_alike = "no group has rows with different labels"
        graded = "the labels are not all 0 or 1" if self._has_grades else None
        negative = "a label is negative, and so can't be a gain" if self._has_negatives else None
        figures.ratio("grouped_auc", sums[_AUC], sums[_AUC_WEIGHT], all_alike, graded)
        figures.ratio("ndcg", sums[_NDCG], sums[_NDCG_WEIGHT], all_alike, negative)
        figures.put("groups", int(sums[_GROUPS]))
        figures.put("judged_groups", int(sums[_JUDGED]))
        figures.put("one_class_groups", int(sums[_GROUPS] - sums[_JUDGED]))
        figures.put("ungrouped_rows", self._ungrouped)
        return figures


def _records(keys: Array, scores: Array, labels: Array, weights: Array) -> Array:
    """Records that sort from the highest score down."""
    # Subtracting from 0 leaves no -0, whose bits differ from those of 0.
    bits = (0.0 - scores.astype(np.float64)).view(np.int64)
    # The bits of negative floats run backwards.
    order = np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)
    return np.column_stack([keys, order, labels.view(np.int64), weights.view(np.int64)])


@inline
def _close_tie(sweep: _Sweep) -> None:
    """Tied rows count as the mean over all their orders."""
    tie, ranking = sweep.tie, sweep.ranking
    ranking[_DCG] += tie[_TIED_GAIN] / tie[_TIED_ROWS] * tie[_TIED_DISCOUNT]
    ranking[_AREA] += tie[_TIED_NEGATIVE] * (ranking[_POSITIVE] + tie[_TIED_POSITIVE] / 2)
    ranking[_POSITIVE] += tie[_TIED_POSITIVE]
    ranking[_NEGATIVE] += tie[_TIED_NEGATIVE]
    for place in range(len(tie)):
        tie[place] = 0


@inline
def _close_ranking(sweep: _Sweep) -> None:
    ranking, totals, number = sweep.ranking, sweep.totals, sweep.latest[_KEY] & _RANKING_BITS
    if number == _IDEAL:
        sweep.ideal_dcg[0] = ranking[_DCG]
    else:
        start, weight = (number - 1) * _TOTALS, ranking[_POSITIVE] + ranking[_NEGATIVE]
        totals[start + _GROUPS] += 1
        if ranking[_LOWEST] < ranking[_HIGHEST]:
            totals[start + _JUDGED] += 1
        if ranking[_POSITIVE] and ranking[_NEGATIVE]:
            totals[start + _AUC] += weight * (ranking[_AREA] / ranking[_POSITIVE] / ranking[_NEGATIVE])
            totals[start + _AUC_WEIGHT] += weight
        if 0 <= ranking[_LOWEST] < ranking[_HIGHEST]:
            totals[start + _NDCG] += weight / ranking[_ROWS] * (ranking[_DCG] / sweep.ideal_dcg[0])
            totals[start + _NDCG_WEIGHT] += weight / ranking[_ROWS]
    for place in range(len(ranking)):
        ranking[place] = 0


@kernel
def _sweep(records: Array, floats: Array, sweep: _Sweep) -> None:
    """Take the next sorted records. `floats` is the same memory."""
    tie, ranking, latest = sweep.tie, sweep.ranking, sweep.latest
    for at in range(0, len(records), _WIDTH):
        is_new_ranking = records[at + _KEY] != latest[_KEY]
        if ranking[_ROWS] and (is_new_ranking or records[at + _ORDER] != latest[_ORDER]):
            _close_tie(sweep)
            if is_new_ranking:
                _close_ranking(sweep)
        latest[_KEY], latest[_ORDER] = records[at + _KEY], records[at + _ORDER]

        label, weight = floats[at + _LABEL], floats[at + _WEIGHT]
        ranking[_LOWEST] = min(ranking[_LOWEST], label) if ranking[_ROWS] else label
        ranking[_HIGHEST] = max(ranking[_HIGHEST], label) if ranking[_ROWS] else label
        ranking[_ROWS] += 1
        tie[_TIED_ROWS] += 1
        tie[_TIED_GAIN] += label
        tie[_TIED_DISCOUNT] += math.log(2.0) / math.log(1 + ranking[_ROWS])
        tie[_TIED_POSITIVE if label > 0 else _TIED_NEGATIVE] += weight


@kernel
def _finish(sweep: _Sweep) -> None:
    if sweep.ranking[_ROWS]:
        _close_tie(sweep)
        _close_ranking(sweep)
