"""All that `evaluate` accumulates: a tally for each model and slice, the confusion matrix and the comparison."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from streamlearn.errors import DataError
from streamlearn.labels.decisions import class_order
from streamlearn.metrics.classification import BinaryTally, MulticlassTally
from streamlearn.metrics.figures import Figures, amount
from streamlearn.metrics.grouped import GroupedRanking
from streamlearn.metrics.paired import PairedComparison
from streamlearn.metrics.regression import RegressionTally
from streamlearn.metrics.scored import Chunks, Problem, Scored, Task
from streamlearn.metrics.tally import Tally
from streamlearn.native.primitives import Array
from streamlearn.settings.lists import MAX_CLASSES

MAX_SLICES = 10_000
# How many scores are told apart: for all rows, and for all slices together.
SCORE_ENTRIES, _SLICE_ENTRIES = 2**19, 2**21
_WIDTH = len(Scored._fields)
_TALLIES: dict[Problem, type[Tally]] = {
    Problem.BINARY: BinaryTally,
    Problem.MULTICLASS: MulticlassTally,
    Problem.REGRESSION: RegressionTally,
}


class Evaluation:
    """The metrics of a model and any baseline. Those of different rows can be pickled and merged.

    Rows give their classes and slices as places in `classes` and `slice_names`, which the caller may extend.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        classes: list[str],
        slice_names: list[str] | None = None,
        *,
        is_grouped: bool = False,
    ) -> None:
        """`tasks` has the model's, and then the baseline's if there is one. A grouped one can't be merged."""
        self.tasks = list(tasks)
        self.classes = classes
        self.slice_names = slice_names
        self.skipped = self.ignored = 0
        # Under --positive, that label if it is known to exist, and some of the others.
        self.labels_seen: set[str] = set()
        self.tallies = _new_tallies(tasks)
        self._comparison = PairedComparison(tasks[0]) if len(tasks) > 1 else None
        self._groups = GroupedRanking(len(tasks)) if is_grouped else None
        self._slices: dict[str, list[Tally]] = {}
        self._confusion = np.zeros((0, 0))
        self._chunks, self._slice_chunks = Chunks(), Chunks()
        self._adding: Future[None] | None = None

    @property
    def problem(self) -> Problem:
        """What the models predict."""
        return self.tasks[0].problem

    def __getstate__(self) -> dict[str, Any]:
        self.flush()
        return vars(self)

    def add(
        self, scored: Sequence[Scored], members: tuple[Array, Array] | None = None, groups: Array | None = None
    ) -> None:
        """Count the same rows for each task.

        `members` pairs rows with slices, of which a row may have several. `groups` has the key of each row's group.
        """
        if self._groups and groups is not None:
            self._groups.add(groups, scored)
        columns = list(itertools.chain(*scored))
        for chunk in self._chunks.add(columns):
            self._start(self._add_chunk, chunk)
        if members is not None:
            rows, slices = members
            slice_columns = [*(column[rows] for column in columns), slices]
            for chunk in self._slice_chunks.add(slice_columns):
                self._start(self._add_to_slices, chunk)

    def flush(self) -> None:
        """Bring `tallies` up to date."""
        self._wait()
        for chunk in self._chunks.drain():
            self._add_chunk(chunk)
        for chunk in self._slice_chunks.drain():
            self._add_to_slices(chunk)

    def merge(self, other: Self) -> None:
        """Take in the evaluation of other rows, whose classes may be in another order."""
        if other.tasks != self.tasks:
            raise DataError("the parts of the input were not judged alike; name the kind of predictions with --loss")
        self.flush()
        other.flush()
        known = set(self.classes)
        self.classes += [name for name in other.classes if name not in known]
        numbers = {name: number for number, name in enumerate(self.classes)}
        places = np.array([numbers[name] for name in other.classes], np.int64)
        self.skipped += other.skipped
        self.ignored += other.ignored
        self.labels_seen |= other.labels_seen
        if self._grown_confusion().size:
            self._confusion[np.ix_(places, places)] += other._grown_confusion()
        if self._comparison and other._comparison:
            self._comparison.merge(other._comparison)
        self._open_slices(list(other._slices))
        groups = [(self.tallies, other.tallies)]
        groups += [(self._slices[name], tallies) for name, tallies in other._slices.items()]
        for ours, theirs in groups:
            for tally, part in zip(ours, theirs, strict=True):
                tally.merge(part, places)

    def summary(self) -> dict[str, Any]:
        """The figures of `--json`."""
        self.flush()
        found = self._figures(self.tallies, self._groups.figures() if self._groups else ())
        found = {"rows": found["rows"], "skipped": self.skipped, "ignored": self.ignored} | found
        if self.problem is not Problem.REGRESSION:
            order = list(range(len(self.classes)))
            if self.problem is Problem.MULTICLASS:
                order.sort(key=lambda number: class_order(self.classes[number]))
            found["classes"] = [self.classes[number] for number in order]
            if len(order) <= MAX_CLASSES:
                confusion = self._grown_confusion()[np.ix_(order, order)]
                found["confusion"] = [list(map(amount, row)) for row in confusion.tolist()]
        if isinstance(self.tallies[0], MulticlassTally):
            each = self.tallies[0].per_class(self.classes)
            found["per_class"] = {name: each[name] for name in found["classes"]}
        if self._comparison:
            pair = self.tallies[0], self.tallies[1]
            found["comparison"] = self._comparison.figures(pair, found, found["baseline"]).to_json()
        if self.slice_names is not None:
            names = sorted(self._slices, key=lambda name: (-self._slices[name][0].rows, class_order(name)))
            found["slices"] = {name: self._figures(self._slices[name]) for name in names}
        return found

    def _figures(self, tallies: Sequence[Tally], grouped: Sequence[Figures] = ()) -> dict[str, Any]:
        each = [tally.figures().to_json() for tally in tallies]
        if grouped:
            each = [_joined(figures, more.to_json()) for figures, more in zip(each, grouped, strict=True)]
        found = each[0]
        if len(each) > 1:
            found["baseline"] = each[1]
        return found

    def _start(self, add: Callable[[Array], None], chunk: Array) -> None:
        """Add a chunk in another thread, after the one before it, so that the caller can go on predicting."""
        self._wait()
        pool = ThreadPoolExecutor(1, "streamlearn-tally")
        self._adding = pool.submit(add, chunk)
        pool.shutdown(wait=False)

    def _wait(self) -> None:
        adding = self._adding
        self._adding = None
        if adding:
            adding.result()

    def _add_chunk(self, chunk: Array) -> None:
        scored = _split(chunk)
        for tally, rows in zip(self.tallies, scored, strict=True):
            tally.add(rows)
        if self._comparison:
            self._comparison.add(*scored)
        confusion = self._grown_confusion()
        size = len(confusion)
        if size:
            # The first column takes the rows that were not answered.
            cells = (scored[0].labels * (size + 1) + scored[0].choices + 1).astype(np.int64)
            confusion += np.bincount(cells, scored[0].weights, size * (size + 1)).reshape(size, -1)[:, 1:]

    def _add_to_slices(self, chunk: Array) -> None:
        assert self.slice_names is not None
        numbers = chunk[-1].astype(np.int16)
        counts = np.bincount(numbers)
        names = [self.slice_names[number] for number in np.flatnonzero(counts).tolist()]
        self._open_slices(names)
        grouped = chunk[:-1].take(numbers.argsort(kind="stable"), axis=1)
        parts = np.split(grouped, counts[counts > 0].cumsum()[:-1], axis=1)
        for name, part in zip(names, parts, strict=True):
            for tally, rows in zip(self._slices[name], _split(part), strict=True):
                tally.add(rows)

    def _open_slices(self, names: Sequence[str]) -> None:
        """Give new slices their tallies. All share a fixed number of entries, so more slices leave fewer for each."""
        new = [name for name in names if name not in self._slices]
        if not new:
            return
        tasks = [dataclasses.replace(task, charts=False) for task in self.tasks]
        self._slices |= {name: _new_tallies(tasks) for name in new}
        capacity = _SLICE_ENTRIES >> (len(self._slices) - 1).bit_length()
        for tally in itertools.chain(*self._slices.values()):
            tally.table.limit(capacity)

    def _grown_confusion(self) -> Array:
        """It is empty once the classes are too many for one."""
        size = len(self.classes)
        if size > MAX_CLASSES:
            self._confusion = np.zeros((0, 0))
        else:
            self._confusion = np.pad(self._confusion, (0, size - len(self._confusion)))
        return self._confusion


def _joined(figures: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """Both sets of figures, with the reasons of both."""
    return figures | more | {"undefined": figures["undefined"] | more["undefined"]}


def _new_tallies(tasks: Sequence[Task]) -> list[Tally]:
    return [_TALLIES[task.problem](task, SCORE_ENTRIES) for task in tasks]


def _split(chunk: Array) -> list[Scored]:
    return [Scored(*chunk[start : start + _WIDTH]) for start in range(0, len(chunk), _WIDTH)]
