"""A pipeline as it learns, with what the run has found out about it."""

import functools
import logging
from collections.abc import Iterable, Sequence
from typing import Any

from streamlearn.batch import Batch
from streamlearn.errors import DataError, DivergedError, counted
from streamlearn.features.derive import Deriver
from streamlearn.jobs.inspection import Inspection
from streamlearn.jobs.observers import Observer
from streamlearn.jobs.steps import Snapshot, Steps
from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.models.arrays import nest, unnest
from streamlearn.models.base import Model
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.profiles.profile import Profile
from streamlearn.readers.stream import Counts
from streamlearn.settings.input import Schema

_log = logging.getLogger(__name__)


class Trial:
    """The trial of a model that needs one look at each row. `tune` runs many trials, and other commands one."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        # Models over named columns name them after the features.
        self.needs_names = pipeline.layout.schema.cells == "numbers"
        self.deriver = Deriver(pipeline.layout, named=self.needs_names)
        self.rows_before = pipeline.model.rows
        self.passes = 0
        self.failure: DivergedError | None = None
        self._scratch = Scratch()

    @property
    def model(self) -> Model:
        return self.pipeline.model

    @functools.cached_property
    def inspection(self) -> Inspection:
        """That of the run's input. Only the first of a run's trials is asked for it."""
        return self.inspection_against(self.pipeline.profile.copy())

    def inspection_against(self, reference: Profile) -> Inspection:
        """An inspection that adds to its own profile, and compares the rows with another."""
        pipeline = self.pipeline
        return Inspection(pipeline.profile, reference, pipeline.layout, has_labels=self.model.settings.needs_labels)

    @property
    def learned(self) -> int:
        """How many of the input's rows it has learned."""
        return self.model.rows - self.rows_before

    @property
    def is_sound(self) -> bool:
        """Whether the model is fit to be saved as it stands."""
        return True

    def start_pass(self, number: int) -> None:
        """Prepare to learn the rows once more."""
        self.passes = number

    def learn(self, rows: Batch, steps: Steps, observers: Sequence[Observer]) -> None:
        """Learn rows as a reader gives them. This is the one loop through which every model learns."""
        for batch in self.deriver(rows):
            for part in self._parts(batch):
                for unlearned in steps.unlearned(part):
                    with steps.step(unlearned.rows):
                        predictions = self._learn_part(unlearned)
                    if predictions is not None:
                        for observer in observers:
                            observer.learned(unlearned, predictions)
            for observer in observers:
                observer.passed(batch)

    def foresee(self, rows: Batch, input_name: str, *, is_last: bool) -> None:
        """Refuse now rows that are sure to be refused, and would take long to learn first."""

    def status(self) -> str:
        """Its figure for a line of progress."""
        return ""

    def rank(self) -> tuple[bool, float]:
        """A key by which the best trial sorts first."""
        return False, 0.0

    def snapshot(self) -> Snapshot:
        """All that a checkpoint needs."""
        state = {"rows_before": self.rows_before, "passes": self.passes, "unseen": self.deriver.unseen}
        state["profiled"] = self.inspection.profiled
        return Snapshot(self.pipeline, state, nest("reference", self.inspection.reference.arrays()))

    def resume(self, snapshot: Snapshot) -> None:
        """Go on from a checkpoint, whose model this trial already has."""
        self.rows_before, self.passes = snapshot.state["rows_before"], snapshot.state["passes"]
        self.deriver.unseen = snapshot.state["unseen"]
        self.inspection = self.inspection_against(Profile.restored(unnest("reference", snapshot.arrays)))
        self.inspection.profiled = snapshot.state["profiled"]

    def check(self, counts: Counts) -> None:
        """Refuse a model that is known to be bad, and warn of one that may be."""
        if isinstance(self.model.classes, SeenClasses):
            self.model.classes.check(self.model.rows, self.pipeline.layout.schema.positive, counts.name)

    def figures(self) -> dict[str, Any]:
        """Its part of --json."""
        return {}

    def label_summary(self) -> str:
        """A few words on the labels that it learned."""
        return f"{len(self.model.classes.names):,} classes" if self.model.classes else ""

    def _parts(self, batch: Batch) -> Iterable[Batch]:
        return [batch]

    def _learn_part(self, batch: Batch) -> Array | None:
        return self.model.learn(batch, self._scratch)


def check_rows(counts: Counts, schema: Schema, learned: int) -> None:
    """Refuse a run that learned nothing, and warn of rows that it passed over."""
    hint = "; a label needs a space after it, as in '1 |a x'" if schema.format == "vw" else ""
    if not counts.rows:
        raise DataError(f"{counts.name} has no rows to learn from")
    if not learned:
        raise DataError(f"no row of {counts.name} has a label and a weight above 0{hint}")
    unlearned = counts.rows - counts.held_out - learned
    if unlearned > 0:
        were = "was" if unlearned == 1 else "were"
        _log.warning(f"{counted(unlearned, 'row')} had no label or a weight of 0 and {were} not learned{hint}")
