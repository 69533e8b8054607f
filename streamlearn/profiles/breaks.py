"""Decides which symptoms are breaks: those that last, and that no slice or order of sound rows explains."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.errors import quote
from streamlearn.native.primitives import Array
from streamlearn.profiles.codes import FORM_SHIFT, MISSING_CODE, NUMBER
from streamlearn.profiles.sample import Sample
from streamlearn.profiles.symptoms import RARE_SLICE_ROWS, Symptom, is_clock, symptoms, turnover
from streamlearn.profiles.timeline import Period

# Fewer rows say nothing, whether they are a run, a part of one, or a model's past.
LEAST_ROWS = 300
_LEAST_PERIOD_CELLS, _LEAST_RUN_CELLS = 24, 50
# A share that a profile's sample may well miss.
_UNSAMPLED = 0.003
_CHANCE = 1e-5
# While more rows may come, a break must last this long: if the past never had such cells, and if it had.
_CERTAIN_ROWS, _CERTAIN_ROWS_IF_SEEN = 1000, 20_000


class Column(NamedTuple):
    """A column's cells in the model's past and in this run."""

    past: Sample
    run: Sample


class _Circumstances(NamedTuple):
    """What the rest of a run says about one column's symptoms."""

    periods: Sequence[Period]
    has_ended: bool
    slices: Array  # the least of the other columns' `_slice_shares`
    groups: Array  # from `_count_groups`
    is_sorted: bool  # by a column by which the past was not
    have_drifted: bool  # any of the sound columns


def find_breaks(columns: Mapping[str, Column], periods: Sequence[Period], *, has_ended: bool) -> dict[str, str]:
    """What has happened to each broken column. The columns come in the table's own order."""
    if sum(period.rows for period in periods) < LEAST_ROWS:
        return {}
    columns = {name: column for name, column in columns.items() if column.past.rows >= LEAST_ROWS}
    found = {
        name: [symptom for symptom in symptoms(name, *column) if _shows(symptom).any()]
        for name, column in columns.items()
    }
    if not any(found.values()):
        return {}
    slices = np.array([_slice_shares(name, *column) for name, column in columns.items()])
    # Dates and ids are in order, and drift, in any run.
    steady = {
        name: column
        for name, column in columns.items()
        if not is_clock(name) and column.past.unseen(column.run) < 0.5 and not column.past.is_sorted()
    }
    is_sorted = any(column.run.is_sorted() for column in steady.values())
    have_drifted = any(past.drift(run) > 0.2 for name, (past, run) in steady.items() if not found[name])
    groups = _count_groups([column for name, column in columns.items() if not is_clock(name)], len(periods))
    problems = {}
    for place, name in enumerate(columns):
        narrowest = np.delete(slices, place, axis=0).min(axis=0, initial=np.inf) if found[name] else slices[place]
        circumstances = _Circumstances(periods, has_ended, narrowest, groups, is_sorted, have_drifted)
        problem = next(filter(None, (_problem(symptom, circumstances) for symptom in found[name])), "")
        if problem:
            problems[name] = problem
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
    constants = np.append(run.constants, run.codes[0] if run.codes[0] == run.codes[-1] else MISSING_CODE)
    is_constant = constants != MISSING_CODE
    if not is_constant.any():
        return np.full(len(constants), np.inf)
    below = np.append(0, past.weights.cumsum()) / past.rows
    shares = below[past.codes.searchsorted(constants, "right")] - below[past.codes.searchsorted(constants)]
    # A new value picks out some rows of the past's kind only if it is one of many ids. A new day's doesn't.
    has_ids = past.novelty() > 0.02 and not is_clock(name) and turnover(past) < 3 * past.novelty()
    is_slice = is_constant & (shares < 0.9) & ((shares > 0) | has_ids) & (not is_clock(name))
    return np.where(is_slice, shares, np.inf)


def _count_groups(columns: Sequence[Column], period_count: int) -> Array:
    """For each period and then the whole run, how few groups its rows come in, such as one for each user's candidates.

    A column shows them by having far fewer values than it used to. The count is infinite where none does.
    """
    groups = np.zeros(period_count + 1)
    for past, run in columns:
        usual = np.median(past.values.distinct())
        cells = np.append(run.values.counts(), len(run.values))
        distinct = np.append(run.values.distinct(), len(run.values.starts))
        is_grouped = (usual >= 12) & (distinct >= 2) & (3 * distinct <= np.minimum(usual, cells))
        groups = np.maximum(groups, distinct * is_grouped)
    return np.where(groups > 0, groups, np.inf)


def _problem(symptom: Symptom, circumstances: _Circumstances) -> str:
    """The words for a symptom with its place, or "" if it is no break."""
    periods, has_ended, slices, groups, is_sorted, have_drifted = circumstances
    may_be_filtered = symptom.may_be_filter and have_drifted
    if may_be_filtered and symptom.before:
        return ""
    # The past's strange cells may all have been in the slice that these rows are from.
    is_explained = slices / 2 <= symptom.before + _UNSAMPLED
    is_explained |= _is_chance(symptom, groups)
    shows = _shows(symptom) & ~is_explained
    lengths = np.array([period.rows for period in periods])
    least_rows = RARE_SLICE_ROWS if may_be_filtered else max(LEAST_ROWS, symptom.least_rows)
    if not has_ended:
        least_rows = max(least_rows, _CERTAIN_ROWS_IF_SEEN if symptom.before > _UNSAMPLED else _CERTAIN_ROWS)
    cells = symptom.cells
    total = int(lengths.sum())
    is_judged = cells.counts() >= _LEAST_PERIOD_CELLS
    if shows[-1] and total >= least_rows and lengths[is_judged & ~_shows(symptom)[:-1]].sum() <= total / 10:
        return symptom.describe(cells, cells.share(symptom.strange))

    start, stop = _longest_spell(shows[:-1], lengths)
    rows = int(lengths[start:stop].sum())
    # Sorting gathers the strange cells that any run has, but makes them no more.
    excess = lengths[shows[:-1]].sum() / total
    if is_sorted:
        is_excess = excess >= 5 * (symptom.before + 2 * _UNSAMPLED)
    else:
        is_excess = excess >= 2 * symptom.before or _is_usual_elsewhere(symptom, shows[:-1])
    if rows < least_rows or not is_excess:
        return ""
    is_within = (start <= cells.periods) & (cells.periods < stop)
    spell = cells.only(is_within)
    words = symptom.describe(spell, spell.share(symptom.strange[is_within]))
    return f"{words}, for about {rows:,} rows around {periods[(start + stop) // 2].place}"


def _is_chance(symptom: Symptom, groups: Array) -> Array:
    """Whether so few groups of rows may all have had strange cells by chance. Those with one value count once."""
    strange = symptom.cells.only(symptom.strange).values
    if len(strange):
        distinct = np.append(strange.distinct(), len(strange.starts))
        groups = np.where(np.isinf(groups), groups, np.minimum(groups, distinct))
    is_likely: Array = min(symptom.before + _UNSAMPLED, 1) ** groups >= _CHANCE
    return is_likely


def _is_usual_elsewhere(symptom: Symptom, shows: Array) -> bool:
    """Whether the other periods still have their own share of strange cells."""
    is_elsewhere = ~shows[symptom.cells.periods]
    return symptom.cells.only(is_elsewhere).share(symptom.strange[is_elsewhere]) >= 0.8 * symptom.before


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
