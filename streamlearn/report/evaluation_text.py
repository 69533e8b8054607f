"""An evaluation's summary for a terminal."""

from collections.abc import Iterable

from streamlearn.report import evaluation_tables as tables
from streamlearn.report.columns import aligned
from streamlearn.report.evaluation_tables import Summary, Table

_MOST_CLASSES = 20
_MOST_SLICES, _MOST_COLUMNS = 50, 100
# A backtest is read for its last days as much as for its first.
_MOST_PERIODS = 1000


def evaluation_text(summary: Summary, by: str | None) -> str:
    """The headline and the tables that `evaluate` prints. `by` names the column that the slices are by."""
    confusion = None
    if "confusion" in summary and len(summary["classes"]) > _MOST_CLASSES:
        confusion = Table("The confusion matrix is too wide to print; --json and --report have it", [])
    elif "confusion" in summary:
        confusion = tables.confusion_table(summary)
    chosen = [
        tables.figures_table(summary),
        confusion,
        tables.comparison_table(summary),
        tables.gates_table(summary),
        tables.classes_table(summary),
        tables.columns_table(summary, _MOST_COLUMNS) if "importance" in summary else None,
        tables.slices_table(summary, by, _MOST_SLICES),
    ]
    return f"{tables.headline(summary)}\n\n{_text(chosen)}"


def backtest_text(summary: Summary, by: str | None) -> str:
    """The tables that `train` prints for --baseline and --by."""
    return _text([tables.comparison_table(summary), tables.slices_table(summary, by, _MOST_PERIODS)])


def _text(chosen: Iterable[Table | None]) -> str:
    lines = [[table.title, *aligned(table.rows, (0, *table.words))] for table in chosen if table]
    return "\n\n".join("\n".join(filter(None, each)) for each in lines)
