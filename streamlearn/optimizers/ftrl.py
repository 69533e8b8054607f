"""FTRL-Proximal (McMahan and others, 2013), whose L1 penalty leaves weights at exactly zero."""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Lanes, maximum, minimum, sqrt
from streamlearn.optimizers import adagrad
from streamlearn.optimizers.protocol import Cell, Clock, Method
from streamlearn.optimizers.rounding import add
from streamlearn.settings.learning import Learning


class Ftrl(NamedTuple):
    """A cell is w, n and alpha * z, where alpha is the rate. Keeping z times alpha lets the rate change on the way."""

    l1: np.float32
    l2: np.float32
    beta: np.float32 = np.float32(1)

    def slots(self) -> tuple[str, ...]:
        return "value", "squares", "pull"

    @inline
    def blank(self, zero: Lanes) -> Cell:
        return zero, zero, zero

    @inline
    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        return cell

    @inline
    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        squares = add(cell[1], gradient * gradient, clock.dither)
        root, threshold = sqrt(squares), clock.rate * self.l1
        pull = add(cell[2], gradient * clock.rate, clock.dither) - (root - sqrt(cell[1])) * cell[0]
        weight = (minimum(maximum(pull, np.float32(0) - threshold), threshold) - pull) / (
            self.beta + root + clock.rate * self.l2
        )
        return weight, squares, pull

    @inline
    def gain(self, cell: Cell) -> Lanes:
        return np.float32(1) / (self.beta + sqrt(cell[1]))


def _match_pull(cells: Array, rates: Array | float, settings: Learning) -> None:
    """FTRL works each weight out afresh from its pull, so the pull has to be the one that gives the merged weight."""
    weights, squares, pulls = cells.T[:3]
    threshold = rates * settings.l1
    wanted = -weights * (1 + np.sqrt(squares) + rates * settings.l2) - np.sign(weights) * rates * settings.l1
    pulls[:] = np.where(weights != 0, wanted, np.clip(pulls, -threshold, threshold))


METHOD = Method(
    for_weights=lambda settings: Ftrl(np.float32(settings.l1), np.float32(settings.l2)),
    for_factors=adagrad.METHOD.for_factors,
    is_adaptive=True,
    after_merge=_match_pull,
)
