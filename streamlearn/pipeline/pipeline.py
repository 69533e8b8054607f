"""A model with all that it takes to turn input into its features, and what scores rows with it."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.derive import Deriver
from streamlearn.features.layout import Layout
from streamlearn.features.names import Names
from streamlearn.labels.target import Output, Target
from streamlearn.models.arrays import Arrays
from streamlearn.models.base import Model, new_model
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.pipeline.record import Record
from streamlearn.pipeline.vw_memory import VwMemory
from streamlearn.profiles.profile import Profile


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """A layout, a model, any names of its features, and what it knows of its input. They are saved together."""

    layout: Layout
    model: Model
    names: Names | None = None
    # What messages call it, which is the path of its file if it was loaded, and that file's checksum.
    source: str = "the model"
    checksum: str | None = None
    # What --resume needs beside the model.
    checkpoint: Arrays | None = None
    # What a Python estimator knows beside the model, as JSON values.
    estimator: Mapping[str, Any] | None = None
    record: Record = dataclasses.field(default_factory=Record)
    profile: Profile = dataclasses.field(default_factory=Profile)
    # Of a model that was imported from Vowpal Wabbit, or trained by `streamlearn vw`.
    vw: VwMemory | None = None

    def replace(self, **changes: Any) -> Self:
        """A pipeline with other parts, which shares the rest."""
        return dataclasses.replace(self, **changes)

    def with_arrays(self, arrays: Arrays) -> Self:
        """A pipeline with a model of its own, as this one's was when it gave these arrays."""
        model = new_model(self.model.settings, self.layout)
        model.restore(arrays)
        return self.replace(model=model)

    def detached(self, source: str) -> Self:
        """All that it has learned, without what only its file had, and under another name."""
        return self.replace(source=source, checksum=None, checkpoint=None, estimator=None)

    def scorer(self, threads: int = 1) -> "BatchScorer":
        """A scorer for one caller, which shares large batches out among so many threads."""
        return BatchScorer(self.layout, self.model, threads)

    def settings_json(self) -> dict[str, Any]:
        """Every setting by its name."""
        return self.layout.schema.to_json() | self.layout.features.to_json() | self.model.settings.to_json()

    @property
    def unused_target(self) -> Target:
        """How to read labels that predictions ignore. A line can't be parsed without them, and they may be words."""
        may_be_words = self.model.classes or self.model.output is Output.COORDINATES
        return Target.ANY if may_be_words and not self.layout.schema.is_table else Target.UNUSED


class BatchScorer:
    """Scores batches as readers give them. It has its own working memory, so many can share one model."""

    def __init__(self, layout: Layout, model: Model, threads: int) -> None:
        self._model = model
        self._deriver = Deriver(layout)
        self._scratch = Scratch(threads)

    def scores(self, rows: Batch) -> Iterator[tuple[Batch, Array]]:
        """Runs of the rows, with their final features and their predictions. Each run takes bounded memory."""
        for batch in self._deriver(rows):
            for part in self._model.parts(batch):
                runs = self._scratch.share_out(part, self._model.predict, self._model.cost)
                yield part, runs[0] if len(runs) == 1 else np.concatenate(runs)
