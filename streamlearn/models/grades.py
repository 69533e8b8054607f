"""Tells the features that count something, such as words and categories, from those that measure.

Dividing a count by its standard deviation would make the rarest word weigh the most. A feature's grade is the highest
of any of its values, so neither the order of the rows nor how they were split has an effect on it.
"""

import numpy as np

from streamlearn.batch import Batch
from streamlearn.native.primitives import Array
from streamlearn.settings.models import Standardizing

# No value yet, only ones, only positive whole numbers, and any other numbers.
UNGRADED, ONE, WHOLE, MEASURED = range(4)
# Rounding must not decide for a mean square of exactly 1.
_MOST_MEAN_SQUARE = 1 + 1e-9


def grades_of(batch: Batch, learned: Array) -> Array:
    """The grade of each of the batch's values. Those in a row that isn't learned say nothing."""
    values = batch.values[batch.offsets[0] : batch.offsets[-1]]
    grades = np.full(len(values), MEASURED, np.uint8)
    grades[(values > 0) & (values == np.floor(values))] = WHOLE
    grades[values == 1] = ONE
    grades[np.repeat(~learned, np.diff(batch.offsets))] = UNGRADED
    return grades


def standardized(settings: Standardizing, grades: Array, means: Array, variances: Array) -> Array:
    """Which columns are divided by their standard deviation."""
    if settings.no_standardize or settings.standardizes_counts:
        return np.full(len(grades), not settings.no_standardize)
    # Whole numbers may be ages or prices too, so they are counts only where they are small and mostly absent.
    is_rare = means**2 + variances < _MOST_MEAN_SQUARE
    is_count: Array = (grades == ONE) | ((grades == WHOLE) & is_rare)
    return ~is_count
