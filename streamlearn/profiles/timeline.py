"""A sample of each column, in periods that follow the order of the rows.

Which rows are sampled depends only on how many came before, so it doesn't matter where a batch ends. Periods grow with
the rows, so the work grows only with their logarithm.
"""

import functools
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.layout import Layout
from streamlearn.native.primitives import Array
from streamlearn.profiles.cells import CellReader, aligned, united

PERIOD_SAMPLES = 128


def _draws_of(numbers: Array) -> Array:
    """A number below 2^16 for each of these, which looks random and is the same everywhere."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(mixed >> np.uint64(48), np.int64)


_SLOTS = np.arange(PERIOD_SAMPLES + 1)
_ROW_DRAWS, _ITEM_DRAWS = _draws_of(np.arange(2 * PERIOD_SAMPLES)).reshape(2, -1)


@functools.lru_cache(8)
def _sampled_rows(length: int) -> Array:
    """One row from each equal part of a period, at an uneven place, in case the rows have a rhythm."""
    edges = _SLOTS * length // PERIOD_SAMPLES
    rows: Array = edges[:-1] + (np.diff(edges) * _ROW_DRAWS >> 16)
    return rows


class Period(NamedTuple):
    """Consecutive rows, and their sampled cells as columns x samples."""

    rows: int
    codes: Array
    place: str = ""  # of its first row

    def joined(self, later: "Period", draw: int) -> "Period":
        """One period for both. It keeps evenly spaced cells of each, in proportion to their rows."""
        rows = self.rows + later.rows
        if not self.codes.shape[1] or not later.codes.shape[1]:
            # A share's last period may have ended before its first sample.
            return Period(rows, np.concatenate([self.codes, later.codes], axis=1), self.place)
        size = min(PERIOD_SAMPLES, *(part.codes.shape[1] * rows // part.rows for part in (self, later)))
        own = (size * self.rows + rows // 2) // rows
        parts = [_thinned(self.codes, own, draw), _thinned(later.codes, size - own, draw)]
        return Period(rows, np.concatenate(parts, axis=1), self.place)


def _thinned(codes: Array, count: int, draw: int) -> Array:
    # Evenly spaced in sorted order, they keep the quantiles and the shares better than a random choice would.
    places = ((_SLOTS[:count] << 16) + draw) * codes.shape[1] // max(count << 16, 1)
    kept: Array = np.sort(codes).take(places, axis=1)
    return kept


class Timeline:
    """Up to `most_periods` periods. A subclass says how they grow, and which two are joined to make room."""

    most_periods: ClassVar[int]
    # A period has PERIOD_SAMPLES rows and one for every `growth` rows before it, but no more than `longest`.
    growth: ClassVar[int]
    longest: ClassVar[int]
    keeps_places: ClassVar[bool] = False

    def __init__(self) -> None:
        self.rows = 0
        self.keys: list[int] = []
        # The names of namespaces, by their keys.
        self.names: dict[int, str] = {}
        self.periods: list[Period] = []
        # The rows that the last period still lacks.
        self.room = 0
        self._reader: CellReader | None = None

    def sample(self, batch: Batch, wanted: Array, layout: Layout) -> None:
        """Take those rows of a batch for which `wanted` is true."""
        rows = None if wanted.all() else np.flatnonzero(wanted)
        done = 0
        count = batch.rows if rows is None else len(rows)
        while done < count:
            if not self.room:
                self._begin_period(batch, done if rows is None else int(rows[done]))
            period = self.periods[-1]
            taken = min(self.room, count - done)
            sampled = _sampled_rows(period.rows + self.room)
            codes = period.codes
            first = codes.shape[1]
            last = int(sampled.searchsorted(period.rows + taken))
            if first < last:
                chosen = sampled[first:last] + (done - period.rows)
                new = self._read(batch, chosen if rows is None else rows[chosen], _ITEM_DRAWS[first:last], layout)
                codes = np.concatenate([self.periods[-1].codes, new], axis=1)
            self.periods[-1] = Period(period.rows + taken, codes, period.place)
            self.rows += taken
            self.room -= taken
            done += taken

    def extend(self, later: "Timeline") -> None:
        """Take in the periods of rows that follow."""
        if not later.rows:
            return
        self._set_keys(united(self.keys, later.keys))
        self._reader = None
        self.names |= later.names
        self.periods += [each._replace(codes=aligned(each.codes, later.keys, self.keys)) for each in later.periods]
        self.rows += later.rows
        self.room = later.room
        self._shorten(self.most_periods)

    def is_whole(self) -> bool:
        """Whether the last period has the samples that its rows and its room call for."""
        last = self.periods[-1]
        return not self.room or last.codes.shape[1] == int(_sampled_rows(last.rows + self.room).searchsorted(last.rows))

    def _join_costs(self, lengths: Sequence[int]) -> list[float]:
        """For each period but the last, what would be lost by joining it with the next."""
        raise NotImplementedError

    def _begin_period(self, batch: Batch, row: int) -> None:
        self._shorten(self.most_periods - 1)
        self.room = min(PERIOD_SAMPLES + self.rows // self.growth, self.longest)
        place = batch.place(row) if self.keeps_places else ""
        self.periods.append(Period(0, np.empty((len(self.keys), 0), np.uint32), place))

    def _shorten(self, count: int) -> None:
        while len(self.periods) > count:
            # The last period may be unfinished, so it stays apart.
            costs = self._join_costs([period.rows for period in self.periods])[:-1]
            at = costs.index(min(costs))
            draw = (self.rows + at) * 0x9E3779B1 >> 16 & 0xFFFF
            self.periods[at : at + 2] = [self.periods[at].joined(self.periods[at + 1], draw)]

    def _read(self, batch: Batch, rows: Array, draws: Array, layout: Layout) -> Array:
        if self._reader is None or self._reader.layout is not layout:
            self._reader = CellReader(layout, self.keys, self.names)
        codes = self._reader.read(batch, rows, draws)
        self._set_keys(self._reader.keys)
        return codes

    def _set_keys(self, keys: Sequence[int]) -> None:
        """Keys are only ever added."""
        if len(keys) > len(self.keys):
            self.periods = [each._replace(codes=aligned(each.codes, self.keys, keys)) for each in self.periods]
            self.keys = list(keys)
