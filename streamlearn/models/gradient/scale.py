"""Each bucket's scale, which makes a feature's units irrelevant.

The scale follows the largest magnitude seen, but at most doubles with each row, so a stray outlier can't make all other
values look like zero. It is stored negated while it rests on a single value, which may itself be that outlier.
"""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, absolute, maximum, minimum, where

_GROWTH = np.float32(2)


@inline
def scale_value(value: Lanes, scale: Lanes) -> Lanes:
    """From -1 to 1. Without that cap, a rare feature that was first seen small would swamp later scores."""
    return value / maximum(absolute(scale), absolute(value))


@inline
def next_scale(scale: Lanes, value: Lanes) -> Lanes:
    size, old = absolute(value), absolute(scale)
    trusted = where(scale < 0, minimum(old, size), old)
    return where(scale == 0, 0 - size, minimum(maximum(old, size), trusted * _GROWTH))
