"""What a full model's state tells of how often each bucket is met, and of what an error in a score costs."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.models.arrays import Arrays
from streamlearn.models.gradient.cells import clock_of, weight_cells
from streamlearn.models.gradient.descent import ROWS, WEIGHT
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.models.gradient.methods import weight_optimizer
from streamlearn.models.gradient.parameters import unit_of
from streamlearn.models.posterior.beliefs import GROUP_BITS, PRECISION
from streamlearn.models.posterior.loop import FEATURES, NOISE, UNIT
from streamlearn.models.posterior.merging import groups_of
from streamlearn.models.posterior.priors import LONGEST_MEMORY, MEMORY
from streamlearn.native.primitives import Array
from streamlearn.settings.lists import BAYES

# Where the optimizer keeps no record: more features than rows usually have, and a smaller error than models do.
_MANY_FEATURES, _SMALL_ERROR = 1000, 0.1


class Usage(NamedTuple):
    """Estimates for rows like those that were learned."""

    shares: Array  # for each bucket, the mean over all rows of its scaled value's square; 1 where that is unknown
    features: float  # in a row
    error: float  # the RMSE, if the model predicts numbers


def usage_of(model: HashedModel, arrays: Arrays) -> Usage:
    """The estimates for a model whose arrays these are."""
    if model.settings.optimizer == BAYES:
        return _of_precisions(arrays)
    unit = unit_of(model.settings, arrays)
    slots = weight_optimizer(model.settings).slots()
    if "squares" in slots:
        cells = weight_cells(model.settings, arrays, clock_of(arrays["totals"])).astype(np.float64)
        weights = cells[:, 0]
        squares = cells[:, slots.index("squares")]
        if squares.any() and arrays["rate"].item():
            return _of_gradients(arrays, weights, squares, len(model.class_offsets) or 1, unit)
    buckets = len(arrays["indices"])
    return Usage(np.ones(buckets), min(buckets, _MANY_FEATURES), _SMALL_ERROR * unit)


def _of_precisions(arrays: Arrays) -> Usage:
    """The default learner's usage. A precision grows with each row that has the feature, up to its group's memory."""
    totals, buckets = arrays["totals"], arrays["buckets"]
    precisions = buckets[:, PRECISION].astype(np.float64)
    features = totals[FEATURES] / max(totals[ROWS], 1)
    shares = precisions * (features / (precisions.sum() or 1))
    memories = np.full(GROUP_BITS + 1, LONGEST_MEMORY)
    memories[arrays["groups"]] = arrays["group_records"][:, MEMORY]
    shares[precisions > memories[groups_of(buckets)] / 2] = 1
    return Usage(shares, features, math.sqrt(totals[NOISE]) * totals[UNIT])


def _of_gradients(arrays: Arrays, weights: Array, squares: Array, outputs: int, unit: float) -> Usage:
    """The usage that sums of squared gradients show. Each output's largest is that of a feature in every row."""
    of_every_row = np.sort(squares)[-outputs:].sum()
    # Where one class is rare, most features have had only small gradients. Their weights tell the sum of those,
    # and it takes at least sum^2 / squares rows to reach it.
    sums = weights * np.sqrt(squares + 1) / arrays["rate"].item()
    least_rows = np.maximum(sums**2 / np.where(squares, squares, 1), 1)
    totals = arrays["totals"]
    shares = np.maximum(squares / of_every_row, np.minimum(least_rows / max(totals[ROWS], 1), 1) / outputs)
    error = unit * math.sqrt(min(of_every_row / max(totals[WEIGHT], totals[ROWS], 1), 1))
    return Usage(shares, float(shares.sum()), error)
