"""A gradient model as the columns of `model export`. docs/models.md gives the rule that scores a row from them."""

import math
from collections.abc import Mapping

import numpy as np

from streamlearn.losses.logistic import Logistic
from streamlearn.losses.protocol import Loss
from streamlearn.losses.softmax import Softmax
from streamlearn.losses.squared import Squared
from streamlearn.models.gradient.cells import clock_of, factor_cells, weight_cells
from streamlearn.models.gradient.descent import INITIALS, LIGHTEST, WEIGHT
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.native.primitives import Array

_MOST_ODDS = 1e7


def unit_of(settings: GradientSettings, arrays: Mapping[str, Array]) -> float:
    """What the weights' part of a score is multiplied by."""
    return float(_loss(settings, arrays).unit(arrays["totals"][WEIGHT]))


def gradient_parameters(
    settings: GradientSettings, arrays: Mapping[str, Array], *, has_baseline: bool
) -> dict[str, Array]:
    """A row for each output's baseline, at the indices -1, -2, ..., and then one for each bucket in use."""
    clock, unit = clock_of(arrays["totals"]), unit_of(settings, arrays)
    baselines = _baselines(settings, arrays) * has_baseline
    columns = {
        "index": np.append(-1 - np.arange(len(baselines)), arrays["indices"]),
        "scale": np.append(np.ones(len(baselines), np.float32), abs(arrays["buckets"][:, 0])),
        "weight": np.append(baselines, weight_cells(settings, arrays, clock)[:, 0] * np.float64(unit)),
    }
    if settings.factors:
        factors = factor_cells(settings, arrays, clock)[..., 0] * np.float32(math.sqrt(unit))
        fields = [f"{field:08x}_" for field in arrays["fields"]] if settings.model == "ffm" else [""]
        for place, field in enumerate(fields):
            for number in range(settings.factors):
                columns[f"factor_{field}{number + 1}"] = np.pad(factors[:, place, number], (len(baselines), 0))
    return columns


def _loss(settings: GradientSettings, arrays: Mapping[str, Array]) -> Loss:
    sums = arrays["labels"]
    losses: dict[str, Loss] = {
        "logistic": Logistic(sums),
        "squared": Squared(sums),
        "softmax": Softmax(sums, np.empty(0)),
    }
    return losses[settings.loss]


def _baselines(settings: GradientSettings, arrays: Mapping[str, Array]) -> Array:
    sums, (weight, lightest, initials) = arrays["labels"], arrays["totals"][[WEIGHT, LIGHTEST, INITIALS]]
    if not weight:
        return np.zeros(len(sums) if settings.loss == "softmax" else 1)
    best: Array = sums[:1]
    if settings.loss == "logistic":
        best = np.log(np.clip((sums + lightest / 2) / (weight - sums + lightest / 2), 1 / _MOST_ODDS, _MOST_ODDS))
    elif settings.loss == "softmax":
        best = np.log((sums + lightest / 2) / weight)
    return best - float(initials / weight)
