"""The tables that `tune` prints."""

import shlex
from collections.abc import Sequence
from typing import Any

from streamlearn.report.columns import aligned, printable

_MOST_SIDE_BY_SIDE = 8


def trials_table(trials: Sequence[dict[str, Any]]) -> str:
    """A line for each trial, in the order given, with its rank, its options and its figures."""
    options = list(dict.fromkeys(name for trial in trials for name in trial["options"]))
    figures = [name for name in trials[0] if name not in ("options", "slices")]
    rows = [["rank", *options, *figures]]
    for rank, trial in enumerate(trials, 1):
        chosen = [trial["options"].get(name, "-") for name in options]
        results = [_figure(trial[name]) if name in trial else "-" for name in figures]
        rows.append([str(rank), *chosen, *results])
    return "\n".join(aligned(rows, range(len(rows[0]))))


def slices_table(trials: Sequence[dict[str, Any]], by: str) -> str:
    """A line for each slice, with the best few trials' figures side by side."""
    shown = [trial["slices"] for trial in trials[:_MOST_SIDE_BY_SIDE] if "slices" in trial]
    key = "auc" if "auc" in trials[0] else next(key for key in trials[0] if key != "options")
    rows = [[printable(by), "rows", *(f"{key} of {rank}" for rank in range(1, len(shown) + 1))]]
    for name, best in shown[0].items():
        figures = [slices.get(name, {}).get(key) for slices in shown]
        rows.append(
            [printable(name), f"{best['rows']:,}", *("-" if each is None else _figure(each) for each in figures)]
        )
    return "\n".join(aligned(rows, words=[0]))


def search_text(candidates: Sequence[dict[str, Any]], crosses: Sequence[Sequence[str]]) -> str:
    """What each candidate of a search gained, and then the options that give the best model's crosses."""
    if not candidates:
        return "no pair stands out from noise, so no cross is added"
    rows = [["cross", "gain", "kept"]]
    for each in candidates:
        gain = "diverged" if each["gain"] is None else f"{each['gain']:.3%}"
        rows.append([printable(",".join(each["cross"])), gain, "yes" if each["kept"] else "no"])
    options = " ".join(map(_cross_option, crosses))
    return "\n".join([*aligned(rows, words=[0, 2]), "", options or "no cross improves the best model"])


def _cross_option(names: Sequence[str]) -> str:
    """The option as a shell takes it. A glob's ? stands for a character that can't be written there.

    >>> _cross_option(["size, cm", "site"])
    "--cross 'size? cm,site'"
    """
    written = ("".join(each if each.isprintable() and each != "," else "?" for each in name) for name in names)
    return f"--cross {shlex.quote(','.join(written))}"


def _figure(value: float | None) -> str:
    if value is None:
        return "diverged"
    return f"{value:.6f}" if isinstance(value, float) else str(value)
