"""Those that see a run's rows beside the model."""

from collections.abc import Callable

from streamlearn.batch import Batch
from streamlearn.features.derive import Deriver
from streamlearn.features.layout import Layout
from streamlearn.features.names import Names
from streamlearn.native.primitives import Array


class Observer:
    """Sees the first pass. Each method does nothing unless it is overridden."""

    # Whether a resumed run has to read the rows before its checkpoint again, for `passed`.
    needs_every_row = False

    def passed(self, batch: Batch) -> None:
        """See rows with their final features after the model has, even if it learned them before a checkpoint."""

    def learned(self, batch: Batch, predictions: Array) -> None:
        """See rows that an online model has just learned, with its predictions from before."""


class OnRows(Observer):
    """Calls a function with every row."""

    needs_every_row = True

    def __init__(self, function: Callable[[Batch], None]) -> None:
        self._function = function

    def passed(self, batch: Batch) -> None:
        self._function(batch)


class OnPredictions(Observer):
    """Calls a function with an online model's progressive predictions."""

    def __init__(self, function: Callable[[Batch, Array], None]) -> None:
        self._function = function

    def learned(self, batch: Batch, predictions: Array) -> None:
        self._function(batch, predictions)


class NameCollector:
    """Notes the names of features. It has to see the input itself, once and in order, since a spool has only hashes."""

    def __init__(self, layout: Layout, names: Names) -> None:
        self._deriver = Deriver(layout, named=True)
        self._names = names

    def add(self, rows: Batch) -> None:
        """Take rows before their interactions, from a `named` stream."""
        for batch in self._deriver(rows):
            self._names.add(batch)
