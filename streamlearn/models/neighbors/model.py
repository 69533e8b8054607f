"""k nearest neighbors: the rows themselves, and the columns' moments that standardize them."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.features.layout import Layout
from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.labels.target import Output, Target
from streamlearn.models.arrays import nest, unnest
from streamlearn.models.base import Model
from streamlearn.models.dense import DenseColumns
from streamlearn.models.neighbors.exact import search
from streamlearn.models.neighbors.graph import LEAST_ROWS, Graph
from streamlearn.models.neighbors.row_file import RowFile, chunks
from streamlearn.models.neighbors.space import Space
from streamlearn.models.scratch import Scratch
from streamlearn.moments import Moments
from streamlearn.native.primitives import Array
from streamlearn.settings.models import NeighborSettings

MAX_COLUMNS = 10_000
# Each search reads every row, so it serves as many queries as fit in this many cells.
_SEARCH_CELLS = 2**22


class Neighbors(Model):
    """Predicts by the votes of the k nearest rows.

    Rows are kept as given and standardized during the search, so more of them can be learned or merged exactly.
    """

    # A row may lack numbers.
    nonfinite_arrays = ("points",)
    settings: NeighborSettings
    classes: SeenClasses | None

    def __init__(self, settings: NeighborSettings, layout: Layout) -> None:
        by_positive = layout.schema.positive is not None
        if settings.regression and by_positive:
            raise SettingsError("--positive is for classes, and --regression for numbers")
        self.settings = settings
        self.classes = None
        if not settings.regression:
            self.classes = SeenClasses(by_positive=by_positive, way_out="for numbers, use --regression")
        way_out = "--drop some columns, or for many sparse features, use 'streamlearn train' or 'streamlearn nb'"
        self._columns = DenseColumns(layout.number_columns, MAX_COLUMNS, way_out)
        self._moments = Moments.blank(1, len(self._columns))
        self._points = RowFile(np.empty((0, len(self._columns))))
        # Each row's class or number, and its weight.
        self._votes = RowFile(np.empty((0, 2)))
        self._rows = 0
        self.graph: Graph | None = None

    @property
    def target(self) -> Target:
        return self.classes.target if self.classes else Target.NUMBER

    @property
    def output(self) -> Output:
        return self.classes.output if self.classes else Output.NUMBER

    @property
    def rows(self) -> int:
        return self._rows

    def learn(self, batch: Batch, scratch: Scratch) -> None:
        targets = self.classes.grow(batch) if self.classes else batch.labels
        kept = batch.learnable()
        self._columns.grow(batch)
        self._columns.grade(batch, kept)
        self._moments = self._moments.grown(1, len(self._columns))
        for rows, matrix in self._columns.matrices(batch):
            self._moments.add(matrix, kept[rows].astype(np.intp) - 1, batch.importances[rows])
            self._points.append(matrix[kept[rows]])
        self._votes.append(np.column_stack([targets, batch.importances])[kept])
        self._rows += int(np.count_nonzero(kept))
        if batch.rows:
            self.graph = None

    def build_graph(self) -> None:
        """Index the rows for --approximate, once learning is over. Until then, and on few rows, search is exact."""
        space = self._space()
        if self.settings.approximate and self._rows >= LEAST_ROWS and space.scales.any():
            self.graph = Graph.build(space, self._matrix(), self.settings.neighbors)

    def nearest(self, batch: Batch, k: int) -> Iterator[tuple[slice, Array]]:
        """Runs of the batch's rows, with the numbers of their k nearest learned rows, or of all if fewer."""
        space = self._space()
        points = self._matrix()
        k = min(k, self._rows)
        for rows, queries in self._columns.matrices(batch, _SEARCH_CELLS // (len(self._columns) + 4 * k)):
            if self.graph:
                yield rows, self.graph.nearest(space, points, queries, k)
            else:
                yield rows, search(space, points, queries, k).rows

    def predict(self, batch: Batch, scratch: Scratch) -> Array:
        """The neighbors' mean, or each class's share of them, by their weights."""
        count = len(self.classes.names) if self.classes else 1
        shares = np.zeros((batch.rows, count))
        for rows, targets, weights in self._neighbor_votes(batch, self.settings.neighbors):
            if self.classes:
                cells = np.arange(len(targets))[:, None] * count + targets.astype(np.intp)
                sums = np.bincount(cells.ravel(), weights.ravel(), len(targets) * count).reshape(-1, count)
                shares[rows] = sums / sums.sum(axis=1, keepdims=True)
            else:
                shares[rows, 0] = (targets * weights).sum(axis=1) / weights.sum(axis=1)
        if self.classes:
            return self.classes.predictions(shares, batch)
        return np.where(np.isnan(batch.initials), np.nan, shares[:, 0])

    def errors(self, batches: Iterable[Batch], most: int) -> Array | None:
        """The error rate or the RMSE for each k from 1 to `most`, from one search. None if no row has a label."""
        sums = np.zeros(min(most, self._rows))
        weight = 0.0
        for batch in itertools.chain.from_iterable(map(self.parts, batches)):
            kept = batch.learnable()
            truths = np.where(kept, self.classes.answers(batch) if self.classes else batch.labels, 0)
            importances = batch.importances.astype(np.float64) * kept
            for rows, targets, weights in self._neighbor_votes(batch, most):
                if self.classes:
                    misses = _running_winners(targets, weights, self.classes) != truths[rows, None]
                else:
                    running_means = (targets * weights).cumsum(axis=1) / weights.cumsum(axis=1)
                    misses = (running_means - truths[rows, None]) ** 2
                sums += (misses * importances[rows, None]).sum(axis=0)
            weight += importances.sum()
        if not weight:
            return None
        return sums / weight if self.classes else np.sqrt(sums / weight)

    def set_neighbors(self, k: int) -> None:
        """Change how many rows vote, which needs no learning again."""
        self.settings = self.settings.replace(neighbors=k)

    def arrays(self) -> dict[str, Array]:
        arrays = {"points": self._matrix(), "votes": self._votes.matrix(2), **self._columns.arrays()}
        if self.classes:
            arrays["classes"] = self.classes.to_array()
        if self.graph:
            arrays |= nest("graph", self.graph.arrays())
        return arrays | nest("moments", self._moments.arrays())

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._columns.restore(arrays)
        if self.classes:
            self.classes.restore(arrays["classes"])
        points, votes = arrays["points"], arrays["votes"]
        shapes = (len(points), len(self._columns)), (len(points), 2)
        if (points.shape, votes.shape) != shapes or points.dtype != np.float64 or votes.dtype != np.float64:
            raise ValueError("its rows don't fit its columns")
        for chunk in chunks(votes, 2):
            targets, weights = chunk.T
            has_stray = self.classes and not np.isin(targets, range(len(self.classes.names))).all()
            if has_stray or (weights <= 0).any():
                raise ValueError("its votes don't fit its classes")
        self._points = RowFile(points)
        self._votes = RowFile(votes)
        self._rows = len(points)
        self._moments = Moments.restored(unnest("moments", arrays), 1, len(self._columns))
        graph = unnest("graph", arrays)
        self.graph = Graph.restored(graph) if graph else None

    def merge(self, others: Sequence[Self]) -> None:
        for other in others:
            places = self._columns.absorb(other._columns)
            width = len(self._columns)
            moments = other._moments.placed(np.arange(1), places, 1, width)
            self._moments = self._moments.grown(1, width).merged(moments)
            for chunk in chunks(other._matrix(), width):
                placed = np.zeros((len(chunk), width))
                placed[:, places] = chunk
                self._points.append(placed)
            classes = self.classes.absorb(other.classes) if self.classes and other.classes else None
            for chunk in chunks(other._votes.matrix(2), 2):
                targets = chunk[:, 0] if classes is None else classes[chunk[:, 0].astype(np.intp)]
                self._votes.append(np.column_stack([targets, chunk[:, 1]]))
            self._rows += other.rows
        self.build_graph()

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"columns": len(self._columns)}
        if self.graph:
            facts["recall"] = self.graph.recall
        return facts

    def parameters(self) -> dict[str, Array]:
        """A row of the columns' means, one of their scales, and then the rows learned."""
        space = self._space()
        points = self._matrix()
        targets, weights = self._votes.matrix(2).T
        labels = np.array(self.classes.names, object)[targets.astype(np.intp)] if self.classes else targets
        columns = {
            "name": np.array(["(mean)", "(scale)", *[None] * self._rows], object),
            "label": np.append(np.full(2, None if self.classes else np.nan), labels),
            "weight": np.append([np.nan] * 2, weights),
        }
        table = np.vstack([space.means, space.scales, points])
        return columns | {f"x_{name}": values for name, values in zip(self._columns.names, table.T, strict=True)}

    def _matrix(self) -> Array:
        return self._points.matrix(len(self._columns))

    def _space(self) -> Space:
        return Space.fit(self._moments, self._columns.grades, self.settings)

    def _neighbor_votes(self, batch: Batch, k: int) -> Iterator[tuple[slice, Array, Array]]:
        """Runs of rows, with their neighbors' targets and weights."""
        if not self._rows:
            return
        votes = self._votes.matrix(2)
        for rows, found in self.nearest(batch, k):
            yield rows, votes[found, 0], votes[found, 1]


def _running_winners(targets: Array, weights: Array, classes: SeenClasses) -> Array:
    """The class that wins among the first 1, 2, ... neighbors. As in `evaluate`, a probability of 0.5 is positive."""
    order = np.argsort(np.arange(len(classes.names)) != classes.positive, kind="stable")
    places = order.argsort()[targets.astype(np.intp)]
    tallies = np.zeros((len(targets), len(classes.names)))
    winners = np.empty_like(targets)
    for k in range(targets.shape[1]):
        tallies[np.arange(len(targets)), places[:, k]] += weights[:, k]
        winners[:, k] = order[tallies.argmax(axis=1)]
    return winners
