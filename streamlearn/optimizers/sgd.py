"""Stochastic gradient descent."""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes
from streamlearn.optimizers.penalty import penalized
from streamlearn.optimizers.protocol import Cell, Clock, Method
from streamlearn.optimizers.rounding import add


class Sgd(NamedTuple):
    """w -= rate * g. The rate's schedule is the caller's."""

    one: np.float32 = np.float32(1)

    def slots(self) -> tuple[str, ...]:
        return ("value",)

    @inline
    def blank(self, zero: Lanes) -> Cell:
        return (zero,)

    @inline
    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        return cell

    @inline
    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        return (add(cell[0], np.float32(0) - gradient * clock.rate, clock.dither),)

    @inline
    def gain(self, cell: Cell) -> Lanes:
        return self.one


METHOD = Method(
    for_weights=lambda settings: penalized(Sgd(), settings), for_factors=lambda settings: Sgd(), splits_weights=True
)
