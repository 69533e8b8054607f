"""An evaluation's summary as tables of text, which the terminal and the page both show."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from streamlearn.errors import counted
from streamlearn.report.columns import printable

Summary = Mapping[str, Any]

# Each figure's name, and the note beside it, in which other figures are filled in.
_FIGURES = {
    "log_loss": ("log loss", ""),
    "normalized_entropy": ("normalized entropy", "log loss over a constant's; below 1 is better"),
    "calibration": ("calibration", "predicted over observed positives; 1 is right"),
    "brier": ("Brier score", ""),
    "auc": ("ROC AUC", ""),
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
_FOR_SLICES = ("log_loss", "calibration", "auc", "coverage", "mean_cost", "accuracy", "macro_f1", "rmse", "mae", "r2")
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


def detail_tables(summary: Summary, by: str | None, most_slices: int) -> Iterator[Table]:
    """The tables of the comparison, the requirements, the classes and the slices, where the summary has them."""
    if "comparison" in summary:
        yield _comparison(summary["comparison"])
    if "requirements" in summary:
        rows = [
            [shown(each["require"]), "met" if each["met"] else "NOT MET", each["found"]]
            for each in summary["requirements"]
        ]
        yield Table("Requirements", [["", "", ""], *rows], (1, 2))
    if "per_class" in summary:
        rows = [
            [shown(name), weight_text(each["weight"]), *(figure(each[key]) for key in ("precision", "recall", "f1"))]
            for name, each in summary["per_class"].items()
        ]
        yield Table("Classes", [["class", "weight", "precision", "recall", "F1"], *rows])
    if by is not None:
        yield _slices(summary, by, most_slices)


def _comparison(comparison: Summary) -> Table:
    rows = [["", "difference", "from", "to", ""]]
    for name, (title, _) in _FIGURES.items():
        if name not in comparison:
            continue
        found = comparison[name]
        if found is None:
            rows.append([title, "-", "-", "-", comparison["undefined"][name]])
            continue
        if found["low"] <= 0 <= found["high"]:
            verdict = "no clear difference"
        else:
            verdict = "better" if (found["difference"] > 0) == (name in _HIGHER_IS_BETTER) else "worse"
        signed = [f"+{figure(each)}" if each > 0 else figure(each) for each in found.values()]
        rows.append([title, *signed, verdict])
    return Table("Model less baseline, with paired 95% intervals", rows, (4,))


def _slices(summary: Summary, by: str, most: int) -> Table:
    keys = [key for key in _FOR_SLICES if summary.get(key) is not None]
    titles = {"positive_rate": "positive rate"} if "positive_rate" in summary else {}
    titles |= {key: _FIGURES[key][0] for key in keys}
    compared = [key for key in keys if key in ("log_loss", "auc", "rmse") and "baseline" in summary]
    rows = [[shown(by), "rows", *titles.values(), *(f"baseline {titles[key]}" for key in compared)]]
    for name, each in list(summary["slices"].items())[:most]:
        values = [each["rows"], *map(each.get, titles), *(each["baseline"][key] for key in compared)]
        rows.append([shown(name), *map(figure, values)])
    count = len(summary["slices"])
    title = f"Slices: the {most:,} largest of {count:,}; --json has them all" if count > most else "Slices"
    return Table(title, rows)
