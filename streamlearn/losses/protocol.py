"""What a learner, a report and a merge need of a loss.

A loss has two parts, in one file. A `Loss` works on whole arrays. Its `Rule` works on one row, inside kernels, and
keeps `sums` over the labels learned. From those follow the best constant score for each output (its baseline), and the
unit in which the weights' part of a score is measured.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np

from streamlearn.labels.target import Output, Target
from streamlearn.moments import Moments
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, maximum
from streamlearn.settings.learning import Learning
from streamlearn.settings.lists import LOSS_SHAPES, LOSSES

# Probabilities stay about 1e-13 away from 0 and 1, so their logarithms are finite even after printing.
MAX_SCORE = 30.0
_LEAST_CURVATURE = 0.1


@inline
def probability_curvature(gradient: Scalar, share: Scalar) -> Scalar:
    """p (1 - p), but enough to keep the step for a surprising label within bounds."""
    probability = gradient + share
    return maximum(probability * (1 - probability), _LEAST_CURVATURE * abs(gradient))


class Rule(Protocol):
    """A named tuple whose methods kernels inline."""

    @property
    def sums(self) -> Array: ...

    def outputs(self) -> Scalar:
        """The number of scores for each row."""

    def salt(self, output: Scalar) -> Scalar:
        """What the output adds to each hash, to have buckets of its own."""

    def observe(self, label: Scalar, weight: Scalar, earlier_weight: Scalar) -> None:
        """Add a label to the sums."""

    def baseline(self, output: Scalar, weight_sum: Scalar, prior_weight: Scalar) -> Scalar:
        """The best constant score so far."""

    def unit(self, weight_sum: Scalar) -> Scalar:
        """What the weights' part of a score is multiplied by."""

    def bounded(self, score: Scalar) -> Scalar:
        """The score within the range in which it still changes a prediction."""

    def differentiate(self, scores: Array, label: Scalar, weight_sum: Scalar, gradients: Array) -> None:
        """Write the gradient with respect to each output, in units."""

    def curvature(self, score: Scalar, gradient: Scalar, label: Scalar, output: Scalar, weight_sum: Scalar) -> Scalar:
        """The second derivative with respect to an output, at its score, where the first is `gradient`."""

    def plausible(self, label: Scalar, rows: Scalar, weight_sum: Scalar) -> Scalar:
        """The label, or if it lies far beyond those of the rows so far, the nearest one that doesn't.

        It may also take back one of the first labels, which had no others to be judged by.
        """


class Loss(ABC):
    """A loss. The defaults suit one of classes whose sums are weights, and whose figure is the log loss."""

    target: ClassVar[Target]
    output: ClassVar[Output]
    # Its figure's name in JSON, and in words.
    key: ClassVar[str] = "log_loss"
    title: ClassVar[str] = "log loss"
    # The name in JSON of the figure that compares it with a constant's.
    relative_key: ClassVar[str] = "normalized_entropy"
    # Whether its curvature leaves the size of the errors out, for the learner to estimate.
    has_noise: ClassVar[bool] = False
    # Whether it is defined only for predictions above 0.
    needs_positive: ClassVar[bool] = False
    # How far a sound model's figure on a small sample may exceed its true one.
    sampling_noise: ClassVar[float] = 0.02
    # Where the curvature falls off, a step that overshoots does little harm, so the rate can be higher.
    has_constant_curvature: ClassVar[bool] = False
    # The default of --factor-l2.
    factor_l2: ClassVar[float] = 0.001

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._shape == self._shape

    def __hash__(self) -> int:
        return hash(type(self))

    @property
    def _shape(self) -> dict[str, Any]:
        """The values of its own settings, by which two losses are compared."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @abstractmethod
    def rule(self, salts: Array, *, has_baseline: bool) -> Rule:
        """A rule that has seen no label. There is a salt for each class, if the output is `CLASSES`."""

    @abstractmethod
    def predictions(self, scores: Array) -> Array:
        """The link: from rows x outputs scores to the predictions that `output` names."""

    @abstractmethod
    def losses(self, predictions: Array, targets: Array) -> Array:
        """Each row's loss."""

    def learn_within(self, lowest: float, highest: float) -> None:
        """Have its rules count no error in a score beyond this range and the labels', since the caller clips it."""
        return

    def errors(self, predictions: Array, targets: Array) -> tuple[Array, Array]:
        """For predictions that are no probabilities: each row's negative gradient and curvature, in one unit."""
        return targets - predictions, np.ones(len(targets))

    def figure(self, mean_loss: Any) -> Any:
        """The figure that is reported for a mean loss, or for an array of them."""
        return mean_loss

    def summary(self, targets: Array, weights: Array) -> Array:
        """Whatever else `constant` needs to know of some labels, in a few numbers."""
        return np.zeros(0)

    def joined(self, first: Array, second: Array) -> Array:
        """The summary of the labels of two summaries."""
        joined: Array = first + second
        return joined

    def constant(self, class_weights: Array, numbers: Moments, summary: Array) -> float:
        """The mean loss of the best constant, from each class's weight, or from the numbers' moments and summary."""
        shares = class_weights[class_weights > 0] / class_weights.sum()
        return abs(float((shares * np.log(shares)).sum()))

    def extra(self, moved: float, error: float, class_weights: Array, facts: Mapping[str, Any]) -> float:
        """About what the figure gains if the scores move by noise of this mean square. `error` is their RMSE."""
        shares = class_weights / (class_weights.sum() or 1)
        # That of a constant prediction, which a better model's stays below. Two classes may have a single score.
        curvatures = shares * (1 - shares)
        return float(curvatures[0] if self.output.is_binary else curvatures.sum()) * moved / 2

    def scaled(self, sums: Array, factor: float) -> Array:
        """The sums that the same labels would give with their weights multiplied, by any number."""
        return sums * factor

    def merged(self, sums: Array, weights: Array) -> Array:
        """The sums of all the labels, from parts x sums and the weight of each part."""
        total: Array = sums.sum(axis=0)
        return total

    def class_weights(self, sums: Array, weight: float) -> Array:
        """The weight of each class, or nothing if the sums don't tell."""
        return np.zeros(0)

    def facts(self, sums: Array, weight: float, *, has_baseline: bool) -> dict[str, float]:
        """What `model info` shows of the labels."""
        return {}


def find_loss(name: str, **settings: Any) -> Loss:
    """The loss that --loss names, with those of the settings that are its own.

    >>> find_loss("squared").key
    'rmse'
    """
    own = {key: value for key, value in settings.items() if key in LOSS_SHAPES and key in LOSSES[name].takes}
    loss: Loss = LOSSES[name].load()(**{key: value for key, value in own.items() if value is not None})
    return loss


def loss_of(settings: Learning) -> Loss:
    """A model's loss."""
    return find_loss(settings.loss, **{name: getattr(settings, name) for name in LOSS_SHAPES})


def losses_for(output: Output) -> list[str]:
    """The names of the losses that give such predictions. The first is the usual one.

    >>> losses_for(Output.CLASSES)[0]
    'softmax'
    """
    return [name for name in LOSSES if find_loss(name).output is output]
