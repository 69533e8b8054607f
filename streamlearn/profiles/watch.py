"""One run's look at its input: which columns have broken since the model learned them, and which leak the label."""

import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import quote, quote_some
from streamlearn.features.layout import Layout
from streamlearn.profiles.breaks import LEAST_ROWS, Column, find_breaks, find_shifts
from streamlearn.profiles.cells import titles
from streamlearn.profiles.codes import MISSING
from streamlearn.profiles.leaks import LeakFinder
from streamlearn.profiles.profile import Profile
from streamlearn.profiles.sample import Sample, column_samples
from streamlearn.profiles.timeline import Timeline

_MOST_WARNINGS = 10
# `news` looks whenever the rows have tripled. It also looks once it has rested a hundred times as long as it took.
_FIRST_LOOK, _LOOK_GROWTH, _REST = 1000, 3, 100


class _Run(Timeline):
    """Periods of about equal length, so that a tenth of the rows holds a whole one wherever it lies."""

    most_periods, growth, longest = 40, 28, 2**17
    keeps_places = True

    def _join_costs(self, lengths: Sequence[int]) -> list[float]:
        return [first + second for first, second in itertools.pairwise(lengths)]


class Watch:
    """Compares a run's rows with a model's profile as it was at the start. A blank profile finds no breaks."""

    def __init__(self, reference: Profile, layout: Layout, *, finds_leaks: bool) -> None:
        self._reference = reference.copy()
        self._layout = layout
        self._run = _Run()
        # A namespace that no row has any more must still be sampled.
        self._run.keys = list(reference.keys)
        # The names of namespaces by their keys, to which a caller may add those of a cache.
        self.names = self._run.names = dict(reference.names)
        self._leak_finder = LeakFinder(layout, self.names) if finds_leaks else None
        self._told: set[str] = set()
        # The rows at the latest look of `news`, and the time at which it has rested.
        self._looked_at, self._rested = 0, 0.0
        self._findings: tuple[dict[str, Column], dict[str, str], dict[str, str]] | None = None

    def add(self, rows: Batch) -> None:
        """Take a reader's batch, before its interactions. The rows need no labels."""
        self._findings = None
        if self._reference.rows:
            self._run.sample(rows, ~np.isnan(rows.initials), self._layout)
        if self._leak_finder:
            self._leak_finder.add(rows)

    def merge(self, other: "Watch") -> None:
        """Take in a watch of the rows that follow."""
        self._findings = None
        self._run.extend(other._run)
        if self._leak_finder and other._leak_finder:
            self._leak_finder.merge(other._leak_finder)

    def news(self) -> list[str]:
        """The warnings of breaks that have just become certain, though more rows may come. Most calls do nothing."""
        rows = self._run.rows
        if rows - self._looked_at < (LEAST_ROWS if self._looked_at else _FIRST_LOOK):
            return []
        began = time.monotonic()
        if rows < _LOOK_GROWTH * self._looked_at and began < self._rested:
            return []
        problems = find_breaks(self._columns(), self._run.periods, has_ended=False)
        self._looked_at = rows
        self._rested = began + _REST * (time.monotonic() - began)
        warnings = self._break_warnings(problems)
        self._told.update(problems)
        return warnings

    def warnings(self) -> list[str]:
        """The warnings for all of the rows, but for the columns that `news` has named."""
        if self._run.rows < LEAST_ROWS and not self._leak_finder:
            return []
        _, problems, leaks = self._found()
        way_out = "--drop it" if self._layout.schema.is_table else "leave it out"
        return self._break_warnings(problems) + self._listed(
            {
                name: f"gives the label away: {how}. If it isn't known when predicting, {way_out}"
                for name, how in leaks.items()
            },
            "give the label away",
        )

    def figures(self) -> dict[str, Any]:
        """The counts of broken and leaking columns, and each column's figures, as JSON values."""
        columns, problems, leaks = self._found()
        figures: dict[str, Any] = {"broken_columns": len(problems)}
        if self._leak_finder:
            figures["leaking_columns"] = len(leaks)
        by_name = {name: _column_figures(*column, problems.get(name)) for name, column in columns.items()}
        return figures | {"columns": by_name}

    def _found(self) -> tuple[dict[str, Column], dict[str, str], dict[str, str]]:
        """The columns, what has broken, and what leaks."""
        if self._findings is None:
            columns = self._columns()
            problems = find_breaks(columns, self._run.periods, has_ended=True)
            if self._layout.schema.is_table:
                problems |= find_shifts(columns, problems)
            self._findings = columns, {name: problems[name] for name in columns if name in problems}, self._leaks()
        return self._findings

    def _columns(self) -> dict[str, Column]:
        """The columns that both the profile and the run have, in the table's own order."""
        past, run = column_samples(self._reference), column_samples(self._run)
        named = titles(self._layout, [key for key in past if key in run], self.names)
        columns = {name: Column(past[key], run[key]) for key, name in named.items()}
        return {name: columns[name] for name in self._layout.schema.columns or columns if name in columns}

    def _leaks(self) -> dict[str, str]:
        if not self._leak_finder:
            return {}
        leaks = self._leak_finder.leaks()
        named = titles(self._layout, leaks, self.names)
        return {name: leaks[key] for key, name in named.items()}

    def _break_warnings(self, problems: dict[str, str]) -> list[str]:
        return self._listed({name: words for name, words in problems.items() if name not in self._told}, "have broken")

    def _listed(self, findings: dict[str, str], verb: str) -> list[str]:
        """A warning for each of the first few columns, and one for the rest."""
        noun = "column" if self._layout.schema.is_table else "namespace"
        names = list(findings)
        shown = names if len(names) <= _MOST_WARNINGS else names[: _MOST_WARNINGS - 1]
        warnings = [f"the {noun} {quote(name)} {findings[name]}" for name in shown]
        rest = names[len(shown) :]
        if rest:
            warnings.append(f"{len(rest):,} more {noun}s {verb}: {quote_some(rest)}")
        return warnings


def _column_figures(past: Sample, run: Sample, problem: str | None) -> dict[str, Any]:
    shares = {
        "missing": run.form_shares[MISSING],
        "missing_before": past.form_shares[MISSING],
        "unseen": past.unseen(run),
        "drift": past.drift(run),
    }
    figures: dict[str, Any] = {name: round(float(share), 4) for name, share in shares.items()}
    figures["broken"] = int(problem is not None)
    if problem:
        figures["problem"] = problem
    return figures
