"""One column's sampled cells, with the figures that describe them."""

import functools
from typing import Any

import numpy as np

from streamlearn.native.primitives import Array
from streamlearn.profiles.codes import (
    CATEGORY,
    FORM_NAMES,
    FORM_SHIFT,
    MISSING,
    MISSING_CODE,
    NUMBER,
    UNKNOWN_CODE,
    forms_of,
    numbers_of,
)
from streamlearn.profiles.timeline import PERIOD_SAMPLES, Timeline

# Drift compares the shares of this many ranges of numbers, and of the categories that have at least such a share.
_DRIFT_RANGES, _FREQUENT = 10, 0.02


class Sample:
    """Cells in the order of their codes. Each has the number of its period, and the rows that it stands for."""

    def __init__(self, codes: Array, periods: Array, weights: Array, period_count: int) -> None:
        self.codes = codes
        self.periods = periods
        self.weights = weights
        self.period_count = period_count
        self.forms = forms_of(codes)
        self.filled = self.forms != MISSING

    def __len__(self) -> int:
        return len(self.codes)

    def only(self, chosen: Array | slice) -> "Sample":
        """The cells for which `chosen` is true, or a run of them."""
        return Sample(self.codes[chosen], self.periods[chosen], self.weights[chosen], self.period_count)

    @functools.cached_property
    def values(self) -> "Sample":
        """The cells that aren't missing."""
        return self.only(slice(int(self.codes.searchsorted(MISSING_CODE, "right")), None))

    def of_form(self, form: int) -> "Sample":
        """The cells of one form."""
        start, stop = self.codes.searchsorted([form << FORM_SHIFT, (form + 1) << FORM_SHIFT]).tolist()
        return self if stop - start == len(self) else self.only(slice(start, stop))

    @functools.cached_property
    def rows(self) -> float:
        """How many rows the cells stand for."""
        return float(self.weights.sum())

    @functools.cached_property
    def numbers(self) -> Array:
        """Each cell's number, or 0."""
        return numbers_of(self.codes)

    @functools.cached_property
    def starts(self) -> Array:
        """Where each distinct value begins."""
        return np.flatnonzero(np.append(len(self) > 0, self.codes[1:] != self.codes[:-1]))

    @functools.cached_property
    def form_shares(self) -> Array:
        """The share of the rows that has each form."""
        return np.bincount(self.forms, self.weights, len(FORM_NAMES)) / max(self.rows, 1)

    @functools.cached_property
    def is_latest(self) -> Array:
        """Which cells are from the last periods, as many as hold half of a period's samples."""
        from_the_end = np.bincount(self.periods, minlength=self.period_count)[::-1].cumsum()
        periods = int(from_the_end.searchsorted(PERIOD_SAMPLES // 2)) + 1
        return self.periods >= self.period_count - periods

    @functools.cached_property
    def constants(self) -> Array:
        """For each period, the code that all of its cells have, or else that of a missing cell."""
        lowest, highest = np.full(self.period_count, UNKNOWN_CODE), np.full(self.period_count, MISSING_CODE)
        np.minimum.at(lowest, self.periods, self.codes)
        np.maximum.at(highest, self.periods, self.codes)
        return np.where(lowest == highest, lowest, MISSING_CODE)

    def share(self, chosen: Array) -> float:
        """The share of the rows for which `chosen` is true."""
        return min(float(self.weights[chosen].sum()) / self.rows, 1.0) if len(self) else 0.0

    def counts(self, chosen: Array | None = None) -> Array:
        """How many cells each period has, of all or of those for which `chosen` is true."""
        return np.bincount(self.periods if chosen is None else self.periods[chosen], minlength=self.period_count)

    def distinct(self) -> Array:
        """How many different values each period has."""
        # Equal codes are in the order of their periods.
        return self.counts((np.diff(self.codes, prepend=-1) != 0) | (np.diff(self.periods, prepend=-1) != 0))

    def holds(self, codes: Array) -> Array:
        """Whether the sample has each of these codes."""
        if not len(self):
            return np.zeros(len(codes), bool)
        found: Array = self.codes.take(self.codes.searchsorted(codes), mode="clip") == codes
        return found

    def quantiles(self, shares: Array) -> Array:
        """The places of the cells below which these shares of the rows lie."""
        return np.minimum(self.weights.cumsum().searchsorted(shares * self.rows), len(self) - 1)

    def novelty(self) -> float:
        """The share of cells whose value no other period has, which estimates how many new cells will be unseen."""
        if not len(self):
            return 0.0
        is_lone = np.minimum.reduceat(self.periods, self.starts) == np.maximum.reduceat(self.periods, self.starts)
        return float(np.diff(self.starts, append=len(self))[is_lone].sum() / len(self))

    def is_sorted(self) -> bool:
        """Whether the rows were in the order of this column, or at least grouped by it."""
        filled = self.values
        if len(filled.starts) < 2:
            return False
        first, last = (each.reduceat(filled.periods, filled.starts) for each in (np.minimum, np.maximum))
        counts = np.diff(filled.starts, append=len(filled))
        is_grouped = last - first <= counts // (PERIOD_SAMPLES // 2) + 1
        if counts[is_grouped].sum() < 0.98 * len(filled):
            return False
        if counts[counts > 2].sum() > len(filled) / 4:
            return True
        # Values that don't recur are grouped in any order.
        steps = np.diff(first[filled.forms[filled.starts] == NUMBER])
        return bool(filled.form_shares[NUMBER] > 0.9) and bool((steps >= 0).all() or (steps <= 0).all())

    def unseen(self, later: "Sample") -> float:
        """The share of another sample's filled cells that are new categories, or numbers beyond this one's range."""
        filled = later.values
        numbers = self.codes[self.forms == NUMBER]
        is_known = self.holds(filled.codes)
        if len(numbers):
            is_known |= (numbers[0] <= filled.codes) & (filled.codes <= numbers[-1])
        return filled.share(~is_known)

    def drift(self, later: "Sample") -> float:
        """The total variation distance to another sample, over forms, ranges of numbers and frequent values."""
        numbers = self.of_form(NUMBER)
        value_shares = np.add.reduceat(self.weights, self.starts) / self.rows
        frequent = self.codes[self.starts[value_shares >= _FREQUENT]].astype(np.int64)
        edges = [np.arange(len(FORM_NAMES)) << FORM_SHIFT]
        if len(numbers):
            cuts = numbers.codes[numbers.quantiles(np.linspace(0, 1, _DRIFT_RANGES + 1))]
            edges += [cuts[:1], cuts + 1]
        bounds = np.sort(np.concatenate(edges))

        def shares(sample: Sample) -> Array:
            codes = sample.codes[sample.starts]
            place = frequent.searchsorted(codes)
            is_frequent = np.append(frequent, -1)[place] == codes
            buckets = np.where(is_frequent, len(bounds) + place, bounds.searchsorted(codes, "right") - 1)
            rows = np.add.reduceat(sample.weights, sample.starts)
            return np.bincount(buckets, rows, len(bounds) + len(frequent)) / sample.rows

        return min(float(abs(shares(self) - shares(later)).sum()) / 2, 1.0)

    def facts(self) -> dict[str, Any]:
        """The share of each form that occurs, with the quartiles of numbers and the count of distinct categories."""
        shares = zip(FORM_NAMES, self.form_shares.round(3).tolist(), strict=True)
        facts: dict[str, Any] = {name: share for name, share in shares if share or name == FORM_NAMES[MISSING]}
        numbers, categories = self.of_form(NUMBER), self.of_form(CATEGORY)
        if len(numbers):
            quartiles = numbers.numbers[numbers.quantiles(np.array([0.25, 0.5, 0.75]))]
            facts["quartiles"] = [float(f"{number:.5g}") for number in quartiles]
        if len(categories):
            facts["sampled_categories"] = len(categories.starts)
        return facts


def column_samples(timeline: Timeline) -> dict[int, Sample]:
    """The sample of each column that has one, by its key."""
    if not timeline.periods:
        return {}
    sizes = np.array([period.codes.shape[1] for period in timeline.periods])
    weights = np.array([period.rows for period in timeline.periods]) / np.maximum(sizes, 1)
    # A cell's period rides in its low byte, so that one plain sort orders both.
    cells = np.concatenate([period.codes for period in timeline.periods], axis=1).astype(np.int64) << 8
    cells |= np.repeat(np.arange(len(sizes)), sizes)
    cells.sort()
    samples = {}
    for key, column in zip(timeline.keys, cells, strict=True):
        known = column[: column.searchsorted(UNKNOWN_CODE << 8)]
        if len(known):
            periods = known & 0xFF
            samples[key] = Sample(known >> 8, periods, weights[periods], len(sizes))
    return samples
