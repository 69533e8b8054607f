"""The charts of an evaluation, drawn from its score tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.metrics.intervals import share_interval
from streamlearn.metrics.ranking import Ranking
from streamlearn.metrics.regression import RegressionTally
from streamlearn.metrics.score_table import ScoreTable
from streamlearn.metrics.scored import Problem
from streamlearn.metrics.tally import Tally
from streamlearn.native.primitives import Array
from streamlearn.report.evaluation_tables import Summary, shown
from streamlearn.report.svg_chart import Axis, Series, chart

# The name and the style of each tally's series.
MODELS = (("model", "first"), ("baseline", "second"))
_CURVE_POINTS = 400
_GROUPS = 10
_BINS = 40
_UNIT = np.array([0.0, 1.0])


class _Groups(NamedTuple):
    """Rows of similar scores."""

    scores: Array
    means: Array
    weights: Array


def charts(summary: Summary, tallies: Sequence[Tally]) -> Iterator[str]:
    """The HTML of each chart that suits the problem. `tallies` are the model's and any baseline's."""
    tables = [tally.table for tally in tallies]
    if tallies[0].task.problem is Problem.BINARY:
        yield from _two_classes(summary, tables)
    elif isinstance(tallies[0], RegressionTally):
        groups = [_groups(table, table.sums[0], table.sums[1]) for table in tables]
        groups = [each._replace(means=each.scores - each.means) for each in groups]
        yield _calibration("Predicted and actual", "mean label", groups)
        errors = [tally.errors for tally in tallies if isinstance(tally, RegressionTally)]
        axis = _covering_axis("predicted less actual", errors[0], errors[0].sums[0])
        yield _histogram_by_model("Errors", axis, errors)
    elif len(tables[0]):
        axis = Axis("probability given to the actual class")
        yield _histogram_by_model("Confidence in the right answer", axis, tables)


def _two_classes(summary: Summary, tables: Sequence[ScoreTable]) -> Iterator[str]:
    if summary["auc"] is not None:
        yield from _ranking_charts(summary, tables)
    has_probabilities = summary["log_loss"] is not None
    if has_probabilities:
        groups = [_groups(table, np.add(*table.sums), table.sums[1]) for table in tables]
        yield _calibration("Calibration", "share that was positive", groups, np.array(share_interval(*groups[0][1:])))
    table = tables[0]
    axis = _covering_axis("predicted probability" if has_probabilities else "score", table, *table.sums)
    names = [f"actual: {shown(name)}" for name in summary["classes"]]
    parts = [(names[1], "first", table, table.sums[1]), (names[0], "third", table, table.sums[0])]
    yield _histogram("Scores", axis, parts)


def _ranking_charts(summary: Summary, tables: Sequence[ScoreTable]) -> Iterator[str]:
    rocs, precisions = [], []
    for (name, style), table in zip(MODELS, tables, strict=False):
        ranking = Ranking(table)
        rocs.append(Series(name, *_roc_curve(ranking), style))
        precisions.append(Series(name, *_precision_curve(ranking), style))

    chance = Series("chance", _UNIT, _UNIT, "guide")
    caption = f"The area under the model's curve is {summary['auc']:.4f}."
    yield chart("ROC", caption, Axis("false positive rate"), Axis("recall"), [*rocs, chance])

    chance = Series("chance", _UNIT, np.full(2, summary["positive_rate"]), "guide")
    # The first few rows swing between 0 and 1, and would flatten the curve of a rare class.
    top = min(1.5 * max(each.y[each.x >= 0.02].max() for each in precisions), 1)
    caption = f"The model's average precision is {summary['average_precision']:.4g}."
    if any(each.y.max() > top for each in precisions):
        caption += " Higher values are cut off."
    yield chart("Precision and recall", caption, Axis("recall"), Axis("precision", 0, top), [*precisions, chance])


def _roc_curve(ranking: Ranking) -> tuple[Array, Array]:
    """The false positive rate and the recall, at points evenly along the curve and at both ends of every long step."""
    false_rate = ranking.false_positives / ranking.negatives
    recall = ranking.true_positives / ranking.positives
    lengths = false_rate + recall
    at = lengths.searchsorted(np.linspace(0, lengths[-1], _CURVE_POINTS))
    at = np.unique(np.append(at, np.maximum(at - 1, 0)))
    return np.append(0, false_rate[at]), np.append(0, recall[at])


def _precision_curve(ranking: Ranking) -> tuple[Array, Array]:
    """The recall and the precision, at the corners of a staircase."""
    recall = ranking.true_positives / ranking.positives
    at = np.unique(recall.searchsorted(np.linspace(0, 1, _CURVE_POINTS)[1:] * recall[-1]))
    precision = ranking.true_positives[at] / (ranking.true_positives[at] + ranking.false_positives[at])
    return np.append(0, recall[at]).repeat(2)[1:-1], precision.repeat(2)


def _groups(table: ScoreTable, weights: Array, sums: Array) -> _Groups:
    """The mean score and the mean of `sums`, in groups of about equal weight."""
    quantiles = (weights.cumsum() - weights / 2) / weights.sum()
    groups = (quantiles * _GROUPS).astype(np.int64).clip(0, _GROUPS - 1)
    totals = np.bincount(groups, weights)
    used = totals > 0
    scores = np.bincount(groups, table.scores() * weights)[used] / totals[used]
    means = np.bincount(groups, sums)[used] / totals[used]
    return _Groups(scores, means, totals[used])


def _calibration(title: str, actual: str, groups: Sequence[_Groups], bars: Array | None = None) -> str:
    """`bars` are the intervals of the first model's means."""
    values = [np.append(each.scores, each.means) for each in groups] + ([] if bars is None else [bars.ravel()])
    axis = Axis.around("mean prediction", np.concatenate(values)).widened()
    series = [
        Series(name, each.scores, each.means, f"{style} dots")
        for (name, style), each in zip(MODELS, groups, strict=False)
    ]
    series[0] = series[0]._replace(bars=bars)
    ends = np.array([axis.low, axis.high])
    caption = "Each dot is about a tenth of the rows, in order of prediction."
    if bars is not None:
        caption += " Bars are 95% intervals."
    return chart(title, caption, axis, axis._replace(title=actual), [*series, Series("perfect", ends, ends, "guide")])


def _covering_axis(title: str, table: ScoreTable, *weights: Array) -> Axis:
    """An axis for nearly all of each set of weights. Small probabilities get a logarithmic one."""
    places = [each.cumsum().searchsorted(each.sum() * np.array([0.001, 0.5, 0.999])) for each in weights if each.any()]
    scores = table.scores(np.concatenate(places))
    median = scores[1]
    if scores.min() > 1e-12 and median < scores.max() / 20 and scores.max() <= 1:
        return Axis.around(f"{title} (log scale)", scores, logarithmic=True)
    return Axis.around(title, scores)


def _histogram_by_model(title: str, axis: Axis, tables: Sequence[ScoreTable]) -> str:
    parts = [(name, style, table, table.sums[0]) for (name, style), table in zip(MODELS, tables, strict=False)]
    return _histogram(title, axis, parts)


def _histogram(title: str, axis: Axis, parts: Sequence[tuple[str, str, ScoreTable, Array]]) -> str:
    series = []
    for name, style, table, weights in parts:
        if weights.any():
            bins = (axis.shares(table.scores()) * _BINS).astype(np.int64).clip(0, _BINS - 1)
            shares = np.bincount(bins, weights, _BINS) / weights.sum()
            outline = np.pad(shares.repeat(2), 1)
            series.append(Series(name, axis.edges(_BINS).repeat(2), outline, f"{style} filled"))
    heights = Axis("share of its rows", 0, 1.05 * max(each.y.max() for each in series))
    is_whole = (axis.low, axis.high) == (0, 1)
    caption = "" if is_whole else "The outermost bars include all that lies beyond them."
    return chart(title, caption, axis, heights, series)
