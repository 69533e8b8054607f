"""The sums behind VW's table of progress and its summary."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.form import Form, Scored
from streamlearn.jobs.vw.numbers import Numbers
from streamlearn.native.primitives import Array
from streamlearn.report.vw_text import Summary, progress_row


class Sums(NamedTuple):
    """Over some rows. Those that are held out count only in the last three."""

    rows: float = 0.0
    weight: float = 0.0
    features: float = 0.0
    labelled: float = 0.0
    labels: float = 0.0
    loss: float = 0.0
    log_loss: float = 0.0
    held: float = 0.0
    held_loss: float = 0.0
    held_log_loss: float = 0.0

    def since(self, earlier: "Sums") -> "Sums":
        return Sums._make(now - then for now, then in zip(self, earlier, strict=True))

    def mean(self, *, of_held: bool) -> float | None:
        """The mean loss, if any row has one."""
        loss, weight = (self.held_loss, self.held) if of_held else (self.loss, self.labelled)
        return loss / weight if weight else None


class Tally:
    """`show` gets each row of the table."""

    def __init__(self, line: CommandLine, form: Form, show: Callable[[str], None] | None, *, holds_out: bool) -> None:
        self._line, self._form, self._show, self._holds_out = line, form, show, holds_out
        self._interval = line.get("progress", 2.0)
        self._next_weight = self._interval if isinstance(self._interval, int) else 1.0
        self._sums = self._at_pass = self._at_row = self._at_held_row = Sums()
        self._labels: list[float] = []
        self.passes = 0
        self.best_pass = 0
        self._best = Sums()

    def add(self, scored: Scored, is_held: Array, features: Array) -> None:
        """Take the next rows, with the number of each one's final features."""
        terms = self._terms(scored, is_held, features)
        weights = self._sums.weight + terms[Sums._fields.index("weight")].cumsum()
        start = 0
        while self._show and weights[-1] >= self._next_weight:
            row = max(int(weights.searchsorted(self._next_weight)), start)
            self._sum_up(terms[:, start : row + 1])
            self._show(self._progress_row(scored, row, int(features[row])))
            is_added = isinstance(self._interval, int)
            due = weights[row] + self._interval if is_added else weights[row] * self._interval
            self._next_weight, start = max(due, math.nextafter(weights[row], math.inf)), row + 1
        self._sum_up(terms[:, start:])

    def end_pass(self) -> None:
        """Judge the pass by its held-out rows, if it had any."""
        self.passes += 1
        latest, self._at_pass = self._sums.since(self._at_pass), self._sums
        loss, best = latest.mean(of_held=True), self._best.mean(of_held=True)
        if loss is not None and (best is None or loss < best):
            self._best, self.best_pass = latest, self.passes

    def summary(self) -> Summary:
        sums, best, form = self._sums, self._best, self._form
        log_loss, weight = (best.held_log_loss, best.held) if self._holds_out else (sums.log_loss, sums.labelled)
        has_log_loss = "probabilities" in self._line and not isinstance(form, Numbers)
        constant: tuple[float | None, float | None] = None, None
        if isinstance(form, Numbers) and sums.labelled and "dont_output_best_constant" not in self._line:
            constant = form.best_constant(self._labels, sums.labels / sums.labelled)
        return Summary(
            self.passes,
            round(sums.rows),
            sums.weight,
            sums.labels,
            round(sums.features),
            self._holds_out,
            (best if self._holds_out else sums).mean(of_held=self._holds_out),
            (log_loss / weight if weight else math.nan) if has_log_loss else None,
            *constant,
        )

    def _terms(self, scored: Scored, is_held: Array, features: Array) -> Array:
        """What each row adds to each of the sums."""
        rows, form = scored.rows, self._form
        has_label = ~np.isnan(rows.labels)
        counts = ~(is_held | np.isnan(rows.initials))
        weights, held = rows.importances * (counts & has_label), rows.importances * is_held
        losses, log_losses, labels = np.where(has_label, form.losses(scored), 0), form.log_losses(scored), 0 * weights
        log_losses = labels if log_losses is None else np.where(has_label, log_losses, 0)
        if isinstance(form, Numbers):
            labels = np.where(has_label, rows.labels, 0)
            self._note_labels(labels[has_label])
        counted = counts, rows.importances * counts, features * counts
        labelled = weights, weights * labels, weights * losses, weights * log_losses
        return np.array([*counted, *labelled, held, held * losses, held * log_losses], np.float64)

    def _note_labels(self, labels: Array) -> None:
        """Keep the first three different ones."""
        while len(self._labels) < 3:
            labels = labels[~np.isin(labels, self._labels)]
            if not labels.size:
                return
            self._labels.append(float(labels[0]))

    def _sum_up(self, terms: Array) -> None:
        self._sums = Sums._make((terms.sum(axis=1) + self._sums).tolist())

    def _progress_row(self, scored: Scored, row: int, features: int) -> str:
        sums, of_held = self._sums, self._holds_out and self.passes > 0
        recent = sums.since(self._at_held_row if of_held else self._at_row)
        self._at_row = sums
        if of_held:
            self._at_held_row = sums
        label, prediction = self._form.cells(scored, row)
        label = "unknown" if np.isnan(scored.rows.labels[row]) else label
        losses = sums.mean(of_held=of_held), recent.mean(of_held=of_held)
        return progress_row(losses, round(sums.rows), sums.weight, label, prediction, features, of_held=of_held)
