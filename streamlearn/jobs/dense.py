"""What the jobs over named columns share: how they read a table, and what they say of its columns."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.errors import quote
from streamlearn.jobs.setup import Setup
from streamlearn.native.primitives import Array

_MOST_NAMES = 5
_log = logging.getLogger(__name__)


def dense_setup(inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None) -> Setup:
    """A model that is continued already holds these settings, unless it is of another kind."""
    return Setup(
        inputs, {**options, **({"cells": "numbers", "noconstant": True} if model_in is None else {})}, model_in
    )


def listed(names: Sequence[str], chosen: Array) -> str:
    """The first few of the names for which `chosen` is true."""
    places = np.flatnonzero(chosen)
    more = f" and {len(places) - _MOST_NAMES:,} more" * (len(places) > _MOST_NAMES)
    return ", ".join(quote(names[at]) for at in places[:_MOST_NAMES]) + more


def column_remarks(names: Sequence[str], constant: Array, missing: Array) -> list[str]:
    """Warn of the constant columns, and return a summary's line on the missing numbers if there are any."""
    if count := int(constant.sum()):
        subject = "1 column is constant, and has" if count == 1 else f"{count:,} columns are constant, and have"
        _log.warning(f"{subject} no effect: {listed(names, constant)}")
    if not (count := int(missing.sum())):
        return []
    return [f"{count:,} missing number{'s' * (count > 1)} took the column's mean, in {listed(names, missing > 0)}"]
