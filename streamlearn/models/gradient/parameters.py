"""A gradient model as the columns of `model export`. docs/models.md gives the rule that scores a row from them."""

import math
from collections.abc import Mapping

import numpy as np

from streamlearn.losses.kinds import new_loss
from streamlearn.losses.protocol import Loss
from streamlearn.models.gradient.cells import clock_of, factor_cells, weight_cells
from streamlearn.models.gradient.descent import INITIALS, LIGHTEST, WEIGHT
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.native.primitives import Array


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
    return new_loss(settings.loss)._replace(sums=arrays["labels"])


def _baselines(settings: GradientSettings, arrays: Mapping[str, Array]) -> Array:
    loss, (weight, lightest, initials) = _loss(settings, arrays), arrays["totals"][[WEIGHT, LIGHTEST, INITIALS]]
    if not weight:
        return np.zeros(loss.outputs())
    return np.array([loss.baseline(output, weight, lightest) - initials / weight for output in range(loss.outputs())])
