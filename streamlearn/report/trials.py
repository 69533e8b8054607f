"""The table that `tune` prints."""

from collections.abc import Sequence
from typing import Any

from streamlearn.report.columns import aligned


def trials_table(trials: Sequence[dict[str, Any]]) -> str:
    """A line for each trial, in the order given, with its rank, its options and its figures."""
    options = list(dict.fromkeys(name for trial in trials for name in trial["options"]))
    figures = [name for name in trials[0] if name != "options"]
    rows = [["rank", *options, *figures]]
    for rank, trial in enumerate(trials, 1):
        chosen = [trial["options"].get(name, "-") for name in options]
        results = [_figure(trial.get(name)) for name in figures]
        rows.append([str(rank), *chosen, *results])
    return "\n".join(aligned(rows, range(len(rows[0]))))


def _figure(value: float | None) -> str:
    if value is None:
        return "diverged"
    return f"{value:.6f}" if isinstance(value, float) else str(value)
