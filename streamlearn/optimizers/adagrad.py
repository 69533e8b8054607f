"""AdaGrad (Duchi, Hazan and Singer, 2011)."""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, sqrt
from streamlearn.optimizers.penalty import penalized
from streamlearn.optimizers.protocol import FACTOR_EPSILON, Cell, Clock, Method
from streamlearn.optimizers.rounding import add


class AdaGrad(NamedTuple):
    """G += g^2, then w -= rate * g / sqrt(G + epsilon).

    With a tiny epsilon, a feature's first step is a whole `rate` however small its gradient, which overfits rare ids.
    """

    epsilon: np.float32 = np.float32(1)

    def slots(self) -> tuple[str, ...]:
        return "value", "squares"

    @inline
    def blank(self, zero: Lanes) -> Cell:
        return zero, zero

    @inline
    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        return cell

    @inline
    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        squares = add(cell[1], gradient * gradient, clock.dither)
        return add(cell[0], np.float32(0) - gradient * clock.rate / sqrt(squares + self.epsilon), clock.dither), squares

    @inline
    def gain(self, cell: Cell) -> Lanes:
        return np.float32(1) / sqrt(cell[1] + self.epsilon)


METHOD = Method(
    for_weights=lambda settings: penalized(AdaGrad(), settings),
    for_factors=lambda settings: AdaGrad(np.float32(FACTOR_EPSILON)),
    is_adaptive=True,
    splits_weights=True,
    # Thousands of copies in a run would drag the model to one label, where aggregated rows stand for a mix.
    longest_run=4.0,
)
