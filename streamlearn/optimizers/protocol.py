"""What a model needs of an optimizer.

An optimizer is a named tuple of hyperparameters whose methods kernels inline, so any model combines with any
optimizer. It works on a cell: a tuple of a weight and its state, each a float32 or a vector of them. A cell of zeros
stands for a feature that was never seen.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from streamlearn.native.primitives import Array, Lanes, Scalar
from streamlearn.settings.learning import Learning

Cell: TypeAlias = tuple[Any, ...]
# A float32 counts exactly up to here.
STEP_CYCLE = 2**24
# Factors leave their symmetric start slowly, so their rate has to last longer than the weights'.
FACTOR_EPSILON = 10.0


class Clock(NamedTuple):
    """Where training stands, as float32s."""

    rate: Scalar  # for the coming step
    elapsed: Scalar  # the sum of the rates of all earlier steps
    tick: Scalar  # the number of earlier steps, modulo STEP_CYCLE
    dither: Scalar  # for `rounding.add`


class Optimizer(Protocol):
    def slots(self) -> tuple[str, ...]:
        """What each float of a cell holds. A merge averages them, but sets `tick` and `elapsed` from the clock."""

    def blank(self, zero: Lanes) -> Cell:
        """A cell with `zero` in every slot."""

    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        """The cell after the steps in which its feature was absent."""

    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        """The cell, already caught up, after one step."""

    def gain(self, cell: Cell) -> Lanes:
        """The cell's own multiple of the rate. It doesn't change while the feature is absent."""


class Method(NamedTuple):
    """What --optimizer chooses: the optimizers for a model's settings, and how a learner has to treat them."""

    for_weights: Callable[[Learning], Optimizer]
    # Factors start near zero, where an L1 penalty would hold them, so this one has no penalties.
    for_factors: Callable[[Learning], Optimizer]
    # Whether each weight has a rate of its own, which shrinks as it learns.
    is_adaptive: bool = False
    # Whether a heavy row is learned in several steps. Each must show in the next score, and need no steady rate.
    splits_weights: bool = False
    # The most copies that a heavy row stands for. Any further weight multiplies their gradients.
    longest_run: float = math.inf
    # Mends the averaged cells of merged models, given their rates.
    after_merge: Callable[[Array, Array | float, Learning], None] | None = None
