"""Chooses which buckets a compact model keeps, and how finely it rounds them.

Both follow from a limit on the mean square of the change in a row's score. To second order, the loss then grows by half
of that times its curvature (as in LeCun, Denker and Solla, 1989).
"""

import math

import numpy as np

from streamlearn.features.layout import Layout
from streamlearn.models.compact import model as compact
from streamlearn.models.compact.model import CompactModel
from streamlearn.models.compact.packing import LARGEST_CODE, LARGEST_SCALE, Codes, scale_values
from streamlearn.models.compact.usage import Usage, usage_of
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import CompactSettings

# How far each may move a score, as a root mean square: in logarithms, or as a share of the model's error.
_DROPPING, _ROUNDING = 0.005, 0.001
# A shift of every score counts this many times, since it costs far more wherever the model is not calibrated.
_SHIFT_PENALTY = 5
# A feature in this share of the rows is kept whatever its weight, so that --explain doesn't call it unseen.
_COMMON = 0.001
_MOST_SCALE_ROUNDING = 1 + 2**-7


def compacted(model: HashedModel, layout: Layout) -> CompactModel:
    """The compact form of a linear model or a factorization machine."""
    arrays, columns = model.arrays(), model.parameters()
    usage = usage_of(model, arrays)
    outputs = np.count_nonzero(columns["index"] < 0)
    unit = usage.error if model.loss.has_noise else 1.0
    scales, growth = _rounded_scales(columns["scale"][outputs:])
    weights = columns["weight"][outputs:] * growth
    factors = np.zeros((len(weights), 0), np.float32)
    factor_names = [name for name in columns if name.startswith("factor_")]
    if factor_names:
        factors = np.column_stack([columns.pop(name)[outputs:] for name in factor_names]) * growth[:, None]

    # A feature's factors meet the sum of the other features' factors, whose square is at most about this.
    lengths = np.einsum("ij,ij->i", factors, factors, dtype=np.float64)
    partners = usage.features * lengths.max(initial=0)
    effects = weights**2 + lengths * partners / max(len(factor_names), 1)
    is_kept, moved = _kept(usage, weights, effects, (_DROPPING * unit) ** 2)

    weight_codes, weight_step = _rounded(weights[is_kept], usage.features, _ROUNDING * unit)
    factor_codes, factor_step = _rounded(factors[is_kept], usage.features * partners, _ROUNDING * unit)
    moved += usage.features * (weight_step**2 + partners * factor_step**2) / 12
    codes = Codes(arrays["indices"][is_kept], scales[is_kept], weight_codes, factor_codes)

    totals = np.zeros(compact.TOTALS)
    totals[[compact.ROWS, compact.USED, compact.KEPT]] = model.rows, len(weights), len(weight_codes)
    totals[[compact.WEIGHT_STEP, compact.FACTOR_STEP]] = weight_step, factor_step
    totals[compact.EXTRA_LOSS] = model.loss.extra(moved, usage.error, model.class_weights(), model.facts())
    result = CompactModel(CompactSettings.restore(model.settings.to_json()), layout)
    # The classes, the fields, and what it knows of a table's numbers stay as they are.
    unchanged = {name: arrays.get(name, blank) for name, blank in result.arrays().items()}
    result.restore(unchanged | codes.packed() | {"totals": totals, "baselines": columns["weight"][:outputs]})
    return result


def _rounded_scales(scales: Array) -> tuple[Array, Array]:
    """Each scale rounded up to 16 bits, and what makes up for that in its weight. The default learner's are exact."""
    rounded = np.clip((scales.view(np.uint32) + 0xFFFF) >> 16, 1, LARGEST_SCALE).astype(np.uint16)
    return rounded, scale_values(rounded) / np.maximum(scales, scale_values(rounded) / np.float32(_MOST_SCALE_ROUNDING))


def _kept(usage: Usage, weights: Array, effects: Array, limit: float) -> tuple[Array, float]:
    """Which buckets stay, and the mean square by which the others moved a score.

    `effects` is the square of what each adds to the score of a row that has it. The cheapest go first.
    """
    rare = np.flatnonzero((usage.shares < _COMMON) | ((effects == 0) & (usage.shares == 1)))
    costs = (usage.shares * effects)[rare]
    order = costs.argsort(kind="stable")
    # Where one class is rare, small weights mostly have one sign, and dropping them shifts every score.
    shifts = (usage.shares * weights)[rare[order]].cumsum()
    moved = np.maximum.accumulate(np.append(0, costs[order].cumsum() + (_SHIFT_PENALTY * shifts) ** 2))
    dropped = int(moved.searchsorted(limit, "right")) - 1
    is_kept = np.ones(len(weights), bool)
    is_kept[rare[order[:dropped]]] = False
    return is_kept, float(moved[dropped])


def _rounded(numbers: Array, exposure: float, limit: float) -> tuple[Array, float]:
    """Codes and their step, which is the widest that moves a score by `limit`, if 16 bits can be that fine.

    A rounding error has a mean square of step^2 / 12, and a score gets `exposure` times that.
    """
    largest = float(abs(numbers).max(initial=0))
    if not largest:
        return np.zeros(numbers.shape, np.int16), 0.0
    wanted = limit * math.sqrt(12 / exposure) if exposure else 0.0
    # Numbers that are all small get 8 bits even so, which costs little.
    step = max(min(wanted, largest / 2**7), largest / LARGEST_CODE)
    return np.rint(numbers / np.float64(step)).astype(np.int16), step
