"""A gradient model as the columns of `model export`. docs/export.md gives the rule that scores a row from them."""

import math
from collections.abc import Mapping

import numpy as np

from streamlearn.losses.protocol import Rule, loss_of
from streamlearn.models.gradient.cells import clock_of, factor_cells, weight_cells
from streamlearn.models.gradient.descent import INITIALS, LIGHTEST, WEIGHT
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning


def unit_of(settings: Learning, arrays: Mapping[str, Array]) -> float:
    """What the weights' part of a score is multiplied by."""
    return float(_rule(settings, arrays).unit(arrays["totals"][WEIGHT]))


def gradient_parameters(settings: Learning, arrays: Mapping[str, Array], *, has_baseline: bool) -> dict[str, Array]:
    """A row for each output's baseline, at the indices -1, -2, ..., and then one for each bucket in use."""
    clock = clock_of(arrays["totals"])
    unit = unit_of(settings, arrays)
    baselines = baselines_of(settings, arrays) * has_baseline
    columns = {
        "index": np.append(-1 - np.arange(len(baselines)), arrays["indices"]),
        "scale": np.append(np.ones(len(baselines), np.float32), abs(arrays["buckets"][:, 0])),
        "weight": np.append(baselines, weight_cells(settings, arrays, clock)[:, 0] * np.float64(unit)),
    }
    if settings.factors:
        factors = factor_cells(settings, arrays, clock)[..., 0] * np.float32(math.sqrt(unit))
        columns |= factor_columns(settings, arrays, factors, len(baselines))
    return columns


def factor_columns(settings: Learning, arrays: Mapping[str, Array], factors: Array, baselines: int) -> dict[str, Array]:
    """The columns for buckets x fields x factors, below the rows of so many baselines."""
    fields = [f"{field:08x}_" for field in arrays["fields"]] if settings.model == "ffm" else [""]
    return {
        f"factor_{field}{number + 1}": np.pad(factors[:, place, number], (baselines, 0))
        for place, field in enumerate(fields)
        for number in range(factors.shape[2])
    }


def _rule(settings: Learning, arrays: Mapping[str, Array]) -> Rule:
    sums = arrays["labels"]
    rule = loss_of(settings).rule(np.zeros(len(sums), np.int64), has_baseline=True)
    rule.sums[:] = sums
    return rule


def baselines_of(settings: Learning, arrays: Mapping[str, Array]) -> Array:
    """Each output's score before any feature."""
    rule = _rule(settings, arrays)
    weight, lightest, initials = arrays["totals"][[WEIGHT, LIGHTEST, INITIALS]]
    if not weight:
        return np.zeros(rule.outputs())
    return np.array([rule.baseline(output, weight, lightest) - initials / weight for output in range(rule.outputs())])
