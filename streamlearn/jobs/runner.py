"""What `learn` is given: the training to do, a runner that feeds the rows, and observers that see them."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from streamlearn.features.layout import Layout
from streamlearn.jobs.observers import Observer
from streamlearn.jobs.passes import Passes
from streamlearn.jobs.trial import Trial
from streamlearn.readers.rows import Rows
from streamlearn.readers.stream import Counts
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import Plan

if TYPE_CHECKING:
    from streamlearn.jobs.backtest import Backtest


class Training(NamedTuple):
    """The rows to learn, and how to go over them."""

    rows: Rows
    reading: Reading
    plan: Plan = Plan()
    held_out: Rows | None = None
    # One batch of many, as `partial_fit` gives, says nothing of the labels or the model as a whole.
    is_partial: bool = False
    # Whether the trials are to be ranked, perhaps against those of another read.
    is_tuning: bool = False
    # Opens the backtest of the pipelines that are to read the rows by this layout.
    backtest: "Callable[[Layout], Backtest] | None" = None
    # Whether gates will need each file's loss, and the columns' figures over every row even after a checkpoint.
    judges_files: bool = False
    judges_columns: bool = False


class Runner(ABC):
    """Has trials learn the rows, in this process or in others."""

    # Those of the input, once it has been read.
    counts: Counts
    # Whether the trials' own models see every row, in one run. Otherwise no row can be kept aside for them.
    is_unbroken = False

    @abstractmethod
    def running(
        self, trials: Sequence[Trial], training: Training, observers: Sequence[Observer]
    ) -> contextlib.AbstractContextManager[None]:
        """The block in which passes are run. It may first take the trials back to where an earlier run left them."""

    @abstractmethod
    def run_pass(self, number: int, trials: Sequence[Trial]) -> None:
        """Have these trials learn every row. Passes count from 1."""

    def held_out(self) -> Passes | None:
        """The rows of the input that it keeps from the trials, to judge their passes."""
        return None

    def step(self) -> contextlib.AbstractContextManager[None]:
        """A block that changes a trial between passes."""
        return contextlib.nullcontext()

    def absences(self, trial: Trial) -> list[str]:
        """The warnings that a namespace was in no row."""
        return trial.deriver.absences()

    def figures(self) -> dict[str, Any]:
        """Its own part of --json."""
        return {}
