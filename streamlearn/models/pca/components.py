"""The leading eigenvectors of a covariance: from the whole matrix, or from its products with a few vectors."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from streamlearn.errors import DataError
from streamlearn.models.covariance import Summary, degrees_of_freedom
from streamlearn.models.memory import require_memory
from streamlearn.native.primitives import Array

MAX_WIDE_COMPONENTS = 500
# However few the model gives, a plot needs two components, and its scree shows more if they cost nothing.
_PLOTTED, _SCREE = 2, 10
_SPARE_VECTORS = 10
# Some eigenvalue is within a residual's length of the estimate, and usually within about its square.
_TOLERANCE = 1e-3
_LEAST_PASSES, _MOST_PASSES = 4, 100


class Scaling(NamedTuple):
    """How each column is centred and scaled before it is projected."""

    mean: Array
    scale: Array  # the divisor
    variance: Array  # before scaling, with the whole weight as the divisor
    missing: Array  # cells

    @classmethod
    def of(cls, mean: Array, variance: Array, missing: Array, standardized: Array) -> Self:
        """The scaling that divides each `standardized` column by its standard deviation, if it has one."""
        return cls(mean, np.sqrt(np.where(standardized & (variance > 0), variance, 1)), variance, missing)


class Components(NamedTuple):
    """Principal components, from the most variance to the least."""

    loadings: Array  # columns x components
    variances: Array
    total: float  # the variance of all the columns together
    size: int  # how many of these the model gives; any other is for a plot

    @classmethod
    def of(cls, loadings: Array, variances: Array, total: float, wanted: float) -> Self:
        """The `wanted` count or share of these eigenvectors, each turned so that its largest loading is positive."""
        count = min(_count_needed(variances, total, wanted), len(variances))
        kept = max(count, _SCREE)
        loadings = loadings[:, :kept]
        variances = np.maximum(variances[:kept], 0)
        if count:
            sizes = abs(loadings)
            # Rounding must not decide a tie, so the first of equals counts.
            largest = (sizes >= sizes.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
            loadings = loadings * np.sign(loadings[largest, np.arange(len(variances))]) + 0
        return cls(loadings, variances, total, count)

    @property
    def shares(self) -> Array:
        """Each component's share of the total variance."""
        return self.variances[: self.size] / (self.total or np.inf)


def unbiased_divisor(weight: float, rows: int) -> float:
    """The divisor of an unbiased covariance. One row has no variance.

    >>> unbiased_divisor(10.0, 10), unbiased_divisor(1.0, 1)
    (9.0, inf)
    """
    return float(degrees_of_freedom(np.array(weight), np.array(rows))) or np.inf


def exact(summary: Summary, scaling: Scaling, wanted: float) -> Components:
    """The components from the eigenvectors of the whole covariance matrix."""
    divisor = unbiased_divisor(summary.weights.sum(), summary.rows.sum())
    covariance = summary.scatters[0] / divisor / scaling.scale / scaling.scale[:, None]
    variances, loadings = np.linalg.eigh(covariance)
    return Components.of(loadings[:, ::-1], variances[::-1], float(np.trace(covariance)), wanted)


def randomized(
    times: Callable[[Array], Array], width: int, total: float, wanted: float, seed: int
) -> tuple[Components, bool]:
    """The components from the covariance's products with vectors, and whether they settled.

    `times` multiplies vectors by the covariance, in one pass over the rows. This is block Krylov iteration from a
    random start (Musco and Musco, 2015), restarted from its best vectors at each pass so that memory doesn't grow. For
    a share of the variance, the block widens until it holds enough.
    """
    random = np.random.default_rng(seed)
    basis = np.empty((width, 0))
    count = max(int(wanted), _PLOTTED) if wanted >= 1 else _SPARE_VECTORS
    while count <= MAX_WIDE_COMPONENTS:
        block = min(count + _SPARE_VECTORS, width)
        require_memory(10 * 8 * block * width, "give fewer --components, or a smaller -b")
        start = np.hstack([basis, random.standard_normal((width, block - basis.shape[1]))])
        variances, basis, settled = _iterate(times, _orthonormal(start, basis[:, :0]), count)
        variances = variances[:count]
        if wanted >= 1 or count >= width or _count_needed(variances, total, wanted) <= count:
            return Components.of(basis[:, :count], variances, total, wanted), settled
        # No later component has more variance than the last one found.
        least = count + int(np.ceil((wanted * total - variances.sum()) / max(variances[-1], 1e-15 * total)))
        count = max(least, min(2 * count, MAX_WIDE_COMPONENTS))
    raise DataError(
        f"--components {wanted:g} takes more than the limit of {MAX_WIDE_COMPONENTS} components for wide rows; "
        "give a smaller count or share"
    )


def _count_needed(variances: Array, total: float, wanted: float) -> int:
    """How many components are wanted: a count from 1 up, or enough to reach a share below 1."""
    if wanted >= 1:
        return int(wanted)
    return int(np.sum(variances.cumsum() < wanted * total * (1 - 1e-12))) + 1


def _iterate(times: Callable[[Array], Array], new: Array, count: int) -> tuple[Array, Array, bool]:
    """The leading eigenvalues and eigenvectors from a starting block, and whether the first `count` settled."""
    block = new.shape[1]
    basis = images = new[:, :0]
    for passes in range(1, _MOST_PASSES + 1):
        basis = np.hstack([basis, new])
        images = np.hstack([images, times(new)])
        values, mix = np.linalg.eigh(basis.T @ images)
        values = values[::-1][: 2 * block]
        mix = mix[:, ::-1][:, : 2 * block]
        basis, images = basis @ mix, images @ mix
        residuals = images[:, :block] - basis[:, :block] * values[:block]
        lengths = np.linalg.norm(residuals, axis=0)
        noise = 1e-13 * values[0]
        new = _orthonormal(residuals[:, lengths > noise], basis)
        is_close = lengths <= _TOLERANCE * values[:block] + noise
        if not new.size or (passes >= _LEAST_PASSES and is_close[:count].all()):
            return values, basis[:, :block], True
    return values, basis[:, :block], False


def _orthonormal(vectors: Array, against: Array) -> Array:
    """A basis for what the vectors add to another. The second round removes the first's rounding errors."""
    vectors = vectors / np.linalg.norm(vectors, axis=0)
    for _ in range(2):
        vectors -= against @ (against.T @ vectors)
        squares, mix = np.linalg.eigh(vectors.T @ vectors)
        independent = squares > 1e-10
        vectors = vectors @ (mix[:, independent] / np.sqrt(squares[independent]))
    return np.asarray(vectors)
