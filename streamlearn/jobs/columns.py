"""What a job over named columns says about them."""

import logging
from collections.abc import Sequence

import numpy as np

from streamlearn.errors import counted, quote
from streamlearn.native.primitives import Array

_MOST_NAMES = 5
_log = logging.getLogger(__name__)


def some_names(names: Sequence[str], chosen: Array) -> str:
    """The first few of the names for which `chosen` is true."""
    places = np.flatnonzero(chosen)
    first = ", ".join(quote(names[at]) for at in places[:_MOST_NAMES])
    return f"{first} and {len(places) - _MOST_NAMES:,} more" if len(places) > _MOST_NAMES else first


def column_remarks(names: Sequence[str], constant: Array, missing: Array) -> list[str]:
    """Warn of the constant columns, and return a summary's line on the missing numbers if there are any."""
    if constant.any():
        count = int(constant.sum())
        subject = "1 column is constant, and has" if count == 1 else f"{count:,} columns are constant, and have"
        _log.warning(f"{subject} no effect: {some_names(names, constant)}")
    if not missing.any():
        return []
    return [
        f"{counted(int(missing.sum()), 'missing number')} took the column's mean, in {some_names(names, missing > 0)}"
    ]
