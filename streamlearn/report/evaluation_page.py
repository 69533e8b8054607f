"""An evaluation as one HTML page, which has no scripts and loads nothing."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np

from streamlearn.files.outputs import open_output
from streamlearn.metrics.tally import Tally
from streamlearn.report import evaluation_tables as tables
from streamlearn.report.evaluation_charts import charts
from streamlearn.report.evaluation_tables import Summary, Table, shown, weight_text
from streamlearn.report.time_charts import time_charts
from streamlearn.report.verdict import Verdict, verdict

_MOST_CLASSES = 40
_MOST_MISTAKES = 30
_MOST_SLICES, _MOST_COLUMNS = 1000, 200
_BLUE, _ORANGE = "38 115 209", "221 112 22"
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
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 400px), 1fr)); gap: 2em }
.verdict { border-left: 6px solid rgb(var(--tone)); background: rgb(var(--tone) / .11); padding: .7em 1em;
  overflow-wrap: anywhere }
.verdict strong { font-size: 1.2em } .verdict ul { margin: .4em 0 0; padding-left: 1.2em }
.good { --tone: 34 150 84 } .doubtful { --tone: 221 150 22 } .bad { --tone: 214 55 55 }
td.unmet { color: rgb(214 55 55); font-weight: bold; white-space: nowrap }
td small { display: block; color: var(--faint); white-space: nowrap } td.words:last-child { min-width: 14em }
@media (max-width: 600px) { .gates tr { display: block; border-bottom: 1px solid var(--line); padding: .3em 0 }
  .gates td, .gates tbody th { display: block; border: 0; padding: 0; white-space: normal; overflow-wrap: anywhere }
  td, th { padding: .22em .35em } .columns .words { display: none } }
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
path.bars { stroke: currentColor; stroke-width: 1.5; opacity: .6 }
"""
_log = logging.getLogger(__name__)


def write_page(
    path: str, summary: Summary, tallies: Sequence[Tally], names: Sequence[str], source: str, by: str | None
) -> None:
    """Save the page. `names` are those of the model and of any baseline, and `source` that of the input."""
    title = escape(f"{names[0]} on {source}")
    against = "".join(f"; the baseline is {name}" for name in names[1:])
    parts = [
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{title}</title><style>{_STYLE}</style>",
        f"<h1>{title}</h1><p>{escape(tables.headline(summary) + against)}</p>",
        _verdict(verdict(summary)),
        _table(tables.gates_table(summary), "gates"),
        _charts("Over time", time_charts(summary, tallies)),
        _columns(summary),
        _table(tables.figures_table(summary)._replace(title="Figures")),
        _table(tables.comparison_table(summary)),
        _charts("Predictions", charts(summary, tallies)),
        _table(tables.slices_table(summary, by, _MOST_SLICES, intervals=True)),
        _confusion(summary) if "confusion" in summary else "",
        _table(tables.classes_table(summary)),
    ]
    with open_output(path) as sink:
        sink.write("\n".join([*filter(None, parts), "</html>\n"]).encode(errors="backslashreplace"))
    _log.info(f"report saved to {path}")


def _verdict(found: Verdict) -> str:
    findings = "".join(f"<li>{escape(text)}</li>" for text in found.findings)
    listed = f"<ul>{findings}</ul>" if findings else ""
    return f'<section class="verdict {found.tone}"><strong>{escape(found.sentence)}</strong>{listed}</section>'


def _charts(title: str, figures: Iterable[str]) -> str:
    drawn = "\n".join(figures)
    return f'<h2>{title}</h2><div class="charts">{drawn}</div>' if drawn else ""


def _table(table: Table | None, style: str = "", backgrounds: Mapping[tuple[int, int], str] | None = None) -> str:
    """A table's HTML. `backgrounds` has the CSS of some cells, by row and column."""
    if table is None:
        return ""

    def cell(row: int, column: int) -> str:
        tag = "td" if row and column else "th"
        text, _, below = table.rows[row][column].partition("\n")
        attributes = ' class="words"' if column in table.words else ""
        if style == "gates" and text == "NOT MET":
            attributes = ' class="words unmet"'
        if backgrounds and (row, column) in backgrounds:
            attributes += f' style="background:{backgrounds[row, column]}"'
        small = f"<small>{escape(below)}</small>" if below else ""
        return f"<{tag}{attributes}>{escape(text)}{small}</{tag}>"

    header, *rows = (
        f"<tr>{''.join(cell(row, at) for at in range(len(cells)))}</tr>" for row, cells in enumerate(table.rows)
    )
    heading = f"<h2>{escape(table.title)}</h2>" if table.title else ""
    head = f"<thead>{header}</thead>" if any(table.rows[0]) else ""
    return f'{heading}<div class="wide"><table class="{style}">{head}<tbody>{"".join(rows)}</tbody></table></div>'


def _columns(summary: Summary) -> str:
    """The table of columns, with a bar behind each importance and each drift."""
    table = tables.columns_table(summary, _MOST_COLUMNS)
    if table is None:
        return ""
    importance = summary.get("importance", {})
    header = table.rows[0]
    largest = max([*importance.values(), 0]) or 1
    bars = {}
    for row, name in enumerate(tables.column_order(summary)[:_MOST_COLUMNS], 1):
        if name in importance:
            bars[row, 1] = _bar(_BLUE, importance[name] / largest)
        if "drift" in header:
            bars[row, header.index("drift")] = _bar(_ORANGE, summary["columns"].get(name, {}).get("drift") or 0)
    return _table(table, "columns", bars)


def _bar(colour: str, share: float) -> str:
    return f"linear-gradient(90deg,rgb({colour}/.3) {max(share, 0):.1%},transparent 0)"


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
    shades = {
        (row + 1, at + 1): f"rgb({_BLUE if row == at else _ORANGE} / {0.6 * np.sqrt(share):.2f})"
        for (row, at), share in np.ndenumerate(shares)
    }
    table = tables.confusion_table(summary)
    style = "many" if len(names) > 8 else ""
    if len(names) > 4 and sum(map(len, table.rows[0])) > 90:
        style += " upright"
    return _table(table, style, shades)
