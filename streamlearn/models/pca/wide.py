"""Rows with too many columns for a covariance matrix. Their features stay sparse, and are centred only implicitly."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.arrays import json_array, stored_ids
from streamlearn.models.covariance import Covariances
from streamlearn.models.dense import centered
from streamlearn.models.grades import MEASURED, standardized
from streamlearn.models.memory import require_memory
from streamlearn.models.pca.components import Scaling, unbiased_divisor
from streamlearn.native.primitives import Array
from streamlearn.settings.models import Standardizing

_FINEST_BITS = 24
_MOST_BUCKETS = 2**18
_MOST_NAMES = 2**16


class _Rows(NamedTuple):
    numbers: Array
    features: Any  # a SciPy matrix of rows x `places`
    places: Array  # the columns that these rows have


class Buckets(NamedTuple):
    """The columns of wide rows: a table's numbers, and then each hash bucket in use."""

    number_columns: Sequence[str]
    mask: int
    indices: Array  # rising
    names: dict[int, str]  # of the first features seen

    def all_names(self) -> list[str]:
        """Each column's name, or `#` and its bucket if no name was kept."""
        return [*self.number_columns, *(self.names.get(index) or f"#{index}" for index in self.indices.tolist())]

    def places(self, hashes: Array) -> Array:
        """Each hash's column, or -1."""
        indices = hashes & np.uint32(self.mask)
        at = self.indices.searchsorted(indices)
        known = at < len(self.indices)
        known[known] = self.indices[at[known]] == indices[known]
        return np.where(known, len(self.number_columns) + at, -1)

    def split(self, batch: Batch) -> _Rows:
        """The rows as dense numbers and sparse features. Features of unused buckets are left out."""
        from scipy.sparse import csr_array

        span = slice(batch.offsets[0], batch.offsets[-1])
        indices, columns = np.unique(batch.hashes[span] & np.uint32(self.mask), return_inverse=True)
        content = batch.values[span].astype(np.float64), columns, batch.offsets - batch.offsets[0]
        features = csr_array(content, (batch.rows, len(indices)))
        places = self.places(indices)
        known = places >= 0
        return _Rows(batch.numbers, features if known.all() else features[:, known], places[known])

    def arrays(self) -> dict[str, Array]:
        """The buckets and their names, for storage."""
        mask = np.array([self.mask], np.uint32)
        return {"mask": mask, "indices": self.indices, "index_names": json_array(list(self.names.items()))}

    @classmethod
    def restored(cls, number_columns: Sequence[str], arrays: Mapping[str, Array]) -> Self:
        """The columns that `arrays` gave."""
        names = {int(index): str(name) for index, name in json.loads(arrays["index_names"].tobytes())}
        return cls(number_columns, int(arrays["mask"].item()), stored_ids(arrays["indices"], rising=True), names)


class Projector:
    """Multiplies rows, less their mean, by some vectors."""

    def __init__(self, buckets: Buckets, mean: Array, vectors: Array) -> None:
        numbers = len(buckets.number_columns)
        self._buckets = buckets
        self._vectors = vectors
        self._mean = mean[:numbers]
        self._of_numbers = vectors[:numbers]
        self._offset = mean[numbers:] @ vectors[numbers:]

    def __call__(self, batch: Batch) -> Array:
        return self.of_rows(self._buckets.split(batch))[1]

    def of_rows(self, rows: _Rows) -> tuple[Array, Array]:
        """The centred numbers, and the products."""
        numbers = centered(rows.numbers, self._mean)
        return numbers, numbers @ self._of_numbers + rows.features @ self._vectors[rows.places] - self._offset


class BucketFinder:
    """Finds the buckets that rows use. Without `bits`, they are as fine as a limit on their number allows."""

    def __init__(self, bits: int | None) -> None:
        require_memory(2 ** (bits or _FINEST_BITS), "give a smaller -b")
        self._is_fixed = bits is not None
        # For each bucket in use, one more than the highest grade of its features.
        self._used = np.zeros(2 ** (bits or _FINEST_BITS), np.uint8)
        self._names: dict[int, str] = {}

    def add(self, hashes: Array, grades: Array, name: Callable[[int], str]) -> None:
        """Note the buckets of these features. `name` takes a position in `hashes`."""
        indices = hashes & np.uint32(len(self._used) - 1)
        room = _MOST_NAMES - len(self._names)
        if room:
            new = np.flatnonzero(self._used[indices] == 0)
            _, firsts = np.unique(indices[new], return_index=True)
            for at in np.sort(new[firsts])[:room].tolist():
                self._names[int(indices[at])] = name(at)
        np.maximum.at(self._used, indices, grades + 1)

    def buckets(self, number_columns: Sequence[str]) -> tuple[Buckets, Array]:
        """The columns, and the grade of each."""
        used = self._used
        while not self._is_fixed and np.count_nonzero(used) > _MOST_BUCKETS:
            used = np.maximum(*used.reshape(2, -1))
        mask = len(used) - 1
        names = {index & mask: name for index, name in reversed(self._names.items())}
        indices = np.flatnonzero(used).astype(np.uint32)
        grades = np.append(np.full(len(number_columns), MEASURED), used[indices] - 1)
        return Buckets(number_columns, mask, indices, names), grades


class ImplicitCovariance:
    """A covariance that is never formed, and is multiplied by in passes over the rows.

    It covers the rows that `passes` repeats, and those that `head` summed before they proved too wide.
    """

    def __init__(
        self,
        buckets: Buckets,
        head: Covariances | None,
        passes: Callable[[], Iterable[Batch]],
        grades: Array,
        settings: Standardizing,
    ) -> None:
        from scipy.sparse import csr_array

        self._buckets = buckets
        self._passes = passes
        self._numbers = len(buckets.number_columns)
        self.width = self._numbers + len(buckets.indices)
        self._head_weight = 0.0
        self._head_offset = np.zeros(self.width)
        self._head_scatter = np.zeros((0, 0))
        # A 1 where one of the head's columns falls in one of these.
        self._head_columns = csr_array((self.width, 0))
        if head is not None and head.rows:
            places = np.append(np.arange(self._numbers), buckets.places(head.columns.hashes))
            cells = places, np.arange(len(places))
            self._head_columns = csr_array((np.ones(len(places)), cells), (self.width, len(places)))
        else:
            head = None
        mean, missing = self._find_mean(head)
        if head is not None:
            summary = head.summary(fill=self._head_columns.T @ mean)
            self._head_scatter = summary.scatters[0]
            self._head_offset = self._head_columns @ summary.mean - mean
        squares = self._find_squares(mean)
        # Unlike the exact sums, these leave a trace of rounding in a constant column.
        variance = np.where(squares > self.weight * (1e-13 * mean) ** 2, squares / self.weight, 0)
        self.scaling = Scaling.of(mean, variance, missing, standardized(settings, grades, mean, variance))
        self.total = float((variance / self.scaling.scale**2).sum() * self.weight / self._divisor)

    def times(self, vectors: Array) -> Array:
        """The covariance of the scaled columns times these vectors, in one pass."""
        mean = self.scaling.mean
        scale = np.where(self.scaling.variance > 0, self.scaling.scale, np.inf)[:, None]
        vectors = vectors / scale
        projector = Projector(self._buckets, mean, vectors)
        sums = np.zeros(vectors.shape[1])
        products = self._head_columns @ (self._head_scatter @ (self._head_columns.T @ vectors))
        products += np.outer(self._head_offset, self._head_weight * self._head_offset @ vectors)
        for rows, weights in self._pass():
            numbers, scores = projector.of_rows(rows)
            scores *= weights[:, None]
            products[: self._numbers] += numbers.T @ scores
            products[rows.places] += rows.features.T @ scores
            sums += scores.sum(axis=0)
        products[self._numbers :] -= np.outer(mean[self._numbers :], sums)
        return np.asarray(products / (scale * self._divisor))

    def _pass(self) -> Iterator[tuple[_Rows, Array]]:
        for batch in self._passes():
            yield self._buckets.split(batch), batch.importances.astype(np.float64)

    def _find_mean(self, head: Covariances | None) -> tuple[Array, Array]:
        """Each column's mean and its missing cells, in one pass. It also sets the weight and the divisor."""
        numbers = slice(self._numbers)
        self.weight = 0.0
        count = 0
        sums, present = np.zeros((2, self.width))
        missing = np.zeros(self.width, np.int64)
        if head is not None:
            summary = head.summary()
            count = head.rows
            self.weight = self._head_weight = float(summary.weights.sum())
            sums += self._head_columns @ (summary.mean * summary.present)
            present[numbers] = summary.present[numbers]
            missing[numbers] = summary.missing[numbers]
        for rows, weights in self._pass():
            absent = np.isnan(rows.numbers)
            sums[numbers] += weights @ np.where(absent, 0, rows.numbers)
            sums[rows.places] += rows.features.T @ weights
            present[numbers] += weights @ ~absent
            missing[numbers] += absent[weights > 0].sum(axis=0)
            self.weight += weights.sum()
            count += int((weights > 0).sum())
        present[self._numbers :] = self.weight
        self._divisor = unbiased_divisor(self.weight, count)
        return sums / np.where(present > 0, present, 1), missing

    def _find_squares(self, mean: Array) -> Array:
        """Each column's weighted sum of squared deviations, in one pass."""
        squares = self._head_weight * self._head_offset**2 + self._head_diagonal()
        zeros = np.full(self.width, self.weight - self._head_weight)
        zeros[: self._numbers] = 0
        for rows, weights in self._pass():
            squares[: self._numbers] += weights @ centered(rows.numbers, mean[: self._numbers]) ** 2
            features = rows.features
            size = len(rows.places)
            features.sum_duplicates()
            each = np.repeat(weights, np.diff(features.indptr))
            deviations = features.data - mean[rows.places][features.indices]
            squares[rows.places] += np.bincount(features.indices, each * deviations**2, size)
            zeros[rows.places] -= np.bincount(features.indices, each, size)
        return np.asarray(squares + np.where(zeros > 1e-13 * self.weight, zeros, 0) * mean**2)

    def _head_diagonal(self) -> Array:
        """The head's squared deviations. Its columns that share a bucket add their covariance to its variance."""
        share_bucket = (self._head_columns.T @ self._head_columns).toarray()
        return np.asarray(self._head_columns @ (self._head_scatter * share_bucket).sum(axis=1))
