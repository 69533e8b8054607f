"""How two models differ on the same rows, with 95% confidence intervals. A weight counts as that many rows."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from streamlearn.metrics.figures import Figures
from streamlearn.metrics.ranking import Ranking
from streamlearn.metrics.scored import Problem, Scored, Task, log_losses, own_losses
from streamlearn.metrics.tally import Tally
from streamlearn.moments import Moments
from streamlearn.native.primitives import Array

_SAMPLE_ROWS = 2**16
_COMPARED = ("log_loss", "brier", "auc", "accuracy", "mean_cost", "rmse", "mae")


def _terms(rows: Scored, task: Task) -> dict[str, Array]:
    """Each row's part in the figures that are means. That of the RMSE is its square."""
    errors = rows.values - rows.labels
    terms = {task.loss.key: own_losses(rows, task).clip(max=1e100)} if task.loss else {}
    if task.problem is Problem.REGRESSION:
        return terms | {"rmse": errors**2, "mae": abs(errors)}
    terms |= {"accuracy": (rows.choices == rows.labels).astype(float), "mean_cost": rows.costs}
    if task.problem is Problem.BINARY:
        terms["brier"] = errors**2
    return terms | {"log_loss": log_losses(rows, task.problem)}


class PairedComparison:
    """Accumulates the row-by-row differences between a model and its baseline."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._random = np.random.default_rng(0)
        names = [task.loss.key, *_COMPARED] if task.loss else _COMPARED
        self._differences: dict[str, Moments] = dict.fromkeys(names, Moments.blank(1, 1))
        # For each of two classes, the rows with the lowest random keys: key, weight, and each model's score.
        self._samples = [np.empty((4, 0)), np.empty((4, 0))]

    def add(self, ours: Scored, theirs: Scored) -> None:
        """Count the same rows as the model and as the baseline predicted them."""
        baseline = _terms(theirs, self._task)
        for name, terms in _terms(ours, self._task).items():
            moments = Moments.of(terms - baseline[name], ours.weights)
            self._differences[name] = self._differences[name].merged(moments)
        if self._task.problem is Problem.BINARY:
            rows = np.stack([self._random.random(len(ours.labels)), ours.weights, ours.values, theirs.values])
            for label, held in enumerate(self._samples):
                highest = held[0].max() if held.shape[1] == _SAMPLE_ROWS else 1
                self._keep(label, rows[:, (ours.labels == label) & (rows[0] < highest)])

    def merge(self, other: Self) -> None:
        """Take in the comparison on other rows."""
        for name, moments in other._differences.items():
            self._differences[name] = self._differences[name].merged(moments)
        for label, rows in enumerate(other._samples):
            self._keep(label, rows)

    def figures(self, tallies: tuple[Tally, Tally], ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Figures:
        """For each figure, the model's less the baseline's. `ours` and `theirs` are the tallies' figures."""
        # Only a comparison pays for this import.
        from scipy.special import stdtrit

        figures = Figures()
        for name in self._differences:
            if name not in ours:
                continue
            unless = ours["undefined"].get(name) or theirs["undefined"].get(name)
            if name in ("accuracy", "mean_cost") and "coverage" in {*ours, *theirs}:
                unless = "the models may answer different rows"
            variance = math.nan if unless else self._variance(name, tallies, ours[name], theirs[name])
            if math.isnan(variance):
                figures.put(name, None, unless or "there are too few rows for an interval")
                continue
            difference = ours[name] - theirs[name]
            margin = float(stdtrit(ours["weight"] - 1, 0.975)) * math.sqrt(variance)
            figures.put(name, {"difference": difference, "low": difference - margin, "high": difference + margin})
        return figures

    def _variance(self, name: str, tallies: tuple[Tally, Tally], ours: float, theirs: float) -> float:
        if name == "auc":
            return self._auc_variance(*(Ranking(tally.table) for tally in tallies))
        weight = tallies[0].weight
        variance = float(self._differences[name].variances().item())
        # A difference of squares is the difference times the sum.
        scale = (ours + theirs or 1) if name == "rmse" else 1
        return variance / (weight - 1) / scale**2 if weight >= 2 else math.nan

    def _auc_variance(self, ours: Ranking, theirs: Ranking) -> float:
        """DeLong, DeLong and Clarke-Pearson (1988), with each class's spread taken from its sample."""
        variance = 0.0
        for label, total in enumerate((ours.negatives, ours.positives)):
            _, weights, our_scores, their_scores = self._samples[label]
            differences = ours.placements(our_scores, label) - theirs.placements(their_scores, label)
            spread = Moments.of(differences, weights).variances().item()
            variance += spread / (total - 1) if total >= 2 else math.nan
        return variance

    def _keep(self, label: int, rows: Array) -> None:
        held = np.concatenate([self._samples[label], rows], axis=1)
        if held.shape[1] > _SAMPLE_ROWS:
            held = held[:, held[0].argpartition(_SAMPLE_ROWS)[:_SAMPLE_ROWS]]
        self._samples[label] = held
