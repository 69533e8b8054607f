"""A score as VW adds it up: weights times values as they are, with no scale and no limit on either."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.online import FLOAT32_MAX
from streamlearn.models.table import Table
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, maximum, minimum, prefetch
from streamlearn.optimizers.protocol import Clock

# The slots of a bucket. SQUARES is the sum of the squared gradients. MEMORY is the largest value under --normalized,
# and z under --ftrl. ANCHOR is a weight that came without these, and so is not rescaled when a larger value comes.
ANCHOR, WEIGHT, SQUARES, MEMORY = range(4)
SLOTS = 4
# As good as 0, which in the first slot would mean that the bucket is not in use.
NO_ANCHOR = float(np.finfo(np.float32).tiny)
# The places in `totals`. TIME is the weight of all the rows, and the next two are over the normalized ones: their
# weight, and the sum of their squared lengths. The penalties have so far shrunk every weight towards 0 by GRAVITY, and
# then multiplied it by CONTRACTION. A prediction rests on a score between LOWEST and HIGHEST.
ROWS, TIME, NORM_WEIGHT, NORM_SUM, GRAVITY, CONTRACTION, LOWEST, HIGHEST = range(8)
TOTALS = 8
_AHEAD = 32


class PlainSum(NamedTuple):
    """Under --oaa the classes have neighbouring buckets: each hash is multiplied, and the class's place added."""

    table: Table
    totals: Array
    hash_factor: int

    @inline
    def start_of(self, batch: Batch, at: Scalar, output: Scalar) -> Scalar:
        """Where a feature's bucket starts."""
        return self.table.bucket(np.int64(batch.hashes[at]) * self.hash_factor + output)

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock | None) -> Scalar:
        """The features' part of a score. It adds float32s one by one, so that it rounds as VW does."""
        floats, gravity = self.table.floats, np.float32(self.totals[GRAVITY])
        score = np.float32(0)
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            prefetch(floats, self.start_of(batch, at + _AHEAD, salt))
            score += truncated(floats[self.start_of(batch, at, salt) + WEIGHT], gravity) * batch.values[at]
        if math.isnan(score):
            # Terms of both signs have overflowed.
            return 0.0
        return minimum(maximum(score * self.totals[CONTRACTION], -FLOAT32_MAX), FLOAT32_MAX)


@inline
def truncated(weight: Scalar, gravity: Scalar) -> Scalar:
    """The weight, moved towards 0 by so much."""
    return weight - minimum(maximum(weight, -gravity), gravity)


@kernel
def score_rows(batch: Batch, scorer: PlainSum, outputs: int, scores: Array) -> None:
    """Write rows x outputs of raw scores."""
    for row in range(len(batch.labels)):
        for output in range(outputs):
            scores[row * outputs + output] = batch.initials[row] + scorer.forward(batch, row, output, None)


def penalized(weights: Array, gravity: float, contraction: float) -> Array:
    """The weights as they count in a score.

    >>> penalized(np.array([3, -3, 0.5], np.float32), 1, 0.5).tolist()
    [1.0, -1.0, 0.0]
    """
    shrunk: Array = weights - weights.clip(-np.float32(gravity), np.float32(gravity))
    return shrunk * np.float32(contraction)
