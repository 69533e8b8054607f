"""An evaluation as one HTML page, which has no scripts and loads nothing."""

from collections.abc import Sequence
from html import escape

import numpy as np

from streamlearn.metrics.tally import Tally
from streamlearn.report.evaluation_charts import charts
from streamlearn.report.evaluation_tables import (
    Summary,
    Table,
    confusion_table,
    detail_tables,
    figures_table,
    headline,
    shown,
    weight_text,
)

_MOST_CLASSES = 40
_MOST_MISTAKES = 30
_MOST_SLICES = 1000
_STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5d6877; --line: #dfe3e9; --paper: #fff }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ee; --faint: #9ca7b5; --line: #343b46; --paper: #14181e } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1040px;
  margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; margin: 0; overflow-wrap: anywhere } h2 { font-size: 1.15em; margin: 1.8em 0 .5em }
h3 { font-size: 1em; margin: 0 } p, figcaption, .legend, td.words, thead { color: var(--faint) }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .22em .7em; border-bottom: 1px solid var(--line); text-align: right; font-weight: normal }
th:first-child, .words { text-align: left } tbody th { white-space: nowrap }
.many td, .many th { padding: .22em .45em; font-size: .85em; min-width: 1.6em }
.upright thead th { writing-mode: vertical-rl; text-align: right }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 400px), 1fr)); gap: 2em;
  margin-top: 2.2em }
figure { margin: 0; break-inside: avoid } figcaption, .legend { font-size: .87em }
.legend span { margin-right: 1.2em }
.legend i { display: inline-block; width: 1.4em; margin: 0 .4em .25em 0; border-top: 3px solid }
.first { color: #2673d1 } .second { color: #dd7016 } .third { color: #7d8794 }
.guide { color: #8d96a3; stroke-dasharray: 5 4; stroke-width: 1 } .legend .guide { border-top: 2px dashed }
svg { overflow: visible } svg text { font-size: 11.5px; fill: var(--faint); text-anchor: middle }
svg .end { text-anchor: end } .grid { stroke: var(--line) }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
polyline.filled { fill: currentColor; fill-opacity: .2; stroke-width: 1.3 }
path.dots { stroke: currentColor; stroke-width: 7; stroke-linecap: round }
"""


def evaluation_page(
    summary: Summary, tallies: Sequence[Tally], names: Sequence[str], source: str, by: str | None
) -> str:
    """The page's HTML. `names` are those of the model and of any baseline, and `source` that of the input."""
    title = escape(f"{names[0]} on {source}")
    against = "".join(f"; the baseline is {name}" for name in names[1:])
    details = list(detail_tables(summary, by, _MOST_SLICES))
    verdicts = [table for table in details if table.words]
    parts = [
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{title}</title><style>{_STYLE}</style>",
        f"<h1>{title}</h1><p>{escape(headline(summary) + against)}</p>",
        *map(_table, [figures_table(summary), *verdicts]),
        '<div class="charts">',
        *charts(summary, tallies),
        "</div>",
        _confusion(summary) if "confusion" in summary else "",
        *(_table(table) for table in details if not table.words),
    ]
    return "\n".join([*parts, "</html>\n"])


def _table(table: Table, style: str = "", shades: np.ndarray | None = None) -> str:
    """A table's HTML. `shades` has a CSS colour for each cell that isn't a heading."""

    def cell(row: int, column: int) -> str:
        tag = "td" if row and column else "th"
        attributes = ' class="words"' if column in table.words else ""
        if shades is not None and tag == "td":
            attributes += f' style="background:{shades[row - 1, column - 1]}"'
        return f"<{tag}{attributes}>{escape(table.rows[row][column])}</{tag}>"

    header, *rows = (
        f"<tr>{''.join(cell(row, at) for at in range(len(cells)))}</tr>" for row, cells in enumerate(table.rows)
    )
    heading = f"<h2>{escape(table.title)}</h2>" if table.title else ""
    head = f"<thead>{header}</thead>" if any(table.rows[0]) else ""
    return f'{heading}<div class="wide"><table class="{style}">{head}<tbody>{"".join(rows)}</tbody></table></div>'


def _confusion(summary: Summary) -> str:
    names = summary["classes"]
    matrix = np.array(summary["confusion"], float)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals > 0, totals, 1)
    if len(names) > _MOST_CLASSES:
        np.fill_diagonal(matrix, 0)
        worst = np.argsort(-matrix, axis=None, kind="stable")[: min(_MOST_MISTAKES, np.count_nonzero(matrix))]
        rows = [
            [shown(names[row]), shown(names[at]), weight_text(summary["confusion"][row][at]), f"{shares[row, at]:.1%}"]
            for row, at in zip(*np.unravel_index(worst, matrix.shape), strict=True)
        ]
        header = ["actual", "predicted", "weight", "of its class"]
        return _table(Table("The commonest mistakes; --json has the whole confusion matrix", [header, *rows], (1,)))
    colours = np.where(np.eye(len(names), dtype=bool), "38 115 209", "221 112 22")
    shades = np.vectorize("rgb({} / {:.2f})".format)(colours, 0.6 * np.sqrt(shares))
    table = confusion_table(summary)
    style = "many" if len(names) > 8 else ""
    if len(names) > 4 and sum(map(len, table.rows[0])) > 90:
        style += " upright"
    return _table(table, style, shades)
