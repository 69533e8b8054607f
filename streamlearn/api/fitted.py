"""A trained model, with what its estimator knows beside it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.api.inputs import Input, Shape
from streamlearn.jobs.predict import unused_labels
from streamlearn.jobs.setup import Setup
from streamlearn.models.base import Output
from streamlearn.native.primitives import Array
from streamlearn.storage.models import HeldModel, SavedModel, put_together, take_apart

HELD_NAME = "the fitted model"


class Fitted:
    """`classes` are the labels as Python values. `implied` names the settings that the data chose, not a parameter."""

    def __init__(
        self, saved: SavedModel, shape: Shape, implied: Sequence[str] = (), classes: Sequence[Any] | None = None
    ) -> None:
        self.held, self.shape, self.implied, self.classes = HeldModel(HELD_NAME), shape, implied, classes
        self.held.saved = saved
        # Kernels run without the GIL, on scratch space that belongs to the model.
        self.lock = threading.Lock()

    @classmethod
    def of(cls, saved: SavedModel) -> "Fitted":
        notes = saved.estimator or {}
        shape = Shape(notes.get("width"), notes.get("names"))
        return cls(saved._replace(checkpoint=None), shape, list(notes.get("implied", ())), notes.get("classes"))

    @property
    def saved(self) -> SavedModel:
        notes = self.shape._asdict() | {"implied": self.implied, "classes": self.classes}
        return self.held.saved._replace(estimator=notes)

    def predict(self, rows: Input, keep: Callable[[Array], Array]) -> Array:
        """`keep` reduces the predictions of some rows to what is wanted of them."""
        saved = self.held.saved
        setup = Setup(rows.sources, rows.options | {"tag": ""}, self.held)
        batches = setup.open(unused_labels(saved))[1]
        with self.lock:
            parts = [keep(saved.model.predict(part)) for batch in batches for part in saved.model.parts(batch)]
        if parts:
            return np.concatenate(parts)
        names = saved.model.classes.names if saved.model.classes else saved.model.coordinate_names
        return keep(np.empty((0, len(names)) if saved.model.output in (Output.CLASSES, Output.COORDINATES) else 0))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a model file does."""
        with self.lock:
            return _unpickle, take_apart(self.saved)


def _unpickle(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Fitted:
    return Fitted.of(put_together(header, arrays, "the pickle"))
