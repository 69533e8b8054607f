"""What a model needs of an optimizer.

An optimizer is a named tuple of hyperparameters whose methods kernels inline, so any model combines with any
optimizer. It works on a cell: a tuple of a weight and its state, each a float32 or a vector of them. A cell of zeros
stands for a feature that was never seen.
"""

from typing import Any, NamedTuple, Protocol, TypeAlias

from streamlearn.native.primitives import Lanes, Scalar

Cell: TypeAlias = tuple[Any, ...]
# A float32 counts exactly up to here.
STEP_CYCLE = 2**24


class Clock(NamedTuple):
    """Where training stands, as float32s."""

    rate: Scalar  # for the coming step
    elapsed: Scalar  # the sum of the rates of all earlier steps
    tick: Scalar  # the number of earlier steps, modulo STEP_CYCLE


class Optimizer(Protocol):
    def blank(self, zero: Lanes) -> Cell:
        """A cell with `zero` in every slot."""

    def catch_up(self, cell: Cell, clock: Clock) -> Cell:
        """The cell after the steps in which its feature was absent."""

    def step(self, cell: Cell, gradient: Lanes, clock: Clock) -> Cell:
        """The cell, already caught up, after one step."""

    def gain(self, cell: Cell) -> Lanes:
        """The cell's own multiple of the rate. It doesn't change while the feature is absent."""
