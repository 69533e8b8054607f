"""The AUC of probabilities, from a histogram that is cheap enough to keep for each of many trials."""

import numpy as np

from streamlearn.losses.protocol import MAX_SCORE
from streamlearn.native.primitives import Array

# Of the log-odds. Rows that share a bin count as tied, which moves an AUC by about 1e-6.
_BINS = 2**15


class BinnedAuc:
    """The weight of each class in each bin.

    >>> auc = BinnedAuc()
    >>> auc.add(np.array([0, 1, 0, 1]), np.ones(4), np.array([0.1, 0.3, 0.4, 0.8]))
    >>> auc.value
    0.75
    """

    def __init__(self) -> None:
        self._weights = np.zeros(2 * _BINS)

    def add(self, labels: Array, weights: Array, probabilities: Array) -> None:
        """Count more rows. A label is the share of its row that is positive."""
        log_odds = np.log(probabilities / (1 - probabilities))
        bins = ((log_odds / MAX_SCORE + 1) * (_BINS / 2)).astype(np.intp).clip(0, _BINS - 1)
        positive = weights * np.maximum(labels, 0)
        self._weights += np.bincount(np.append(bins, bins + _BINS), np.append(weights - positive, positive), 2 * _BINS)

    @property
    def value(self) -> float | None:
        """None unless both classes have occurred."""
        negative, positive = self._weights.reshape(2, _BINS)
        pairs = negative.sum() * positive.sum()
        return float((positive * (negative.cumsum() - negative / 2)).sum() / pairs) if pairs else None
