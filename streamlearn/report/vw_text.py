"""Vowpal Wabbit's table of progress and its closing summary, which scripts read."""

from collections.abc import Sequence
from typing import NamedTuple

TABLE_HEADER = (
    "average  since         example        example        current        current  current\n"
    "loss     last          counter         weight          label        predict features"
)
_LOSS_WIDTH = 8


class Summary(NamedTuple):
    """A run's figures. Those that are None are undefined, or left out."""

    passes: int
    rows: int
    weight: float
    label_sum: float
    features: int
    holds_out: bool
    loss: float | None
    log_loss: float | None
    constant: float | None
    constant_loss: float | None


def progress_row(
    losses: Sequence[float | None], rows: int, weight: float, label: str, shown: str, features: int, *, of_held: bool
) -> str:
    """`losses` are the mean so far and the mean since the last row.

    >>> progress_row([0.5, None], 4, 5.0, "1.0000", "0.2450", 2, of_held=False)
    '0.500000 n.a.                4            5.0         1.0000         0.2450        2'
    """
    missing = "unknown" if of_held else "n.a."
    cells = [f"{missing if loss is None else _loss_cell(loss):{_LOSS_WIDTH}}" for loss in losses]
    cells += [f"{rows:12}", f"{weight:14.1f}", f"{label:>14}", f"{shown:>14}", f"{features:8}"]
    return " ".join([*cells, "h"] if of_held else cells)


def summary_text(summary: Summary) -> str:
    """The lines from `finished run` on."""
    mark = " h" if summary.holds_out else ""
    undefined = "undefined (no holdout)" if summary.holds_out else "n.a."
    figures: dict[str, object] = {"number of examples": summary.rows}
    if summary.passes > 1:
        figures = {"number of examples per pass": summary.rows // summary.passes, "passes used": summary.passes}
    figures |= {
        "weighted example sum": summary.weight,
        "weighted label sum": summary.label_sum,
        "average loss": undefined if summary.loss is None else f"{summary.loss:.6f}{mark}",
        "average multiclass log loss": None if summary.log_loss is None else f"{summary.log_loss:.6f}{mark}",
        "best constant": summary.constant,
        "best constant's loss": summary.constant_loss,
        "total feature number": summary.features,
    }
    lines = [
        f"{name} = {value:.6f}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in figures.items()
        if value is not None
    ]
    return "\n".join(["", "finished run", *lines])


def _loss_cell(loss: float) -> str:
    """Cut to the column's width, but never within the whole part."""
    text = f"{loss:.6f}"
    return text[: max(_LOSS_WIDTH, text.find("."))]
