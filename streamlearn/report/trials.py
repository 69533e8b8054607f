"""The table that `tune` prints."""

from collections.abc import Sequence
from typing import Any

from streamlearn.report.columns import aligned


def trials_table(trials: Sequence[dict[str, Any]]) -> str:
    options = list(dict.fromkeys(name for trial in trials for name in trial["options"]))
    figures = [name for name in trials[0] if name != "options"]
    rows = [["rank", *options, *figures]]
    for rank, trial in enumerate(trials, 1):
        rows.append(
            [
                str(rank),
                *(trial["options"].get(name, "-") for name in options),
                *(_figure(trial.get(name)) for name in figures),
            ]
        )
    return "\n".join(aligned(rows, range(len(rows[0]))))


def _figure(value: float | None) -> str:
    return "diverged" if value is None else f"{value:.6f}" if isinstance(value, float) else str(value)
