"""From sufficient statistics to the terms of each class's log-likelihood.

See McCallum and Nigam (1998) for the multinomial and the Bernoulli model. Smoothing covers only the features seen: over
all buckets, it would drown the counts.
"""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.moments import Moments
from streamlearn.native.primitives import Array

# With numbers of up to 3.4e38, no sum of squared deviations over this can overflow.
_LEAST_VARIANCE = 1e-200


def multinomial_weights(counts: Array, groups: Array, alpha: float) -> Array:
    """Features x classes of log-probabilities. Within a class, those of each group of features sum to 1.

    >>> np.exp(multinomial_weights(np.array([[2.0], [0.0]]), groups=np.zeros(2), alpha=1)).round(2).tolist()
    [[0.75], [0.25]]
    """
    smoothed = counts + alpha
    weights: Array = np.log(smoothed)
    members = np.unique(groups, return_inverse=True)[1]
    for label in range(counts.shape[1]):
        weights[:, label] -= np.log(np.bincount(members, smoothed[:, label]))[members]
    return weights


def bernoulli_weights(counts: Array, class_weights: Array, alpha: float) -> tuple[Array, Array]:
    """The log-odds of each feature's presence, and each class's log-likelihood of a row that has no feature."""
    absent = np.log(np.maximum(class_weights - counts, 0) + alpha)
    return np.log(counts + alpha) - absent, (absent - np.log(class_weights + 2 * alpha)).sum(axis=0)


class Gaussians(NamedTuple):
    """A normal distribution for each class and each column that varies. The others can't tell classes apart."""

    columns: Array
    means: Array  # classes x `columns`
    variances: Array

    @classmethod
    def fit(cls, moments: Moments, smoothing: float, *, by_widest: bool) -> Self:
        """The distributions with these moments. A class that has no number in a column gets that of all the rows."""
        pooled = moments.pooled()
        known = moments.weights > 0
        overall = pooled.variances()[0]
        columns = np.flatnonzero(overall)
        added = np.maximum(smoothing * (overall.max(initial=0) if by_widest else overall), _LEAST_VARIANCE)
        means = np.where(known, moments.means, pooled.means)
        variances = np.where(known, moments.variances(), overall) + added
        return cls(columns, means[:, columns], variances[:, columns])

    def add_scores(self, matrix: Array, scores: Array) -> None:
        """Add each row's log-densities to its scores. A missing number adds nothing, which integrates over it."""
        numbers = matrix.take(self.columns, axis=1)
        missing = np.flatnonzero(np.isnan(numbers))
        terms = np.empty_like(numbers)
        for label, (means, variances) in enumerate(zip(self.means, self.variances, strict=True)):
            np.square(np.subtract(numbers, means, out=terms), out=terms)
            terms /= variances
            terms += np.log(variances)
            terms.put(missing, 0)
            scores[:, label] -= terms.sum(axis=1) / 2
