"""The charts of an evaluation, drawn from its score tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamlearn.metrics.ranking import Ranking
from streamlearn.metrics.regression import RegressionTally
from streamlearn.metrics.score_table import ScoreTable
from streamlearn.metrics.scored import Problem
from streamlearn.metrics.tally import Tally
from streamlearn.native.primitives import Array
from streamlearn.report.evaluation_tables import Summary, shown
from streamlearn.report.svg_chart import Axis, Series, chart

_MODELS = (("model", "first"), ("baseline", "second"))
_CURVE_POINTS, _GROUPS, _BINS = 400, 10, 40
_UNIT = np.array([0.0, 1.0])


def charts(summary: Summary, tallies: Sequence[Tally]) -> Iterator[str]:
    problem, table = tallies[0].task.problem, tallies[0].table
    if problem is Problem.BINARY:
        yield from _two_classes(summary, tallies)
    elif isinstance(tallies[0], RegressionTally):
        groups = [_groups(each.table, each.table.sums[0], each.table.sums[1]) for each in tallies]
        yield _calibration("Predicted and actual", "mean label", [(means, means - errors) for means, errors in groups])
        errors = [each.errors for each in tallies if isinstance(each, RegressionTally)]
        axis = _span("predicted less actual", errors[0], errors[0].sums[0])
        yield _histogram(
            "Errors", axis, [(*model, each, each.sums[0]) for model, each in zip(_MODELS, errors, strict=False)]
        )
    elif len(table):
        parts = [(*model, each.table, each.table.sums[0]) for model, each in zip(_MODELS, tallies, strict=False)]
        yield _histogram("Confidence in the right answer", Axis("probability given to the actual class"), parts)


def _two_classes(summary: Summary, tallies: Sequence[Tally]) -> Iterator[str]:
    if summary["auc"] is not None:
        rocs, precisions = [], []
        for (name, style), tally in zip(_MODELS, tallies, strict=False):
            ranking = Ranking(tally.table)
            alarms, recall = ranking.false_positives / ranking.negatives, ranking.true_positives / ranking.positives
            at = _spread(alarms + recall)
            rocs.append(Series(name, np.append(0, alarms[at]), np.append(0, recall[at]), style))
            at = np.unique(recall.searchsorted(np.linspace(0, 1, _CURVE_POINTS)[1:] * recall[-1]))
            precision = ranking.true_positives[at] / (ranking.true_positives[at] + ranking.false_positives[at])
            precisions.append(Series(name, np.append(0, recall[at]).repeat(2)[1:-1], precision.repeat(2), style))
        caption = f"The area under the model's curve is {summary['auc']:.4f}."
        yield chart(
            "ROC",
            caption,
            Axis("false positive rate"),
            Axis("recall"),
            [*rocs, Series("chance", _UNIT, _UNIT, "guide")],
        )
        chance = Series("chance", _UNIT, np.full(2, summary["positive_rate"]), "guide")
        # The first few rows swing between 0 and 1, and would flatten the curve of a rare class.
        top = min(1.5 * max(each.y[each.x >= 0.02].max() for each in precisions), 1)
        caption = (
            f"The model's average precision is {summary['average_precision']:.4g}."
            + " Higher values are cut off." * any(each.y.max() > top for each in precisions)
        )
        yield chart("Precision and recall", caption, Axis("recall"), Axis("precision", 0, top), [*precisions, chance])
    table, has_probabilities = tallies[0].table, summary["log_loss"] is not None
    if has_probabilities:
        groups = [_groups(each.table, np.add(*each.table.sums), each.table.sums[1]) for each in tallies]
        yield _calibration("Calibration", "share that was positive", groups)
    axis = _span("predicted probability" if has_probabilities else "score", table, *table.sums)
    names = list(map(shown, summary["classes"]))
    parts = [
        (f"actual: {names[1]}", "first", table, table.sums[1]),
        (f"actual: {names[0]}", "third", table, table.sums[0]),
    ]
    yield _histogram("Scores", axis, parts)


def _spread(lengths: Array) -> Array:
    """Places evenly along a curve, with both ends of every long step."""
    at = lengths.searchsorted(np.linspace(0, lengths[-1], _CURVE_POINTS))
    return np.unique(np.append(at, np.maximum(at - 1, 0)))


def _groups(table: ScoreTable, weights: Array, sums: Array) -> tuple[Array, Array]:
    """The mean score and the mean of `sums`, in groups of about equal weight."""
    groups = ((weights.cumsum() - weights / 2) / weights.sum() * _GROUPS).astype(np.int64).clip(0, _GROUPS - 1)
    totals = np.bincount(groups, weights)
    scores, means = (
        np.bincount(groups, each)[totals > 0] / totals[totals > 0] for each in (table.scores() * weights, sums)
    )
    return scores, means


def _calibration(title: str, actual: str, groups: Sequence[tuple[Array, Array]]) -> str:
    axis = Axis.around("mean prediction", np.concatenate([np.concatenate(group) for group in groups]))
    margin = (axis.high - axis.low) / 30
    axis = axis._replace(low=max(axis.low - margin, 0) if axis.low >= 0 else axis.low - margin, high=axis.high + margin)
    series = [Series(name, *group, f"{style} dots") for (name, style), group in zip(_MODELS, groups, strict=False)]
    ends = np.array([axis.low, axis.high])
    caption = "Each dot is about a tenth of the rows, in order of prediction."
    return chart(title, caption, axis, axis._replace(title=actual), [*series, Series("perfect", ends, ends, "guide")])


def _span(title: str, table: ScoreTable, *weights: Array) -> Axis:
    """An axis for nearly all of each set of weights. Small probabilities get a logarithmic one."""
    places = [each.cumsum().searchsorted(each.sum() * np.array([0.001, 0.5, 0.999])) for each in weights if each.any()]
    scores = table.scores(np.concatenate(places))
    is_skewed = bool(scores.min() > 1e-12 and scores[1] < scores.max() / 20 and scores.max() <= 1)
    return Axis.around(title + " (log scale)" * is_skewed, scores, logarithmic=is_skewed)


def _histogram(title: str, axis: Axis, parts: Sequence[tuple[str, str, ScoreTable, Array]]) -> str:
    series = []
    for name, style, table, weights in parts:
        if weights.any():
            bins = (axis.shares(table.scores()) * _BINS).astype(np.int64).clip(0, _BINS - 1)
            shares = np.pad((np.bincount(bins, weights, _BINS) / weights.sum()).repeat(2), 1)
            series.append(Series(name, axis.edges(_BINS).repeat(2), shares, f"{style} filled"))
    heights = Axis("share of its rows", 0, 1.05 * max(each.y.max() for each in series))
    is_whole = (axis.low, axis.high) == (0, 1)
    return chart(
        title, "" if is_whole else "The outermost bars include all that lies beyond them.", axis, heights, series
    )
