"""An evaluation's summary as tables of text, which the terminal and the page both show."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamlearn.errors import counted
from streamlearn.metrics.intervals import figure_intervals
from streamlearn.report.columns import printable
from streamlearn.settings.lists import MAX_CLASSES

Summary = Mapping[str, Any]

# Each figure's name, and the note beside it, in which other figures are filled in.
_FIGURES = {
    "poisson_deviance": ("Poisson deviance", ""),
    "tweedie_deviance": ("Tweedie deviance", ""),
    "pinball_loss": ("pinball loss", ""),
    "hinge_loss": ("hinge loss", ""),
    "d2": ("D2", "the share of a constant's loss that is saved"),
    "share_below": ("share below", "of the labels, at or below their predictions"),
    "log_loss": ("log loss", ""),
    "normalized_entropy": ("normalized entropy", "log loss over a constant's; below 1 is better"),
    "calibration": ("calibration", "predicted over observed positives; 1 is right"),
    "brier": ("Brier score", ""),
    "auc": ("ROC AUC", ""),
    "grouped_auc": ("grouped AUC", "each group's AUC, weighted by its rows"),
    "ndcg": ("NDCG", "the mean over the groups"),
    "average_precision": ("average precision", "chance is {positive_rate}"),
    "best_f1": ("best F1", "at threshold {best_f1_threshold}"),
    "best_cost": ("best mean cost", "at threshold {best_cost_threshold}"),
    "threshold": ("threshold", "for the figures below"),
    "coverage": ("coverage", "the share answered, which the figures below are about"),
    "mean_cost": ("mean cost", ""),
    "accuracy": ("accuracy", "always the majority scores {majority_accuracy}"),
    "precision": ("precision", ""),
    "recall": ("recall", ""),
    "specificity": ("specificity", ""),
    "f1": ("F1", ""),
    "macro_precision": ("macro precision", ""),
    "macro_recall": ("macro recall", ""),
    "macro_f1": ("macro F1", ""),
    "micro_f1": ("micro F1", "also the micro precision and recall"),
    "rmse": ("RMSE", "a constant scores {constant_rmse}"),
    "mae": ("MAE", ""),
    "r2": ("R2", ""),
    "mean_error": ("mean error", "predicted less actual"),
}
OWN_LOSSES = ("poisson_deviance", "tweedie_deviance", "pinball_loss", "hinge_loss")
_FOR_SLICES = (
    *OWN_LOSSES,
    "share_below",
    *("log_loss", "normalized_entropy", "calibration", "auc", "coverage", "mean_cost", "accuracy", "macro_f1"),
    *("rmse", "mae", "r2", "mean_error"),
)
_HIGHER_IS_BETTER = ("auc", "accuracy")
_LONGEST_NAME = 60


class Table(NamedTuple):
    """Rows of cells under a header row. Cells in the first column and in `words` are text, and the rest numbers."""

    title: str
    rows: list[list[str]]
    words: tuple[int, ...] = ()


def figure(value: float | None) -> str:
    """A metric or a count, with as many decimals as suit its size.

    >>> figure(0.25), figure(1234.5), figure(1234), figure(None)
    ('0.250000', '1,234.50', '1,234', '-')
    """
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    if value == 0 or 1e-3 <= abs(value) < 1e3:
        return f"{value:,.6f}"
    if 1e3 <= abs(value) < 1e12:
        return f"{value:,.2f}"
    return f"{value:.4g}"


def shown(name: str) -> str:
    """A user's name for something, short, never empty, and with no character that a terminal would obey."""
    name = printable(name)
    if len(name) > _LONGEST_NAME:
        return name[: _LONGEST_NAME - 3] + "..."
    return name or "(none)"


def headline(summary: Summary) -> str:
    """One line on the rows that were evaluated.

    >>> headline({"rows": 2000, "weight": 2000, "skipped": 3})
    '2,000 rows, 3 skipped'
    """
    parts = [counted(summary["rows"], "row")]
    if summary["weight"] != summary["rows"]:
        parts.append(f"total weight {summary['weight']:,.9g}")
    if summary["skipped"]:
        parts.append(f"{summary['skipped']:,} skipped")
    if "positive_rate" in summary:
        positive = summary["classes"][1]
        named = "" if positive == "1" else f" ({shown(positive)})"
        parts.append(f"{100 * summary['positive_rate']:.4g}% positive{named}")
    elif "classes" in summary:
        parts.append(f"{len(summary['classes']):,} classes")
    return ", ".join(parts)


def figures_table(summary: Summary) -> Table:
    """A row for each metric: the model's value, any baseline's, and a note."""
    models = [summary]
    rows = [["", "", ""]]
    if "baseline" in summary:
        models.append(summary["baseline"])
        rows = [["", "model", "baseline", ""]]
    numbers = {name: value for name, value in summary.items() if not isinstance(value, list | dict)}
    fillings = {name: repr(value) if name.endswith("threshold") else figure(value) for name, value in numbers.items()}
    for name, (title, note) in _FIGURES.items():
        if name in summary:
            reason = summary["undefined"].get(name)
            rows.append([title, *(figure(each.get(name)) for each in models), reason or note.format(**fillings)])
    return Table("", rows, (len(models) + 1,))


def confusion_table(summary: Summary) -> Table:
    """The confusion matrix, with the classes' names along both edges."""
    names = list(map(shown, summary["classes"]))
    rows = [[name, *map(weight_text, row)] for name, row in zip(names, summary["confusion"], strict=True)]
    return Table("Confusion: actual in rows, predicted in columns", [["", *names], *rows])


def weight_text(weight: float) -> str:
    """A count of rows, or a sum of their weights to at least four digits."""
    if isinstance(weight, int):
        return f"{weight:,}"
    return f"{weight:,.1f}" if weight >= 100 else f"{weight:.4g}"


def title_of(name: str) -> str:
    """What a person calls a figure."""
    return _FIGURES[name][0] if name in _FIGURES else name.replace("_", " ")


def gates_table(summary: Summary) -> Table | None:
    """Each test of --require, if there are any."""
    if "requirements" not in summary:
        return None
    rows = [
        [shown(each["require"]), "met" if each["met"] else "NOT MET", printable(each["found"])]
        for each in summary["requirements"]
    ]
    return Table("Requirements", [["", "", ""], *rows], (1, 2))


def classes_table(summary: Summary) -> Table | None:
    """Each class's figures, if there are more than two."""
    if "per_class" not in summary:
        return None
    rows = [
        [shown(name), weight_text(each["weight"]), *(figure(each[key]) for key in ("precision", "recall", "f1"))]
        for name, each in list(summary["per_class"].items())[:MAX_CLASSES]
    ]
    return Table(
        "Classes" if len(rows) == len(summary["per_class"]) else "The first classes; --json has them all",
        [["class", "weight", "precision", "recall", "F1"], *rows],
    )


def comparison_table(summary: Summary) -> Table | None:
    """The differences from any baseline."""
    if "comparison" not in summary:
        return None
    comparison = summary["comparison"]
    rows = [["", "difference", "from", "to", ""]]
    for name in filter(comparison.__contains__, _FIGURES):
        found = comparison[name]
        if found is None:
            rows.append([title_of(name), "-", "-", "-", comparison["undefined"][name]])
        else:
            signed = [f"+{figure(each)}" if each > 0 else figure(each) for each in found.values()]
            rows.append([title_of(name), *signed, difference_verdict(name, found)])
    return Table("Model less baseline, with paired 95% intervals", rows, (4,))


def difference_verdict(name: str, found: Summary) -> str:
    """What the interval of a figure's difference from the baseline's says."""
    if found["low"] <= 0 <= found["high"]:
        return "no clear difference"
    return "better" if (found["difference"] > 0) == (name in _HIGHER_IS_BETTER) else "worse"


def column_order(summary: Summary) -> list[str]:
    """The broken columns, and then the others by their importance."""
    columns = summary.get("columns", {})
    return sorted(summary.get("importance", {}) | columns, key=lambda name: not columns.get(name, {}).get("problem"))


def columns_table(summary: Summary, most: int) -> Table | None:
    """Each column's importance and drift, as far as they are known."""
    importance = summary.get("importance", {})
    columns = summary.get("columns", {})
    names = column_order(summary)
    if not names:
        return None
    header = ["column", *(["loss saved"] if importance else [])]
    header += ["missing", "missing before", "drift", ""] if columns else []
    rows = []
    for name in names[:most]:
        found = columns.get(name, {})
        row = [shown(name), *([figure(importance.get(name))] if importance else [])]
        if columns:
            row += [_share(found.get("missing")), _share(found.get("missing_before"))]
            row += ["-" if found.get("drift") is None else f"{found['drift']:.2f}", found.get("problem", "")]
        rows.append(row)
    title = f"Columns: {most:,} of {len(names):,}; --json has them all" if len(names) > most else "Columns"
    return Table(title, [header, *rows], (len(header) - 1,) if columns else ())


def slices_table(summary: Summary, by: str | None, most: int, *, intervals: bool = False) -> Table | None:
    """The figures of the first slices of any --by."""
    if by is None:
        return None
    keys = [key for key in _FOR_SLICES if summary.get(key) is not None]
    titles = {"positive_rate": "positive rate"} if "positive_rate" in summary else {}
    titles |= {key: title_of(key) for key in keys}
    compared = [key for key in keys if key in ("log_loss", "auc", "rmse") and "baseline" in summary]
    rows = [[shown(by), "rows", *titles.values(), *(f"baseline {titles[key]}" for key in compared)]]
    for name, each in list(summary["slices"].items())[:most]:
        ends = figure_intervals(each) if intervals else {}
        cells = [figure(each.get(key)) + _interval(ends.get(key)) for key in titles]
        rows.append([shown(name), figure(each["rows"]), *cells, *(figure(each["baseline"][key]) for key in compared)])
    count = len(summary["slices"])
    title = "Slices, with 95% intervals" if intervals else "Slices"
    return Table(f"{title}: the first {most:,} of {count:,}; --json has them all" if count > most else title, rows)


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _interval(ends: tuple[float, float] | None) -> str:
    """On a line of its own within the cell."""
    return f"\n{ends[0]:,.3g} to {ends[1]:,.3g}" if ends else ""
