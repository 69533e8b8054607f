"""Gradient descent with momentum (Polyak, 1964), at a cost per active feature."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, where
from streamlearn.optimizers.decay import decay
from streamlearn.optimizers.penalty import penalized
from streamlearn.optimizers.protocol import STEP_CYCLE, Cell, Clock, Method, Optimizer
from streamlearn.optimizers.rounding import add
from streamlearn.optimizers.sgd import Sgd
from streamlearn.settings.learning import Learning


class Momentum(NamedTuple):
    """u = beta * u - rate * g, then w += u, for every weight at every step.

    A cell is the weight at the start of the step that last touched it, that step's velocity, and its number. The
    coasting since then is a geometric series.
    """

    friction: np.float32  # -log(beta)
    reach: np.float32  # 1 / (1 - beta)

    def slots(self) -> tuple[str, ...]:
        return "value", "velocity", "tick"

    @inline
    def blank(self, zero: Lanes) -> Cell:
        return zero, zero, zero

    @inline
    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        weight, velocity, last = cell
        steps = clock.tick - last
        amount = where(steps < 0, steps + np.float32(STEP_CYCLE), steps) * self.friction
        kept, mean_kept = decay(amount)
        coasted = add(weight, velocity * (amount * mean_kept * self.reach), clock.dither)
        return coasted, velocity * kept, last + steps

    @inline
    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        return cell[0], cell[1] - gradient * clock.rate, cell[2]

    @inline
    def gain(self, cell: Cell) -> Lanes:
        return self.reach


def _build(settings: Learning) -> Optimizer:
    if not settings.momentum:
        return Sgd()
    return Momentum(np.float32(-math.log(settings.momentum)), np.float32(1 / (1 - settings.momentum)))


METHOD = Method(for_weights=lambda settings: penalized(_build(settings), settings), for_factors=_build)
