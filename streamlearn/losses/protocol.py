"""What a learner needs of a loss.

A loss is a named tuple whose methods kernels inline. It keeps `sums` over the labels learned, from which follow the
best constant score for each output (its baseline) and the unit in which the weights' part of a score is measured.
"""

from typing import Protocol

from streamlearn.native.primitives import Array, Scalar

# Probabilities stay about 1e-13 away from 0 and 1, so their logarithms are finite even after printing.
MAX_SCORE = 30.0


class Loss(Protocol):
    @property
    def sums(self) -> Array: ...

    def _replace(self, *, sums: Array) -> "Loss": ...

    def outputs(self) -> Scalar:
        """The number of scores for each row."""

    def salt(self, output: Scalar) -> Scalar:
        """What the output adds to each hash, to have buckets of its own."""

    def observe(self, label: Scalar, weight: Scalar, earlier_weight: Scalar) -> None:
        """Add a label to the sums."""

    def baseline(self, output: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar: ...

    def unit(self, weight_sum: Scalar) -> Scalar: ...

    def bounded(self, score: Scalar) -> Scalar:
        """The score within the range in which it still changes a prediction."""

    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        """The gradient with respect to each output, in units."""

    def predictions(self, scores: Array) -> Array:
        """From rows x outputs scores: a value for each row, or a probability for each row and class."""

    def losses(self, predictions: Array, labels: Array) -> Array: ...
