"""A posterior as `model info` and `model export` show it. docs/export.md gives the rule that scores a row from them."""

import math
from typing import Any

import numpy as np

from streamlearn.features.groups import GROUP_SHIFT, LETTER_BITS, PART_BITS, PART_NAMES, column_of
from streamlearn.features.layout import Layout
from streamlearn.models.arrays import Arrays
from streamlearn.models.gradient.cells import factor_cells
from streamlearn.models.gradient.parameters import baselines_of, factor_columns, unit_of
from streamlearn.models.posterior import centres
from streamlearn.models.posterior.beliefs import EVIDENCE, PRECISION
from streamlearn.models.posterior.loop import NOISE, UNIT, trust, usual_prior
from streamlearn.models.posterior.merging import NO_CLOCK, groups_of, scales_of
from streamlearn.models.posterior.priors import LONGEST_MEMORY, MEMORY, PRIOR, Priors
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning
from streamlearn.settings.spelling import write_letters

# A memory this close to the longest is only wandering below it.
_FORGETS_BELOW = LONGEST_MEMORY / 4


def posterior_parameters(settings: Learning, arrays: Arrays, priors: Priors, *, has_baseline: bool) -> dict[str, Array]:
    """A row for each output's baseline, at the indices -1, -2, ..., and then one for each bucket in use."""
    totals, buckets = arrays["totals"], arrays["buckets"]
    baselines = baselines_of(settings, arrays) * has_baseline
    precisions = buckets[:, PRECISION].astype(np.float64)
    variances = 1 / (precisions + priors.records[groups_of(buckets), PRIOR] * usual_prior(totals))
    weights = buckets[:, EVIDENCE] * variances * totals[UNIT]
    before = (len(baselines), 0)
    columns = {
        "index": np.append(-1 - np.arange(len(baselines)), arrays["indices"]),
        "scale": np.pad(scales_of(buckets), before, constant_values=1),
        "weight": np.append(baselines, weights),
        "deviation": np.pad(np.sqrt(variances * totals[NOISE]) * totals[UNIT], before),
        # The root of twice the loss that the rows would gain without the feature.
        "strength": np.pad(abs(weights) * np.sqrt(precisions), before),
    }
    if settings.factors:
        size = np.float32(math.sqrt(unit_of(settings, arrays) * trust(totals)))
        columns |= factor_columns(settings, arrays, factor_cells(settings, arrays, NO_CLOCK)[..., 0] * size, before[0])
    return columns


def group_facts(layout: Layout, arrays: Arrays) -> list[dict[str, Any]]:
    """For each group: the deviation that its prior allows a weight, and its memory, or None if it hardly forgets."""
    totals, facts = arrays["totals"], []
    for namespace, record in zip(arrays["group_ids"].tolist(), arrays["group_records"], strict=True):
        deviation = math.sqrt(totals[NOISE] / (record[PRIOR] * usual_prior(totals))) * totals[UNIT]
        memory = float(record[MEMORY]) if record[MEMORY] < _FORGETS_BELOW else None
        facts.append({"name": _group_name(layout, namespace), "prior_deviation": float(deviation), "memory": memory})
    return facts


def number_facts(layout: Layout, arrays: Arrays) -> dict[str, Any]:
    """What scoring a table's numbers takes: each column's range, or under --numeric how it is standardized."""
    numbers: dict[str, dict[str, float]] = {}
    for name, (lowest, highest) in zip(layout.kinds, arrays["ranges.ends"].tolist(), strict=False):
        if lowest <= highest:
            numbers[name] = {"lowest": lowest, "highest": highest}
    for name, state in zip(layout.kinds, arrays["centres"].tolist(), strict=False):
        if state[centres.COUNT]:
            numbers[name] = {"centre": state[centres.CENTRE], "spread": state[centres.SPREAD]} | centres.sentinels(
                state
            )
    return {"numbers": numbers} if numbers else {}


def _group_name(layout: Layout, namespace: int) -> str:
    letter = namespace & LETTER_BITS
    if not namespace:
        return "constant"
    if not letter:
        return f"interaction {namespace >> 16:04x}"
    if layout.is_fine:
        return f"{list(layout.kinds)[column_of(namespace)]}: {PART_NAMES[(namespace & PART_BITS) >> GROUP_SHIFT]}"
    columns = {its_id: name for name, its_id in layout.namespaces.items()}
    return columns.get(namespace, f"namespace {write_letters(chr(letter))} {namespace >> 16:04x}")
