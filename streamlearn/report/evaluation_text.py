"""An evaluation's summary for a terminal."""

from streamlearn.report.columns import aligned
from streamlearn.report.evaluation_tables import Summary, Table, confusion_table, detail_tables, figures_table, headline

_MOST_CLASSES = 20
_MOST_SLICES = 50


def evaluation_text(summary: Summary, by: str | None) -> str:
    """The headline and the tables that `evaluate` prints. `by` names the column that the slices are by."""
    tables = [figures_table(summary)]
    if len(summary.get("classes", ())) > _MOST_CLASSES:
        tables.append(Table("The confusion matrix is too wide to print; --json and --report have it", []))
    elif "classes" in summary:
        tables.append(confusion_table(summary))
    tables += detail_tables(summary, by, _MOST_SLICES)
    return "\n\n".join([headline(summary), *map(_aligned, tables)])


def _aligned(table: Table) -> str:
    return "\n".join(filter(None, [table.title, *aligned(table.rows, (0, *table.words))]))
