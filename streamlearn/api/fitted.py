"""A trained model, with what its estimator knows beside it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.api.inputs import Shape
from streamlearn.features.layout import Layout
from streamlearn.labels.target import Output
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.storage import put_together, take_apart
from streamlearn.readers.rows import Rows
from streamlearn.settings.input import Reading


class Fitted:
    """`classes` are the labels as Python values. `implied` names the settings that the data chose, not a parameter."""

    def __init__(
        self, pipeline: Pipeline, shape: Shape, implied: Sequence[str] = (), classes: Sequence[Any] | None = None
    ) -> None:
        self.pipeline = pipeline.detached("the fitted model")
        self.shape = shape
        self.implied = implied
        self.classes = classes
        # Kernels run without the GIL, and `partial_fit` may resize the arrays that another thread's kernel reads.
        self.lock = threading.Lock()

    @classmethod
    def of(cls, stored: Pipeline) -> "Fitted":
        """The inverse of `to_store`. A command's model has no notes."""
        notes = stored.estimator or {}
        shape = Shape(notes.get("width"), notes.get("names"))
        return cls(stored, shape, list(notes.get("implied", ())), notes.get("classes"))

    def to_store(self) -> Pipeline:
        """The pipeline, with the rest as its notes."""
        return self.pipeline.replace(
            estimator=self.shape._asdict() | {"implied": self.implied, "classes": self.classes}
        )

    def predict(self, rows: Rows, layout: Layout, reading: Reading, keep: Callable[[Array], Array]) -> Array:
        """Predictions for rows of this layout. `keep` reduces those of some rows to what is wanted of them."""
        model = self.pipeline.model
        reading = reading.for_scoring()
        batches = rows.batches(layout.without_tags(), self.pipeline.unused_target, reading)
        scorer = self.pipeline.scorer(reading.parsers)
        with self.lock:
            parts = [keep(predictions) for batch in batches for _, predictions in scorer.scores(batch)]
        if parts:
            return np.concatenate(parts)
        names = model.classes.names if model.classes else model.coordinate_names
        return keep(np.empty((0, len(names)) if model.output in (Output.CLASSES, Output.COORDINATES) else 0))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a model file does."""
        with self.lock:
            return _unpickle, take_apart(self.to_store())


def _unpickle(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Fitted:
    return Fitted.of(put_together(header, arrays, "the pickle"))
