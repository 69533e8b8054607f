"""Decides which symptoms are breaks: those that last, and that no slice or order of sound rows explains."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.errors import quote
from streamlearn.native.primitives import Array
from streamlearn.profiles.codes import FORM_SHIFT, MISSING_CODE, NUMBER
from streamlearn.profiles.sample import Sample
from streamlearn.profiles.symptoms import Symptom, is_clock, symptoms, turnover
from streamlearn.profiles.timeline import Period

# Fewer rows say nothing, whether they are a run, a part of one, or a model's past.
LEAST_ROWS = 300
_LEAST_PERIOD_CELLS, _LEAST_RUN_CELLS = 24, 50
# A share that a profile's sample may well miss.
_UNSAMPLED = 0.003
# While more rows may come, a break must last this long: if the past never had such cells, and if it had.
_CERTAIN_ROWS, _CERTAIN_ROWS_IF_SEEN = 1000, 20_000


class Column(NamedTuple):
    """A column's cells in the model's past and in this run."""

    past: Sample
    run: Sample


def find_breaks(columns: Mapping[str, Column], periods: Sequence[Period], *, has_ended: bool) -> dict[str, str]:
    """What has happened to each broken column. The columns come in the table's own order."""
    if sum(period.rows for period in periods) < LEAST_ROWS:
        return {}
    columns = {name: column for name, column in columns.items() if column.past.rows >= LEAST_ROWS}
    found = {
        name: [symptom for symptom in symptoms(name, *column) if _shows(symptom).any()]
        for name, column in columns.items()
    }
    problems = {}
    if any(found.values()):
        slices = np.array([_slice_shares(name, *column) for name, column in columns.items()])
        for place, name in enumerate(columns):
            narrowest = np.delete(slices, place, axis=0).min(axis=0, initial=np.inf)
            for symptom in found[name]:
                problem = _problem(symptom, narrowest, periods, has_ended)
                if problem:
                    problems[name] = problem
                    break
    return problems


def _shows(symptom: Symptom) -> Array:
    """Whether the symptom shows in each period, and last, in the run as a whole."""
    cells = symptom.cells
    counts = cells.counts()
    in_periods = (counts >= _LEAST_PERIOD_CELLS) & (cells.counts(symptom.strange) >= symptom.threshold * counts)
    in_run = len(cells) >= _LEAST_RUN_CELLS and cells.share(symptom.strange) >= symptom.threshold
    return np.append(in_periods, in_run)


def _slice_shares(name: str, past: Sample, run: Sample) -> Array:
    """For each period and then the whole run, the past's share of the one value that the column has there.

    Such rows are a slice, like one country's or one user's. The share is infinite where they aren't.
    """
    lowest, highest = np.full(run.period_count, 2**32), np.full(run.period_count, -1)
    np.minimum.at(lowest, run.periods, run.codes)
    np.maximum.at(highest, run.periods, run.codes)
    lowest, highest = np.append(lowest, run.codes[0]), np.append(highest, run.codes[-1])
    is_constant = (lowest == highest) & (lowest != MISSING_CODE)
    if not is_constant.any():
        return np.full(len(lowest), np.inf)
    below = np.append(0, past.weights.cumsum()) / past.rows
    shares = below[past.codes.searchsorted(lowest, "right")] - below[past.codes.searchsorted(lowest)]
    # A new value picks out some rows of the past's kind only if it is one of many ids. A new day's doesn't.
    has_ids = past.novelty() > 0.02 and not is_clock(name) and turnover(past) < 3 * past.novelty()
    is_slice = is_constant & (shares < 0.9) & ((shares > 0) | has_ids) & (not is_clock(name))
    return np.where(is_slice, shares, np.inf)


def _problem(symptom: Symptom, slices: Array, periods: Sequence[Period], has_ended: bool) -> str:
    """The words for a symptom with its place, or "" if it is no break."""
    # The past's strange cells may all have been in the slice that these rows are from.
    is_explained = slices / 2 <= symptom.before + _UNSAMPLED
    shows = _shows(symptom) & ~is_explained
    lengths = np.array([period.rows for period in periods])
    least_rows = max(LEAST_ROWS, symptom.least_rows)
    if not has_ended:
        least_rows = max(least_rows, _CERTAIN_ROWS_IF_SEEN if symptom.before > _UNSAMPLED else _CERTAIN_ROWS)
    cells, total = symptom.cells, int(lengths.sum())
    is_judged = cells.counts() >= _LEAST_PERIOD_CELLS
    if shows[-1] and total >= least_rows and lengths[is_judged & ~_shows(symptom)[:-1]].sum() <= total / 10:
        return symptom.describe(cells, cells.share(symptom.strange))

    start, stop = _longest_spell(shows[:-1], lengths)
    rows = int(lengths[start:stop].sum())
    # Sorting gathers the strange cells that any run has, but makes them no more.
    is_excess = lengths[shows[:-1]].sum() >= 2 * symptom.before * total or _is_usual_elsewhere(symptom, shows[:-1])
    if rows < least_rows or not is_excess:
        return ""
    is_within = (start <= cells.periods) & (cells.periods < stop)
    spell = cells.only(is_within)
    words = symptom.describe(spell, spell.share(symptom.strange[is_within]))
    return f"{words}, for about {rows:,} rows from {periods[start].place}"


def _is_usual_elsewhere(symptom: Symptom, shows: Array) -> bool:
    """Whether the other periods still have their own share of strange cells."""
    is_elsewhere = ~shows[symptom.cells.periods]
    return symptom.cells.only(is_elsewhere).share(symptom.strange[is_elsewhere]) >= 0.9 * symptom.before


def _longest_spell(shows: Array, lengths: Array) -> tuple[int, int]:
    """The start and the stop of the consecutive periods that have the most rows."""
    edges = np.flatnonzero(np.diff(shows, prepend=False, append=False))
    spells = edges.reshape(-1, 2).tolist()
    start, stop = max(spells, key=lambda spell: lengths[spell[0] : spell[1]].sum(), default=(0, 0))
    return start, stop


def find_shifts(columns: Mapping[str, Column], broken: Mapping[str, str]) -> dict[str, str]:
    """The columns that now hold what a neighbor in the table held. One alone could be chance, so it takes two."""
    names = [name for name, (past, run) in columns.items() if min(past.rows, run.rows) >= LEAST_ROWS]
    moved = {name for name in names if _distance(*columns[name]) >= 0.4}
    shifts = {}
    for step in (-1, 1):
        sources = {
            name: names[place + step]
            for place, name in enumerate(names)
            if name in moved
            and 0 <= place + step < len(names)
            and columns[name].run.form_shares[NUMBER] > 0.2
            and _distance(columns[names[place + step]].past, columns[name].run) <= 0.12
        }
        for name, source in sources.items():
            if source in broken or source in sources or name in sources.values():
                shifts[name] = f"has shifted one place: it holds what {quote(source)} held"
    return shifts


def _distance(first: Sample, second: Sample) -> float:
    """The Kolmogorov-Smirnov distance. Each column hashes its categories its own way, so they count as one value."""
    points = np.append(np.arange(1, 5) << FORM_SHIFT, first.codes[first.forms == NUMBER][::16])
    points = np.concatenate([points, points[4:] + 1])
    below = [
        np.append(0, each.weights.cumsum())[each.codes.searchsorted(points)] / each.rows for each in (first, second)
    ]
    return float(abs(below[0] - below[1]).max())
