"""The losses by name."""

import numpy as np

from streamlearn.losses.logistic import Logistic
from streamlearn.losses.protocol import Loss
from streamlearn.losses.softmax import Softmax
from streamlearn.losses.squared import Squared


def new_loss(name: str, *, has_baseline: bool = True) -> Loss:
    """One that has seen no label, and under softmax knows no class."""
    losses: dict[str, Loss] = {
        "logistic": Logistic(np.zeros(1)),
        "squared": Squared(np.zeros(4), has_baseline),
        "softmax": Softmax(np.zeros(0), np.zeros(0, np.int64)),
    }
    return losses[name]
