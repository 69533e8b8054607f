"""One step for many rows."""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, where
from streamlearn.optimizers.protocol import Cell, Clock, Optimizer
from streamlearn.optimizers.rounding import add


class Minibatch(NamedTuple):
    """Sums a step's gradients, and takes the step when the cell is next read, so no list of touched cells is needed.

    The inner cell is followed by that sum, and by the rate and the number of its step.
    """

    inner: Optimizer

    def slots(self) -> tuple[str, ...]:
        return *self.inner.slots(), "pending", "rate", "tick"

    @inline
    def blank(self, zero: Lanes) -> Cell:
        return self.inner.blank(zero) + (zero, zero, zero)  # noqa: RUF005 (Numba can't unpack into a tuple)

    @inline
    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        pending, rate, last = cell[-3:]
        due = where(last == clock.tick, np.float32(0), pending)
        inner = self.inner.catch_up(
            self.inner.step(cell[:-3], due, Clock(rate, clock.elapsed, last, np.float32(0))), clock
        )
        return inner + (pending - due, rate, last + (clock.tick - last))  # noqa: RUF005

    @inline
    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        return cell[:-3] + (add(cell[-3], gradient, clock.dither), cell[-2] * np.float32(0) + clock.rate, cell[-1])  # noqa: RUF005

    @inline
    def gain(self, cell: Cell) -> Lanes:
        return self.inner.gain(cell[:-3])
