"""What --class-weight multiplies each row's weight by."""

from collections.abc import Mapping

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.labels.classes import TRUTH
from streamlearn.labels.decisions import same_class
from streamlearn.labels.target import has_rates
from streamlearn.native.primitives import Array
from streamlearn.settings.spelling import class_name


def binary_factors(weights: Mapping[str, float], positive: str | None) -> list[float]:
    """Those of the negative and of the positive class. Beside --positive, any other label names the negative one.

    >>> binary_factors({"-1": 3.0}, None), binary_factors({"spam": 5.0}, "spam")
    ([3.0, 1.0], [1.0, 5.0])
    """
    by_side: dict[int, float] = {}
    for label, weight in weights.items():
        side = TRUTH.get(label.lower()) if positive is None else int(same_class(label, positive))
        if side is None:
            raise SettingsError(f"--class-weight names the label {quote(label)}, and the classes are 0 and 1")
        if by_side.setdefault(side, weight) != weight:
            raise SettingsError(f"--class-weight gives two weights to the class of {quote(label)}")
    return [by_side.get(0, 1.0), by_side.get(1, 1.0)]


def class_factors(batch: Batch, weights: Mapping[str, float], positive: str | None, *, has_names: bool) -> Array:
    """Each row's. With `has_names`, the labels are classes of any name, and otherwise positive or not."""
    if not has_names:
        if has_rates(batch.labels):
            row = int(((batch.labels > 0) & (batch.labels < 1)).argmax())
            raise DataError(f"{batch.place(row)}: the label is a rate, which is of no one class for --class-weight")
        return np.array(binary_factors(weights, positive))[(batch.labels > 0).astype(np.intp)]
    keys, firsts, places = np.unique(batch.labels, return_index=True, return_inverse=True)
    names = ["" if np.isnan(key) else class_name(batch.label_name(row)) for key, row in zip(keys, firsts, strict=True)]
    return np.array([weights.get(name, 1.0) for name in names])[places]
