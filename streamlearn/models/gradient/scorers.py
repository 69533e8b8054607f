"""Builds the part of a learner that turns a row into a score, and names its arrays."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from streamlearn.models.gradient.factors import LANES, Factors, Tuning
from streamlearn.models.gradient.ffm import Ffm, lanes_in_use
from streamlearn.models.gradient.fm import Fm
from streamlearn.models.gradient.linear import Linear
from streamlearn.models.gradient.settings import FACTOR_EPSILON, GradientSettings
from streamlearn.models.memory import require_memory
from streamlearn.models.table import Table
from streamlearn.native.primitives import Array

Scorer: TypeAlias = Linear | Fm | Ffm

# For each model: the factors' rate as a multiple of the weights', their top rate, and their largest starting value.
_TUNING = {"fm": (1.3, 0.33, 0.02), "ffm": (2.0, 0.52, 0.02)}
# Squared errors are measured in standard deviations, and are larger than those of a probability.
_FACTOR_L2 = {"logistic": 0.001, "softmax": 0.001, "squared": 0.06}


def build_scorer(settings: GradientSettings) -> Scorer:
    """A field-aware model starts with no fields."""
    _plan_memory(settings, np.ones(settings.factors or 0))
    linear = Linear.allocate(settings.bits, settings.weight_optimizer())
    if settings.factors is None:
        return linear
    if settings.model == "ffm":
        return _ffm(settings, linear, 0)
    factors = _factors(settings, np.ones(settings.factors))
    return Fm(linear, factors, np.zeros_like(factors.in_use))


def with_fields(scorer: Scorer, settings: GradientSettings, fields: int) -> Ffm:
    assert isinstance(scorer, Ffm)
    wider = _ffm(settings, scorer.linear, fields)
    wider.factors.inherit(scorer.factors, scorer.linear.table.arrays()["indices"])
    return wider


def linear_part(scorer: Scorer) -> Linear:
    return scorer if isinstance(scorer, Linear) else scorer.linear


def scorer_bytes(scorer: Scorer) -> int:
    return linear_part(scorer).table.floats.nbytes + (0 if isinstance(scorer, Linear) else scorer.factors.floats.nbytes)


def scorer_arrays(scorer: Scorer) -> dict[str, Array]:
    arrays = linear_part(scorer).table.arrays()
    return arrays if isinstance(scorer, Linear) else arrays | {"factors": scorer.factors.rows()[arrays["indices"]]}


def restore_scorer(scorer: Scorer, arrays: Mapping[str, Array]) -> None:
    linear_part(scorer).table.restore(arrays)
    if not isinstance(scorer, Linear):
        scorer.factors.rows()[arrays["indices"]] = arrays["factors"]


def _plan_memory(settings: GradientSettings, in_use: Array) -> None:
    floats = Table.stride_of(1 + len(settings.weight_optimizer().blank(0)))
    floats += (len(in_use) + -len(in_use) % LANES) * len(settings.factor_optimizer().blank(0))
    require_memory(4 * floats << settings.bits, "use a smaller -b" + ", or fewer --factors" * bool(settings.factors))


def _ffm(settings: GradientSettings, linear: Linear, fields: int) -> Ffm:
    assert settings.factors
    return Ffm.around(linear, _factors(settings, lanes_in_use(settings.factors, fields)), settings.factors, fields)


def _factors(settings: GradientSettings, in_use: Array) -> Factors:
    _plan_memory(settings, in_use)
    rate, top_rate, spread = _TUNING[settings.model]
    l2 = _FACTOR_L2[settings.loss] if settings.factor_l2 is None else settings.factor_l2
    # The first steps are then as long as AdaGrad's.
    share = 1 if settings.is_adaptive else FACTOR_EPSILON**-0.5
    tuning = Tuning(
        np.float32(rate * share), np.float32(top_rate * share * (1 - (settings.momentum or 0))), np.float32(l2)
    )
    return Factors.allocate(settings.bits, in_use, settings.factor_optimizer(), tuning, spread, settings.seed)
