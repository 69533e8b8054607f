"""The exponential decay that lets a weight catch up on many steps at once."""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, maximum, minimum

_TINY = np.float32(1e-30)


@inline
def decay(amount: Lanes) -> tuple[Lanes, Lanes]:
    """exp(-amount) and (1 - exp(-amount)) / amount, with no library call and no cancellation near zero."""
    one, half = np.float32(1), np.float32(0.5)
    small = minimum(amount, 30) * np.float32(1 / 64)
    mean = one - small * (half - small * (np.float32(1 / 6) - small * np.float32(1 / 24)))
    for _ in range(6):
        mean = mean * (one - half * small * mean)
        small = small + small
    return maximum(one - small * mean, 0), mean * (small + _TINY) / (amount + _TINY)
