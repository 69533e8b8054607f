"""Principal component analysis, which sums the covariance for as long as the columns are few enough."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import ModelError
from streamlearn.features.layout import Layout
from streamlearn.labels.target import Output, Target
from streamlearn.models.arrays import require_counts
from streamlearn.models.base import Model
from streamlearn.models.covariance import Covariances
from streamlearn.models.dense import CHUNK_ROWS, DenseColumns, TooWideError, centered
from streamlearn.models.grades import grades_of, standardized
from streamlearn.models.pca.components import Components, Scaling, exact, randomized
from streamlearn.models.pca.wide import BucketFinder, Buckets, ImplicitCovariance, Projector
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.settings.models import PcaSettings

MAX_EXACT_COLUMNS = 2000
# Features are mostly sparse, so passes over them overtake a dense matrix sooner.
MAX_EXACT_FEATURES = 1000
_WAY_OUT = "wider rows take several passes, which 'streamlearn pca' makes only in one process and without --checkpoint"


class Pca(Model):
    """Projects rows on their principal components.

    To learn wide rows, set `spill` to a function that keeps them, and then hand them back to `solve_wide`.
    """

    # A column that has had no number has no origin.
    nonfinite_arrays = ("origins",)
    settings: PcaSettings
    spill: Callable[[Batch], None] | None = None

    def __init__(self, settings: PcaSettings, layout: Layout) -> None:
        self.settings = settings
        self._number_columns = layout.number_columns
        self._moments: Covariances | None = None
        if len(self._number_columns) <= MAX_EXACT_COLUMNS:
            limit = min(len(self._number_columns) + MAX_EXACT_FEATURES, MAX_EXACT_COLUMNS)
            self._moments = Covariances(DenseColumns(self._number_columns, limit, _WAY_OUT), per_group=False)
        self._finder: BucketFinder | None = None
        self._buckets: Buckets | None = None
        self._wide_rows = 0
        self._solved: tuple[Scaling, Components] | None = None
        self._projector: tuple[int, Projector] | None = None

    @property
    def target(self) -> Target:
        return Target.ANY

    @property
    def output(self) -> Output:
        return Output.COORDINATES

    @property
    def coordinate_names(self) -> Sequence[str]:  # type: ignore[override]
        return [f"pc{number + 1}" for number in range(self.solved()[1].size)]

    @property
    def rows(self) -> int:
        return self._wide_rows + (self._moments.rows if self._moments else 0)

    @property
    def is_wide(self) -> bool:
        """Whether the rows have had too many columns for a covariance matrix."""
        return self._finder is not None or self._buckets is not None

    def column_names(self) -> list[str]:
        """The name of each column, in the order of the loadings."""
        return self._buckets.all_names() if self._buckets else self._sums("shown before its passes").columns.names

    def solved(self) -> tuple[Scaling, Components]:
        """The scaling and the components of the rows so far, which are computed at the first call."""
        if self._solved is None:
            moments = self._sums("used before its passes")
            summary = moments.summary()
            divided = standardized(self.settings, moments.columns.grades, summary.mean, summary.variances())
            scaling = Scaling.of(summary.mean, summary.variances(), summary.missing, divided)
            self._solved = scaling, exact(summary, scaling, self.settings.components)
        return self._solved

    def learn(self, batch: Batch, scratch: Scratch) -> None:
        if self._buckets:
            raise _no_covariance("continued")
        self._solved = None
        learned = batch.importances > 0
        if self._finder is None:
            try:
                self._add_to_sums(batch, learned)
                return
            except TooWideError:
                if self.spill is None:
                    raise
            self._finder = self._new_finder()
        first = int(batch.offsets[0])
        hashes = batch.hashes[first : batch.offsets[-1]]
        self._finder.add(hashes, grades_of(batch, learned), lambda at: batch.origin.feature_name(first + at))
        self._wide_rows += int(learned.sum())
        assert self.spill
        self.spill(batch)

    def solve_wide(self, passes: Callable[[], Iterable[Batch]], seed: int) -> bool:
        """Find the components, and return whether they settled. Each call of `passes` repeats the spilled rows."""
        assert self._finder
        buckets, grades = self._finder.buckets(self._number_columns)
        covariance = ImplicitCovariance(buckets, self._moments, passes, grades, self.settings)
        found, settled = randomized(
            covariance.times, covariance.width, covariance.total, self.settings.components, seed
        )
        found.loadings[covariance.scaling.variance == 0] = 0
        self._wide_rows = self.rows
        self._moments = None
        self._finder = None
        self._buckets = buckets
        self._solved = covariance.scaling, found
        return settled

    def predict(self, batch: Batch, scratch: Scratch) -> Array:
        return self.project(batch, self.solved()[1].size)

    def project(self, batch: Batch, count: int) -> Array:
        """The rows' first `count` coordinates. There are two to be had wherever there are two columns."""
        scaling, components = self.solved()
        if self._buckets:
            if self._projector is None or self._projector[0] != count:
                self._projector = count, Projector(self._buckets, scaling.mean, self._weights(count))
            coordinates = self._projector[1](batch)
        else:
            coordinates = np.empty((batch.rows, min(count, len(components.variances))))
            weights = self._weights(count)
            for rows, matrix in self._sums("used").columns.matrices(batch, CHUNK_ROWS):
                coordinates[rows] = centered(matrix, scaling.mean) @ weights
        coordinates[np.isnan(batch.initials)] = np.nan
        return coordinates

    def arrays(self) -> dict[str, Array]:
        if not self._buckets:
            return self._sums("saved before its passes").arrays()
        scaling, components = self.solved()
        totals = np.array([self.rows, components.total, components.size], np.float64)
        found = {"loadings": components.loadings, "variances": components.variances, "totals": totals}
        return self._buckets.arrays() | scaling._asdict() | found

    def restore(self, arrays: Mapping[str, Array]) -> None:
        if "loadings" not in arrays:
            if self._moments is None:
                raise ValueError("it has too many columns for its sums")
            self._moments.restore(arrays, min(len(arrays["rows"]), 1))
            return
        self._moments = None
        self._buckets = Buckets.restored(self._number_columns, arrays)
        rows, total, count = arrays["totals"].tolist()
        scaling = Scaling(*(arrays[name] for name in Scaling._fields))
        require_counts(scaling.missing)
        components = Components(arrays["loadings"], arrays["variances"], total, int(count))
        width = len(self._number_columns) + len(self._buckets.indices)
        kept = len(components.variances)
        fits = {array.shape for array in scaling} == {(width,)} and components.loadings.shape == (width, kept)
        if not fits or not 1 <= count <= kept:
            raise ValueError("its components don't fit its columns")
        self._wide_rows = int(rows)
        self._solved = scaling, components

    def merge(self, others: Sequence[Self]) -> None:
        own = self._sums("merged")
        theirs = [other._sums("merged") for other in others]
        self._solved = None
        for moments in theirs:
            own.merge(moments, np.zeros(1, np.intp))

    def facts(self) -> dict[str, Any]:
        scaling, components = self.solved()
        return {
            "method": "randomized" if self.is_wide else "exact",
            "columns": len(scaling.mean),
            "missing": int(scaling.missing.sum()),
            "explained_variance": components.variances[: components.size].tolist(),
            "explained_variance_ratio": components.shares.tolist(),
        }

    def parameters(self) -> dict[str, Array]:
        """Each column's scaling and loadings. Its strength is the variance that it gives to the components."""
        scaling, components = self.solved()
        loadings = components.loadings[:, : components.size]
        columns = {"name": np.array(self.column_names(), object)}
        if self._buckets:
            columns["bucket"] = np.append(np.full(len(self._number_columns), -1), self._buckets.indices)
        columns |= {"mean": scaling.mean, "scale": scaling.scale}
        columns |= dict(zip(self.coordinate_names, loadings.T, strict=True))
        return columns | {"strength": loadings**2 @ components.variances[: components.size]}

    def _weights(self, count: int) -> Array:
        scaling, components = self.solved()
        return np.asarray(components.loadings[:, :count] / scaling.scale[:, None])

    def _add_to_sums(self, batch: Batch, learned: Array) -> None:
        if self._moments is None:
            raise TooWideError(f"the table exceeds the limit of {MAX_EXACT_COLUMNS:,} columns; {_WAY_OUT}")
        self._moments.add(batch, np.where(learned, 0, -1))
        self._moments.columns.grade(batch, learned)

    def _new_finder(self) -> BucketFinder:
        """A finder that starts with the features of the rows already summed."""
        finder = BucketFinder(self.settings.bits)
        if self._moments:
            columns = self._moments.columns
            features = slice(len(self._number_columns), None)
            finder.add(columns.hashes, columns.grades[features], columns.names[features].__getitem__)
        return finder

    def _sums(self, purpose: str) -> Covariances:
        if self._moments is None or self.is_wide:
            raise _no_covariance(purpose)
        return self._moments


def _no_covariance(purpose: str) -> ModelError:
    return ModelError(f"a PCA of wide rows keeps no covariance, so it can't be {purpose}; fit all the rows in one run")
