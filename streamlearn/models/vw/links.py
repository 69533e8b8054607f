"""The functions that VW's --link names."""

from collections.abc import Callable

import numpy as np

from streamlearn.native.primitives import Array

# Its exponential still fits a float32.
_MOST_EXPONENT = 85.0


def sigmoid(scores: Array) -> Array:
    probabilities: Array = 1 / (1 + np.exp(np.minimum(-scores, _MOST_EXPONENT)))
    return probabilities


LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda scores: scores,
    "logistic": sigmoid,
    "glf1": lambda scores: np.tanh(scores / 2),
    "poisson": lambda scores: np.exp(np.minimum(scores, _MOST_EXPONENT)),
}
