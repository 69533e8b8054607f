"""Charts of an evaluation's figures over time: by day or hour if its slices are those, and otherwise by row."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from streamlearn.metrics.intervals import figure_intervals
from streamlearn.metrics.scored import Problem
from streamlearn.metrics.tally import Tally
from streamlearn.native.primitives import Array
from streamlearn.report.evaluation_charts import MODELS
from streamlearn.report.evaluation_tables import OWN_LOSSES, Summary, title_of
from streamlearn.report.svg_chart import Axis, Series, chart
from streamlearn.settings.spelling import is_period

_MOST_STRETCHES, _LEAST_STRETCH_ROWS = 24, 200
_MOST_DOTS = 60
_BY_PERIOD = (*OWN_LOSSES, "log_loss", "auc", "calibration", "positive_rate", "rmse", "mean_error")
# The value that a figure should have.
_IDEALS = {"calibration": 1.0, "mean_error": 0.0}


def time_charts(summary: Summary, tallies: Sequence[Tally]) -> Iterator[str]:
    """The HTML of each chart. There are none for an input too short to show a course."""
    periods = {name: figures for name, figures in summary.get("slices", {}).items() if name}
    if len(periods) > 1 and all(map(is_period, periods)):
        yield from _by_period(periods)
    elif summary["rows"] >= 2 * _LEAST_STRETCH_ROWS:
        yield from _by_row(tallies)


def _by_period(periods: Summary) -> Iterator[str]:
    names = list(periods)
    axis = Axis("hour" if "T" in names[0] else "day", -0.5, len(names) - 0.5, labels=[name[5:] for name in names])
    for key in _BY_PERIOD:
        places = np.array([place for place, each in enumerate(periods.values()) if each.get(key) is not None])
        if not places.size:
            continue
        own = [periods[names[place]] for place in places]
        by_model = [own, [each["baseline"] for each in own]] if "baseline" in own[0] else [own]
        values = [np.array([each[key] for each in figures], float) for figures in by_model]
        intervals = [figure_intervals(each).get(key) for each in own]
        has_bars = all(intervals) and len(places) <= _MOST_DOTS
        series = _series(places, values)
        series[0] = series[0]._replace(bars=np.array(intervals).T if has_bars else None)
        if key in _IDEALS:
            series.append(Series("right", np.array([axis.low, axis.high]), np.full(2, _IDEALS[key]), "guide"))
        yield _chart(title_of(key), "Bars are 95% intervals." if has_bars else "", axis, series)


def _by_row(tallies: Sequence[Tally]) -> Iterator[str]:
    task, rows = tallies[0].task, tallies[0].rows
    if task.no_probabilities:
        return
    stretches = [tally.timeline.stretches(min(rows // _LEAST_STRETCH_ROWS, _MOST_STRETCHES)) for tally in tallies]
    ends = stretches[0].ends
    axis = Axis("rows, in the input's order", 0, rows)
    middles = ends - np.diff(ends, prepend=0) / 2
    caption = f"Each dot is about {math.ceil(rows / len(ends)):,} rows. With --by COLUMN of times, it is a day."
    if task.problem is Problem.REGRESSION:
        yield _chart("RMSE", caption, axis, _series(middles, [np.sqrt(each.losses) for each in stretches]))
    else:
        yield _chart("log loss", caption, axis, _series(middles, [each.losses for each in stretches]))
    if task.problem is not Problem.MULTICLASS:
        series = _series(middles, [each.predictions for each in stretches])
        yield _chart("mean prediction", "", axis, [*series, Series("actual", middles, stretches[0].labels, "third")])


def _series(places: Array, by_model: Sequence[Array]) -> list[Series]:
    dots = " dots" if len(places) <= _MOST_DOTS else ""
    return [Series(name, places, values, style + dots) for (name, style), values in zip(MODELS, by_model, strict=False)]


def _chart(title: str, caption: str, x: Axis, series: Sequence[Series]) -> str:
    heights = [each.y if each.bars is None else each.bars.ravel() for each in series]
    y = Axis.around(title, np.concatenate(heights)).widened()
    return chart(title[0].upper() + title[1:], caption, x, y, series)
