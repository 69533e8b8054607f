"""What VW's labels and predictions look like under some flags. One form is for numbers, and one for classes."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.labels.target import Target
from streamlearn.models.online import FLOAT32_MAX, OnlineModel
from streamlearn.models.scratch import Scratch
from streamlearn.models.vw.model import VwModel
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.vw.clues import LOG_RANGE
from streamlearn.pipeline.vw_memory import VwMemory

# How near to 0 or 1 a float's probability can come.
_LEAST_SHARE = 1e-16
_log = logging.getLogger(__name__)


def logit(probabilities: Array) -> Array:
    scores: Array = np.log(np.maximum(probabilities, _LEAST_SHARE) / np.maximum(1 - probabilities, _LEAST_SHARE))
    return scores


class Scored(NamedTuple):
    """Some rows with VW's labels and weights, and what the model made of them."""

    rows: Batch
    raw: Array  # what -r is made from
    predictions: Array  # what -p is made from


class Form(ABC):
    """Stands between VW's rows and a native model, which is that of `pipeline`."""

    target: Target
    # The model's outputs, in the order in which VW lists them.
    order: Array = np.zeros(1, np.intp)

    def __init__(self, line: CommandLine, pipeline: Pipeline) -> None:
        self.line = line
        self.use(pipeline)
        self._warned: set[str] = set()
        self._class_weights = {label: each[label] for each in line.get("classweight", ()) for label in each}

    @property
    def model(self) -> OnlineModel:
        assert isinstance(self.pipeline.model, OnlineModel)
        return self.pipeline.model

    def use(self, pipeline: Pipeline) -> None:
        """Go on with this pipeline."""
        self.pipeline = pipeline
        # A model that learns by VW's rule has the very scores that VW would print.
        self.has_rule = isinstance(pipeline.model, VwModel)
        if isinstance(pipeline.model, VwModel):
            pipeline.model.gives_raw_scores = True

    def memory(self) -> VwMemory:
        """What a model that is saved now has to keep."""
        lowest, highest = self.model.score_range if isinstance(self.model, VwModel) else LOG_RANGE
        return VwMemory(self.line.kept_words(), lowest, highest)

    def weighted(self, rows: Batch) -> Batch:
        """The rows with their weights under --classweight."""
        if not self._class_weights:
            return rows
        labels, weights = self._whole_labels(rows), rows.importances.astype(np.float64)
        for label, factor in self._class_weights.items():
            weights[labels == label] *= factor
        return rows._replace(importances=np.minimum(weights, FLOAT32_MAX).astype(np.float32))

    def runs(self, rows: Batch) -> Iterator[Batch]:
        """The rows to learn, in runs between which `pipeline` may change."""
        yield rows

    def log_losses(self, scored: Scored) -> Array | None:
        """Each row's multiclass log loss, if VW would report it."""
        return None

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning(message)

    @abstractmethod
    def targets(self, rows: Batch) -> Array:
        """The labels as the model learns them. One that it can't learn raises a DataError."""

    @abstractmethod
    def score(self, rows: Batch, scratch: Scratch) -> Array:
        """The model's outputs for rows with their final features, as `scored` takes them."""

    @abstractmethod
    def outputs(self, predictions: Array) -> Array:
        """The same, from the model's own predictions."""

    @abstractmethod
    def scored(self, rows: Batch, outputs: Array, is_learned: Array | None = None) -> Scored:
        """VW's predictions for the next rows, of which some may have just been learned."""

    @abstractmethod
    def limited_scores(self, scored: Scored) -> Array:
        """Rows x outputs, within their range and before the link."""

    @abstractmethod
    def losses(self, scored: Scored) -> Array:
        """Each row's loss as VW reports it, before its weight. That of a row without a label means nothing."""

    @abstractmethod
    def lines(self, scored: Scored) -> memoryview:
        """The text of -p."""

    @abstractmethod
    def raw_lines(self, scored: Scored) -> memoryview:
        """The text of -r."""

    @abstractmethod
    def cells(self, scored: Scored, row: int) -> tuple[str, str]:
        """A labelled row's label, and its prediction, for the table of progress."""

    @abstractmethod
    def _whole_labels(self, rows: Batch) -> Array:
        """The labels as --classweight names them."""
