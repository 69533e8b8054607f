"""Where `evaluate` gets its predictions: from a model that is shown the rows, or one that reads them for itself."""

import dataclasses
import enum
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.features.derive import Deriver
from streamlearn.jobs.setup import Setup
from streamlearn.models.base import Output
from streamlearn.native.primitives import Array
from streamlearn.readers.labels import Labels
from streamlearn.readers.sources import STDIN


class Form(enum.Enum):
    """What a predictor gives for a row. Where it has no prediction, that is NaN."""

    PROBABILITY = enum.auto()  # that of the positive class
    SCORE = enum.auto()  # any number, which is higher for the positive class
    VERDICT = enum.auto()  # 1 for the positive class, 0 for the other, or ABSTAIN
    PROBABILITIES = enum.auto()  # one for each of `names`
    CLASS = enum.auto()  # a place in `names`, which grows, or ABSTAIN
    NUMBER = enum.auto()
    SCORE_OR_NUMBER = enum.auto()  # until the labels show which


_FORMS = {Output.PROBABILITY: Form.PROBABILITY, Output.CLASSES: Form.PROBABILITIES, Output.NUMBER: Form.NUMBER}


class Predictor(ABC):
    name: str
    form: Form
    names: list[str]

    @abstractmethod
    def take(self, batch: Batch) -> Array:
        """The predictions for the input's next rows, which have yet to get their interactions."""

    def finish(self) -> None:  # noqa: B027
        """Called when the input has ended."""


class ModelPredictor(Predictor):
    def __init__(self, setup: Setup, name: str) -> None:
        assert setup.saved
        self.name, self._model, self._deriver = name, setup.saved.model, Deriver(setup.features, setup.schema)
        if self._model.output not in _FORMS:
            raise SettingsError(f"{name} gives coordinates, which have no right answer to be judged by")
        self.form, self.names = (
            _FORMS[self._model.output],
            list(self._model.classes.names if self._model.classes else ()),
        )

    def take(self, batch: Batch) -> Array:
        return np.concatenate([self._model.predict(derived) for derived in self._deriver(batch)])


class _SecondReading(ModelPredictor):
    def __init__(self, setup: Setup, name: str) -> None:
        super().__init__(setup, name)
        if any(path == STDIN or not Path(path).is_file() for path in setup.paths):
            raise SettingsError(
                f"--baseline {name} has to read the rows for itself, so they must be in files, not a pipe"
            )
        parts = (part for batch in setup.open_stream(Labels.ANY) for part in self._model.parts(batch))
        self._blocks: Iterator[Array] = map(super().take, parts)
        self._held: list[Array] = []

    def take(self, batch: Batch) -> Array:
        while sum(map(len, self._held)) < batch.rows:
            if (block := next(self._blocks, None)) is None:
                raise DataError(f"{batch.place(0)}: the input gave the baseline fewer rows; was it changed meanwhile?")
            self._held.append(block)
        taken, *self._held = np.split(np.concatenate(self._held), [batch.rows])
        return taken

    def finish(self) -> None:
        if sum(map(len, self._held)) or next(self._blocks, None) is not None:
            raise DataError("the input gave the baseline more rows; was it changed meanwhile?")


def baseline_predictor(baseline: Setup, name: str, main: Setup) -> Predictor:
    """The rows are read twice only if the two models hash them differently."""

    def hashing(setup: Setup) -> tuple[object, ...]:
        spec = setup.features
        schema = dataclasses.replace(setup.schema, tag=None) if setup.schema.is_table else None
        return schema, spec.hash, spec.hash_seed, spec.noconstant, spec.bin

    return (ModelPredictor if hashing(baseline) == hashing(main) else _SecondReading)(baseline, name)
