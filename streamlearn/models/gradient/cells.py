"""A gradient model's stored arrays as plain tables of cells, with no step left to catch up on.

docs/model-format.md gives the layout that this reads and writes.
"""

from collections.abc import Mapping

import numpy as np

from streamlearn.models.gradient.descent import ELAPSED, STEPS
from streamlearn.models.gradient.methods import factor_optimizer, weight_optimizer
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, load_like, store
from streamlearn.optimizers.protocol import STEP_CYCLE, Clock, Optimizer
from streamlearn.settings.learning import Learning

_BLOCK, _FIELD_ALIGNMENT = 8, 4


def clock_of(totals: Array) -> Clock:
    return Clock(np.float32(0), np.float32(totals[ELAPSED]), np.float32(int(totals[STEPS]) % STEP_CYCLE), np.float32(0))


def weight_cells(settings: Learning, arrays: Mapping[str, Array], clock: Clock) -> Array:
    """A new array of buckets x slots."""
    return _caught_up(arrays["buckets"][:, 1:], weight_optimizer(settings), clock)


def factor_cells(settings: Learning, arrays: Mapping[str, Array], clock: Clock) -> Array:
    """A new array of buckets x fields x factors x slots. An FM has one field."""
    optimizer = factor_optimizer(settings)
    slots = optimizer.slots()
    buckets, width = arrays["factors"].shape
    lanes = _lanes(settings, len(arrays["fields"]) if settings.model == "ffm" else 1)
    blocks = arrays["factors"].reshape(buckets, width // len(slots) // _BLOCK, len(slots), _BLOCK).swapaxes(2, 3)
    return _caught_up(blocks[:, lanes // _BLOCK, lanes % _BLOCK], optimizer, clock)


def stored_factors(settings: Learning, cells: Array) -> Array:
    """The array from which `factor_cells` would give these."""
    buckets, fields, _, slots = cells.shape
    lanes = _lanes(settings, fields)
    count = int(lanes.max(initial=-1)) // _BLOCK + 1
    blocks = np.zeros((buckets, count, slots, _BLOCK), np.float32)
    blocks.swapaxes(2, 3)[:, lanes // _BLOCK, lanes % _BLOCK] = cells
    return blocks.reshape(buckets, count * slots * _BLOCK)


def _lanes(settings: Learning, fields: int) -> Array:
    assert settings.factors
    starts = np.arange(fields) * (settings.factors + -settings.factors % _FIELD_ALIGNMENT)
    return starts[:, None] + np.arange(settings.factors)


def _caught_up(stored: Array, optimizer: Optimizer, clock: Clock) -> Array:
    cells = np.array(stored, np.float32, order="C")
    if cells.shape[-1] != len(optimizer.slots()):
        raise ValueError("its buckets don't fit its settings")
    if {"tick", "elapsed"} & set(optimizer.slots()):
        _catch_up(cells, optimizer, clock)
    return cells


@kernel
def _catch_up(cells: Array, optimizer: Optimizer, clock: Clock) -> None:
    blank = optimizer.blank(np.float32(0))
    for at in range(0, len(cells), len(blank)):
        store(cells, at, optimizer.catch_up(load_like(cells, at, blank), clock))
