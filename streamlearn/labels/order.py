"""Tells from the labels alone whether the latest rows were sorted, which leaves an online model at their last label.

Among mixed rows, a row whose label has the share p is followed by another label with the chance 1 - p. A cumulative sum
(Page, 1954) gains that chance at every row, and loses `_SORTED_RATIO` at every change that does come. It is high only
if the latest rows changed their label that many times less often than chance. Drift moves the shares, or what the
features mean, and the labels go on changing.

Numbers are grouped by the side of their mean that they are on, and for them a change is a turn from rising to falling.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array, maximum, where

_SORTED_RATIO = 20
# In changes that failed to come. A block's pull on the model falls with the root of the rows before it.
_LEAST_EVIDENCE, _EVIDENCE_PER_ROOT_ROW = 40, 0.2
_SIDES = 3
# The places in the state. The last two are the chances and the changes up to where the evidence began.
_ROWS, _EVIDENCE, _LAST, _DIRECTION, _MEAN, _CHANCES, _CHANGES, _EARLIER_CHANCES, _EARLIER_CHANGES = range(9)


class LabelOrder:
    """Watches the labels that a model learns. What it finds doesn't depend on where batches end."""

    def __init__(self, earlier_rows: Array | None) -> None:
        """`earlier_rows` counts each class's rows that the model has already learned. It is None for numbers."""
        self._are_numbers = earlier_rows is None
        self._counts = np.zeros(_SIDES) if earlier_rows is None else earlier_rows.astype(np.float64)
        self._state = np.zeros(9)
        self._state[_ROWS] = self._counts.sum()

    def add(self, targets: Array) -> None:
        """Watch the next rows' numbers, or their classes counted from 0. A class of -1 is the negative one, 0."""
        if not self._are_numbers and targets.max(initial=-1) >= len(self._counts):
            self._counts = np.pad(self._counts, (0, int(targets.max()) + 1 - len(self._counts)))
        _watch(np.ascontiguousarray(targets, np.float64), self._are_numbers, self._counts, self._state)

    @property
    def is_sorted(self) -> bool:
        """Whether the rows so far end in a sorted stretch, or in a block of one label."""
        state = self._state
        # A time series always has long runs, so it needs that much more evidence.
        clumping = max((state[_EARLIER_CHANCES] + 1) / (state[_EARLIER_CHANGES] + 1), 1)
        needed = max(_LEAST_EVIDENCE, _EVIDENCE_PER_ROOT_ROW * math.sqrt(state[_ROWS]))
        return bool(state[_EVIDENCE] > needed * clumping**2)

    def state(self) -> dict[str, Any]:
        """JSON values, for a checkpoint."""
        return {"counts": self._counts.tolist(), "state": self._state.tolist()}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from an earlier `state`."""
        self._counts = np.array(state["counts"], np.float64)
        self._state = np.array(state["state"], np.float64)


@kernel
def _watch(targets: Array, are_numbers: bool, counts: Array, state: Array) -> None:
    rows, evidence, last = state[_ROWS], state[_EVIDENCE], state[_LAST]
    direction, mean, chances, changes = state[_DIRECTION], state[_MEAN], state[_CHANCES], state[_CHANGES]
    earlier_chances, earlier_changes = state[_EARLIER_CHANCES], state[_EARLIER_CHANGES]
    for row in range(len(targets)):
        target = targets[row] if are_numbers else maximum(targets[row], 0.0)
        rows += 1
        group = np.int64(target)
        changed = target != last
        if are_numbers:
            mean += (target - mean) / rows
            group = 1 + np.int64(target > mean) - np.int64(target < mean)
        counts[group] += 1
        chance = 1 - counts[group] / rows
        if are_numbers and changed:
            step = math.copysign(1, target - last)
            changed = step == -direction
            direction = step
            chance = 0.5
        last = target
        chances += chance
        changes += changed
        evidence = maximum(evidence + (chance - _SORTED_RATIO * changed), 0.0)
        earlier_chances = where(evidence > 0, earlier_chances, chances)
        earlier_changes = where(evidence > 0, earlier_changes, changes)
    state[_ROWS], state[_EVIDENCE], state[_LAST] = rows, evidence, last
    state[_DIRECTION], state[_MEAN], state[_CHANCES], state[_CHANGES] = direction, mean, chances, changes
    state[_EARLIER_CHANCES], state[_EARLIER_CHANGES] = earlier_chances, earlier_changes
