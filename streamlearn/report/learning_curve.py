"""The picture that `train --plot` draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.metrics.mean_loss import MeanLoss
from streamlearn.report.figure import open_figure

_MOST_MARKED_PASSES = 40


def draw_learning_curve(
    path: str, first_pass: MeanLoss, training: Sequence[float], validation: Sequence[float]
) -> None:
    """Plot the first pass's loss by rows. If there were several passes, a second panel has the losses of each."""
    panels = 2 if len(training) > 1 else 1
    with open_figure(path, 1.5 + 5.5 * panels, 4.5) as figure:
        axes = figure.subplots(1, panels, squeeze=False)[0]
        _draw_rows(axes[0], first_pass)
        axes[0].set_title("First pass" if panels > 1 else "Learning curve")
        if panels > 1:
            _draw_passes(axes[1], training, validation)
        elif validation:
            axes[0].plot(first_pass.rows, validation[0], "D", color="C2", label="validation")
        for each in axes:
            each.set_ylabel(first_pass.loss.title)
            each.ticklabel_format(axis="y", useOffset=False)
            each.grid(alpha=0.3)
            each.legend(frameon=False)


def _draw_rows(axes: Any, loss: MeanLoss) -> None:
    rows, overall, latest = loss.curve()
    # The first few rows are noise, which would flatten all the rest.
    shown = rows >= min(max(loss.rows / 1000, 100), loss.rows / 20)
    axes.plot(rows[shown], overall[shown], marker="." if shown.sum() < 2 else "", label="all rows so far")
    axes.plot(rows[shown], latest[shown], label="their latest half")
    axes.axhline(loss.constant, color="grey", linestyle="--", label="the best constant")
    axes.set(xscale="log", xlabel="rows, each scored before it was learned")
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _draw_passes(axes: Any, training: Sequence[float], validation: Sequence[float]) -> None:
    passes = np.arange(1, len(training) + 1)
    marker = "." if len(training) <= _MOST_MARKED_PASSES else ""
    axes.plot(passes, training, marker=marker, label="training")
    if validation:
        axes.plot(passes, validation, marker=marker, color="C2", label="validation")
        best = int(np.argmin(validation))
        axes.plot(best + 1, validation[best], "D", color="C2", label=f"kept: pass {best + 1}")
    axes.set(title="Each pass", xlabel="pass")
    axes.locator_params(axis="x", integer=True)
