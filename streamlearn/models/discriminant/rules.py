"""From the classes' moments to their scores: chapter 4 of The Elements of Statistical Learning.

A rule scores rows less the overall mean. It covers several values of alpha at once, since they share all the work.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.models.covariance import Summary, degrees_of_freedom
from streamlearn.native.primitives import Array

# A variance below this, among others that average 1, is rounding error.
_NOTHING = 1e-10
# Where classes differ but have no variance of their own, they get this share of what variance there is.
_STAND_IN = 1e-2
_LEAST_SHARE = 1e-6


class Sphere(NamedTuple):
    """Coordinates in which the pooled covariance is the identity."""

    basis: Array  # columns x directions
    singular: int  # directions in which no class varies; `basis` keeps only those in which the classes differ

    @classmethod
    def of(cls, summary: Summary, gamma: float) -> "Sphere":
        """The coordinates for the pooled covariance, shrunk by 1 - gamma towards a multiple of the identity."""
        pooled = summary.scatters.sum(axis=0) / (_freedom(summary).sum() or np.inf)
        width = len(pooled)
        total = summary.variances()
        pooled = gamma * pooled + (1 - gamma) * np.trace(pooled) / max(width, 1) * np.eye(width)
        # In each column's own units, so that what counts as singular doesn't depend on them.
        variances = np.where(np.diag(pooled) > _NOTHING**2 * total, np.diag(pooled), total)
        scales = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
        values, vectors = np.linalg.eigh(pooled * scales * scales[:, None])
        flat = values < _NOTHING
        offsets = summary.offsets * scales
        basis = vectors[:, ~flat] / np.sqrt(values[~flat])
        if flat.any():
            spread = np.sqrt(_priors(summary))[:, None] * offsets
            _, sizes, turns = np.linalg.svd(spread @ vectors[:, flat], full_matrices=False)
            differ = sizes**2 > _NOTHING * max(1, _NOTHING * (spread**2).sum())
            basis = np.hstack([basis, vectors[:, flat] @ turns[differ].T / (sizes[differ] * np.sqrt(_STAND_IN))])
        return cls(basis * scales[:, None], int(flat.sum()))


class Polynomial(NamedTuple):
    """A class's score: constant + x . linear + x . quadratic . x"""

    constant: float
    linear: Array
    quadratic: Array | None

    def coefficients(self, pairs: tuple[Array, ...]) -> Array:
        """The constant, the linear terms, and the terms of these pairs of columns from the upper triangle."""
        if self.quadratic is None:
            return np.hstack([self.constant, self.linear])
        occurrences = np.where(pairs[0] == pairs[1], 1, 2)
        return np.hstack([self.constant, self.linear, self.quadratic[pairs] * occurrences])


class Rule(ABC):
    """Scores rows for each class."""

    sphere: Sphere
    singular: Array  # alphas x classes: whether that covariance is singular

    @abstractmethod
    def scores(self, deviations: Array) -> Array:
        """Rows x alphas x classes of scores."""

    @abstractmethod
    def polynomials(self) -> Iterator[Polynomial]:
        """Each class's score at the first alpha."""

    def probabilities(self, deviations: Array) -> Array:
        """Rows x alphas x classes of probabilities."""
        scores = self.scores(deviations)
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


class Linear(Rule):
    """LDA: Gaussian classes that share the pooled covariance."""

    def __init__(self, summary: Summary, sphere: Sphere) -> None:
        self.sphere = sphere
        self.singular = np.zeros((1, len(summary.rows)), bool)
        weights, self._constants = self._solve(summary, summary.offsets @ sphere.basis)
        self._weights = sphere.basis @ weights

    def scores(self, deviations: Array) -> Array:
        return np.asarray(deviations @ self._weights + self._constants)[:, None]

    def polynomials(self) -> Iterator[Polynomial]:
        return (Polynomial(*terms, None) for terms in zip(self._constants, self._weights.T, strict=True))

    def _solve(self, summary: Summary, centers: Array) -> tuple[Array, Array]:
        return centers.T, np.log(_priors(summary)) - (centers**2).sum(axis=1) / 2


class Indicator(Linear):
    """Least squares on each class's 0/1 indicator. The fitted values sum to 1, but may be negative."""

    def probabilities(self, deviations: Array) -> Array:
        shares = np.maximum(self.scores(deviations), _LEAST_SHARE)
        return np.asarray(shares / shares.sum(axis=-1, keepdims=True))

    def _solve(self, summary: Summary, centers: Array) -> tuple[Array, Array]:
        products = centers.T * summary.weights
        # Where no class varies, the sphere's variance is a stand-in, which least squares doesn't need.
        within = np.arange(len(products)) < len(self.sphere.basis) - self.sphere.singular
        total = np.diag(within * _freedom(summary).sum()) + products @ centers
        return np.linalg.solve(total, products), _priors(summary)


class Quadratic(Rule):
    """Gaussian classes, each with alpha x its own covariance + (1 - alpha) x the pooled (Friedman, 1989)."""

    def __init__(self, summary: Summary, sphere: Sphere, alphas: Sequence[float]) -> None:
        self.sphere = sphere
        basis = sphere.basis
        alpha = np.array(alphas)
        self.singular = np.zeros((len(alphas), len(summary.rows)), bool)
        self._classes = []
        for number, (freedom, prior) in enumerate(zip(_freedom(summary), _priors(summary), strict=True)):
            # One row says nothing of a covariance.
            own = basis.T @ summary.scatters[number] @ basis / freedom if freedom else np.eye(basis.shape[1])
            values, vectors = np.linalg.eigh(own)
            variances = np.outer(values, alpha) + (1 - alpha)
            flat = variances < _NOTHING
            axes = basis @ vectors
            variances[flat] = _STAND_IN
            self.singular[:, number] = flat.any(axis=0) | ((alpha == 1) & (not freedom))
            constants = np.log(prior) - np.log(variances).sum(axis=0) / 2
            self._classes.append((axes, summary.offsets[number] @ axes, -0.5 / variances, constants))

    def scores(self, deviations: Array) -> Array:
        scores = np.empty((len(deviations), *self.singular.shape))
        for number, (axes, center, factors, constants) in enumerate(self._classes):
            turned = deviations @ axes
            turned -= center
            scores[:, :, number] = np.square(turned, out=turned) @ factors + constants
        return scores

    def polynomials(self) -> Iterator[Polynomial]:
        for axes, center, factors, constants in self._classes:
            scaled = axes * factors[:, 0]
            yield Polynomial(constants[0] + center**2 @ factors[:, 0], -2 * scaled @ center, scaled @ axes.T)


def _freedom(summary: Summary) -> Array:
    return degrees_of_freedom(summary.weights, summary.rows)


def _priors(summary: Summary) -> Array:
    return np.asarray(summary.weights / summary.weights.sum())
