"""Where `evaluate` gets its predictions: from a model that is shown the rows, or one that reads them for itself."""

import enum
from abc import ABC, abstractmethod

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.features.layout import Layout
from streamlearn.labels.target import Output, Target
from streamlearn.losses.protocol import Loss
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading


class Form(enum.Enum):
    """What a predictor gives for a row. Where it has no prediction, that is NaN."""

    PROBABILITY = enum.auto()  # that of the positive class
    SCORE = enum.auto()  # any number, which is higher for the positive class
    BINARY_CLASS = enum.auto()  # 1 for the positive class, 0 for the other, or ABSTAIN
    PROBABILITIES = enum.auto()  # one for each of `names`
    CLASS = enum.auto()  # a place in `names`, which grows, or ABSTAIN
    NUMBER = enum.auto()
    SCORE_OR_NUMBER = enum.auto()  # until the labels show which


_FORMS = {
    Output.PROBABILITY: Form.PROBABILITY,
    Output.SCORE: Form.SCORE,
    Output.CLASSES: Form.PROBABILITIES,
    Output.NUMBER: Form.NUMBER,
}


def unusual(loss: object) -> Loss | None:
    """The loss, unless its figure is one that every evaluation of its problem has."""
    return loss if isinstance(loss, Loss) and loss.key not in ("log_loss", "rmse") else None


class Predictor(ABC):
    """Gives each row's prediction, in its `form`. `names` are those of its classes."""

    name: str
    form: Form
    names: list[str]
    # The one that they are meant for, if it is `unusual`.
    loss: Loss | None = None

    @abstractmethod
    def take(self, batch: Batch) -> Array:
        """The predictions for the input's next rows, which have yet to get their interactions."""

    def finish(self) -> None:  # noqa: B027
        """Refuse predictions that are left over, now that the input has ended."""


class ModelPredictor(Predictor):
    """A model that is shown the rows."""

    def __init__(self, pipeline: Pipeline, threads: int = 1) -> None:
        model = pipeline.model
        self.name = pipeline.source
        self._scorer = pipeline.scorer(threads)
        if model.output not in _FORMS:
            raise SettingsError(f"{self.name} gives coordinates, which have no right answer to be judged by")
        self.form = _FORMS[model.output]
        self.loss = unusual(getattr(model, "loss", None))
        self.names = list(model.classes.names) if model.classes else []

    def take(self, batch: Batch) -> Array:
        return np.concatenate([predictions for _, predictions in self._scorer.scores(batch)])


class _SecondReading(ModelPredictor):
    """A baseline that reads the rows for itself, because it hashes them otherwise than the model."""

    def __init__(self, pipeline: Pipeline, rows: Files, reading: Reading) -> None:
        super().__init__(pipeline, reading.parsers)
        if rows.has_pipe:
            raise SettingsError(
                f"--baseline {self.name} has to read the rows for itself, so they must be in files, not a pipe"
            )
        batches = rows.batches(pipeline.layout, Target.ANY, reading)
        self._blocks = (predictions for batch in batches for _, predictions in self._scorer.scores(batch))
        self._held: list[Array] = []

    def take(self, batch: Batch) -> Array:
        while sum(map(len, self._held)) < batch.rows:
            block = next(self._blocks, None)
            if block is None:
                raise DataError(f"{batch.place(0)}: the input gave the baseline fewer rows; was it changed meanwhile?")
            self._held.append(block)
        taken, *self._held = np.split(np.concatenate(self._held), [batch.rows])
        return taken

    def finish(self) -> None:
        if sum(map(len, self._held)) or next(self._blocks, None) is not None:
            raise DataError("the input gave the baseline more rows; was it changed meanwhile?")


def baseline_predictor(baseline: Pipeline, main: Layout, rows: Files, reading: Reading) -> Predictor:
    """The predictor for --baseline. The rows are read twice only if its layout hashes them otherwise than `main`."""

    def hashing(layout: Layout) -> tuple[object, ...]:
        columns = (layout.without_tags().schema, layout.kinds) if layout.schema.is_table else None
        return columns, layout.hashing

    if hashing(baseline.layout) == hashing(main):
        return ModelPredictor(baseline, reading.parsers)
    return _SecondReading(baseline, rows, reading)
