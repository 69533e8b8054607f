"""L1 and L2 penalties on every weight at every row, at a cost per active feature."""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, absolute, maximum, where
from streamlearn.optimizers.decay import decay
from streamlearn.optimizers.protocol import Cell, Clock, Optimizer
from streamlearn.settings.learning import Learning


class Penalized(NamedTuple):
    """Between its gradient steps, a weight follows dw/dt = -l2 * w - l1 * sign(w), where t advances by its own rate.

    That equation has a closed solution, so one catch-up equals shrinking the weight at every row. The cell's last
    slot is the time of its last catch-up; rounding it loses nothing, because the differences telescope.
    """

    inner: Optimizer
    l1: np.float32
    l2: np.float32

    def slots(self) -> tuple[str, ...]:
        return *self.inner.slots(), "elapsed"

    @inline
    def blank(self, zero: Lanes) -> Cell:
        return self.inner.blank(zero) + (zero,)  # noqa: RUF005 (Numba can't unpack into a tuple)

    @inline
    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        inner = self.inner.catch_up(cell[:-1], clock)
        time = (clock.elapsed - cell[-1]) * self.inner.gain(inner)
        kept, mean_kept = decay(time * self.l2)
        size = maximum(absolute(inner[0]) * kept - time * self.l1 * mean_kept, 0)
        now = maximum(cell[-1], clock.elapsed)
        return (where(inner[0] < 0, np.float32(0) - size, size),) + inner[1:] + (now,)  # noqa: RUF005

    @inline
    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        return self.inner.step(cell[:-1], gradient, clock) + (cell[-1],)  # noqa: RUF005

    @inline
    def gain(self, cell: Cell) -> Lanes:
        return self.inner.gain(cell[:-1])


def penalized(inner: Optimizer, settings: Learning) -> Optimizer:
    """The optimizer under --l1 and --l2, which cost nothing where both are 0."""
    if not settings.l1 and not settings.l2:
        return inner
    return Penalized(inner, np.float32(settings.l1), np.float32(settings.l2))
