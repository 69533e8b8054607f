"""VW's losses on one row: their slopes, and their importance-invariant steps (Karampatziakis and Langford, 2011).

Such a step is the limit of ever more and ever smaller ones, so it never passes the label. `reach` is how far a step of
1 moves the row's score. Under the losses of two classes, a label is the share of its row that is positive.
"""

import math
from typing import NamedTuple

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Scalar, maximum, minimum
from streamlearn.settings.vw_model import VW_LOSSES

SQUARED, LOGISTIC, HINGE, QUANTILE, POISSON = range(len(VW_LOSSES))
# Beyond this margin, VW's float32 logistic loss is 0, and it learns nothing.
_SURE_MARGIN = 24 * math.log(2)
_NEWTON_STEPS = 4
_MOST_EXPONENT = 700.0


class RowLoss(NamedTuple):
    """`kind` is a place in `VW_LOSSES`. One loop serves them all, since the choice is made only once a row."""

    kind: int
    tau: float

    @inline
    def has_two_classes(self) -> Scalar:
        return (self.kind == LOGISTIC) | (self.kind == HINGE)

    @inline
    def slope_at(self, score: Scalar, label: Scalar) -> Scalar:
        if self.kind == SQUARED:
            return 2 * (score - label)
        if self.kind == LOGISTIC:
            return 1 / (1 + _exp(-score)) - label
        if self.kind == HINGE:
            return (1 - label) * (score > -1) - label * (score < 1)
        if self.kind == QUANTILE:
            return (1 - self.tau) * (score > label) - self.tau * (score < label)
        return _exp(score) - label

    @inline
    def is_met(self, score: Scalar, label: Scalar) -> Scalar:
        """Whether the row has nothing to teach."""
        is_sure = self.kind == LOGISTIC and label * (1 - label) == 0 and (2 * label - 1) * score > _SURE_MARGIN
        return is_sure or self.slope_at(score, label) == 0

    @inline
    def invariant_step(self, score: Scalar, label: Scalar, rate: Scalar, reach: Scalar) -> Scalar:
        effort = rate * reach
        if self.kind == SQUARED:
            move = (score - label) * math.expm1(-2 * effort)
        elif self.kind == LOGISTIC:
            move = label * _margin_gain(score, effort) if label > 0 else 0.0
            move -= (1 - label) * _margin_gain(-score, effort) if label < 1 else 0.0
        elif self.kind == HINGE:
            move = label * minimum(maximum(1 - score, 0.0), effort)
            move -= (1 - label) * minimum(maximum(1 + score, 0.0), effort)
        elif self.kind == QUANTILE:
            move = minimum(maximum(label - score, (self.tau - 1) * effort), self.tau * effort)
        else:
            # The inverse of the mean decays towards that of the label.
            span = -math.expm1(-label * effort) / label if label > 0 else effort
            move = -math.log(math.exp(-label * effort) + _exp(score) * span)
        return move / reach


@inline
def _exp(exponent: Scalar) -> Scalar:
    return math.exp(minimum(exponent, _MOST_EXPONENT))


@inline
def _margin_gain(margin: Scalar, effort: Scalar) -> Scalar:
    """The d for which d + e^margin (e^d - 1) = effort. Newton's method comes down to it from a bound."""
    odds = _exp(maximum(margin, -_MOST_EXPONENT / 2))
    gain = minimum(effort / (1 + odds), math.log1p(effort / odds))
    for _ in range(_NEWTON_STEPS):
        growth = odds * math.expm1(gain)
        gain -= (gain + growth - effort) / (1 + odds + growth)
    return gain
