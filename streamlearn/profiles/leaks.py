"""Finds the columns that alone all but fix the label, by predicting half of a sample of rows from the other half."""

from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.layout import Layout
from streamlearn.native.primitives import Array
from streamlearn.profiles.breaks import LEAST_ROWS
from streamlearn.profiles.cells import CellReader, aligned, united
from streamlearn.profiles.codes import MISSING_CODE, NUMBER, ZERO_CODE, forms_of

_MOST_KEPT = 1024
# A leak shows in any rows, so after the first few stretches of a long run, only one in so many is looked at.
_STRETCH_ROWS, _FIRST_STRETCHES, _STRETCH_STEP = 2**16, 3, 16
_MOST_CLASSES = 64
_LEAST_MINORITY = 20
# The halves are made of alternate blocks of rows, so that a session's or a day's rows mostly stay together.
_BLOCKS = 16
# A namespace is viewed by the feature at each of this many places, from its first to its last.
_NAMESPACE_VIEWS = 8


class _Kept(NamedTuple):
    """Sampled rows: their places in the run, their labels, and their cells as columns x views x rows."""

    places: Array
    labels: Array
    codes: Array

    def every(self, step: int) -> "_Kept":
        return _Kept(*(np.ascontiguousarray(array[..., ::step]) for array in self))

    def plus(self, later: "_Kept") -> "_Kept":
        return _Kept(*(np.concatenate(pair, axis=-1) for pair in zip(self, later, strict=True)))


class _Stratum:
    """Every `step`th of the rows of one kind. The step doubles whenever they would be too many."""

    def __init__(self, views: int) -> None:
        self.rows, self.step = 0, 1
        self.kept = _Kept(np.empty(0, np.int64), np.empty(0), np.empty((0, views, 0), np.uint32))

    def choose(self, rows: Array) -> Array:
        """Count these rows, and return those to keep."""
        before = self.rows
        self.rows += len(rows)
        self.thin()
        return np.ascontiguousarray(rows[-before % self.step :: self.step])

    def thin(self) -> None:
        """Double the step until the rows fit."""
        while self.rows > _MOST_KEPT * self.step:
            self.step *= 2
            self.kept = self.kept.every(2)


class LeakFinder:
    """Samples a run's labelled rows. Those with a label above 0 are sampled apart, since clicks may be rare."""

    def __init__(self, layout: Layout, names: dict[int, str]) -> None:
        """It adds the names of namespaces to `names`."""
        self._names = names
        self.keys: list[int] = []
        self._layout = layout
        self._reader: CellReader | None = None
        views = 1 if layout.schema.is_table else _NAMESPACE_VIEWS
        self._draws = np.linspace(0, 2**16 - 1, views).astype(np.int64)
        self._strata = _Stratum(views), _Stratum(views)
        self._rows = 0

    def add(self, batch: Batch) -> None:
        """Take a reader's batch."""
        done = 0
        while done < batch.rows:
            stretch, within = divmod(self._rows, _STRETCH_ROWS)
            taken = min(_STRETCH_ROWS - within, batch.rows - done)
            if stretch < _FIRST_STRETCHES or stretch % _STRETCH_STEP == 0:
                self._sample(batch.slice(done, done + taken))
            self._rows += taken
            done += taken

    def _sample(self, batch: Batch) -> None:
        is_learnable = batch.learnable()
        is_positive = batch.labels > 0
        for stratum, is_member in zip(self._strata, (is_positive, ~is_positive), strict=True):
            rows = stratum.choose(np.flatnonzero(is_learnable & is_member))
            if len(rows):
                self._reader = self._reader or CellReader(self._layout, self.keys, self._names)
                codes = self._reader.read(batch, rows.repeat(len(self._draws)), np.tile(self._draws, len(rows)))
                codes = codes.reshape(len(codes), len(rows), len(self._draws)).swapaxes(1, 2)
                self._set_keys(self._reader.keys)
                stratum.kept = stratum.kept.plus(_Kept(rows + self._rows, batch.labels[rows], codes))

    def merge(self, later: "LeakFinder") -> None:
        """Take in the sample of rows that follow."""
        self._set_keys(united(self.keys, later.keys))
        self._reader = None
        self._names |= later._names
        for own, other in zip(self._strata, later._strata, strict=True):
            own.rows += other.rows
            own.thin()
            kept = other.kept.every(max(own.step // other.step, 1))
            codes = aligned(kept.codes, later.keys, self.keys)
            own.kept = own.kept.plus(_Kept(kept.places + self._rows, kept.labels, codes))
        self._rows += later._rows

    def leaks(self) -> dict[int, str]:
        """How each leaking column gives the label away, by its key."""
        if sum(stratum.rows for stratum in self._strata) < LEAST_ROWS:
            return {}
        kept = self._strata[0].kept.plus(self._strata[1].kept)
        weights = np.concatenate([np.full(len(each.kept.labels), float(each.step)) for each in self._strata])
        order = kept.places.argsort()
        labels = _Labels(kept.labels[order], weights[order])
        if not labels.are_varied:
            return {}
        found = {}
        for key, views in zip(self.keys, kept.codes, strict=True):
            distinct = {view.tobytes(): view for view in views}
            words = next(filter(None, (labels.leak(view[order].astype(np.int64)) for view in distinct.values())), "")
            if words:
                found[key] = words
        return found

    def _set_keys(self, keys: list[int]) -> None:
        if len(keys) > len(self.keys):
            for stratum in self._strata:
                stratum.kept = stratum.kept._replace(codes=aligned(stratum.kept.codes, self.keys, keys))
            self.keys = list(keys)


class _Labels:
    """The sampled labels in the order of the rows. A few distinct ones are classes, and more are judged by rank."""

    def __init__(self, labels: Array, weights: Array) -> None:
        _, self._classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self._count = len(counts)
        self._weights = weights
        self._ranks = (counts.cumsum() - counts / 2)[self._classes]
        self._is_test = np.arange(len(labels)) * _BLOCKS // len(labels) % 2 == 1
        self._commonest = int(np.bincount(self._classes, weights).argmax())
        self.are_varied = len(labels) - counts.max() >= _LEAST_MINORITY

    def leak(self, codes: Array) -> str:
        """How a column gives the label away, or "" if it doesn't."""
        words = self._presence(codes) if self._count == 2 else ""
        if words or _follows_rows(codes):
            return words
        return self._class_leak(codes) if self._count <= _MOST_CLASSES else self._rank_leak(codes)

    def _presence(self, codes: Array) -> str:
        is_set = (codes != MISSING_CODE) & (codes != ZERO_CODE)
        least, most = sorted(np.bincount(self._classes, is_set) / np.bincount(self._classes))
        if least == 0 and most >= 0.8 and np.bincount(self._classes).min() >= _LEAST_MINORITY:
            return f"it has a value other than 0 in {most:.0%} of one label's rows, and in none of the other's"
        return ""

    def _class_leak(self, codes: Array) -> str:
        # A constant's errors set the scale, so that a rare label isn't predicted well by never predicting it.
        allowed = 0.02 * self._weights[self._classes != self._commonest].sum()
        errors = 0.0
        for is_test in (self._is_test, ~self._is_test):
            values, groups = np.unique(codes[~is_test], return_inverse=True)
            pairs = groups * self._count + self._classes[~is_test]
            votes = np.bincount(pairs, self._weights[~is_test], len(values) * self._count).reshape(-1, self._count)
            guesses = np.append(votes.argmax(axis=1), self._commonest)[_nearest(values, codes[is_test])]
            errors += self._weights[is_test][guesses != self._classes[is_test]].sum()
            if errors > allowed:
                return ""
        return f"alone it predicts {1 - errors / self._weights.sum():.1%} of the labels of other rows"

    def _rank_leak(self, codes: Array) -> str:
        is_test = self._is_test
        ranks = self._ranks
        values, groups = np.unique(codes[~is_test], return_inverse=True)
        means = np.bincount(groups, ranks[~is_test]) / np.bincount(groups)
        guesses = np.append(means, ranks.mean())[_nearest(values, codes[is_test])]
        unexplained = np.mean((guesses - ranks[is_test]) ** 2) / ranks.var()
        if unexplained > 0.002:
            return ""
        return f"alone it explains {1 - unexplained:.1%} of the variance of the labels' ranks in other rows"


def _nearest(values: Array, codes: Array) -> Array:
    """For each code, its place among sorted values, or that of the nearest number, or else -1."""
    above = np.minimum(values.searchsorted(codes), len(values) - 1)
    below = np.maximum(above - 1, 0)
    nearest = np.where(abs(values[above] - codes) <= abs(values[below] - codes), above, below)
    are_numbers = (forms_of(codes) == NUMBER) & (forms_of(values[nearest]) == NUMBER)
    return np.where(are_numbers | (values[nearest] == codes), nearest, -1)


def _follows_rows(codes: Array) -> bool:
    """Whether a column counts the rows or the time. It then fixes any label by which they are sorted."""
    steps = np.diff(codes)
    rises = int((steps > 0).sum())
    falls = int((steps < 0).sum())
    return rises + falls > _MOST_CLASSES and min(rises, falls) <= (rises + falls) / 50
