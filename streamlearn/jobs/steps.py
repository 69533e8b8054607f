"""The steps in which a job changes its state. Here they are plain; a checkpoint can save the job between any two."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from streamlearn.batch import Batch
from streamlearn.models.arrays import Arrays
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Rows
from streamlearn.readers.stream import Stream


class Snapshot(NamedTuple):
    """A job's pipeline, and whatever else it needs in order to go on."""

    pipeline: Pipeline
    state: Mapping[str, Any]
    arrays: Arrays


class Steps:
    """A job takes its rows through `read` and `unlearned`, and changes its state only in a `step`."""

    resumed: Snapshot | None = None

    def rest(self, rows: Rows) -> Rows:
        """The input without the files that are finished, for a job that needs no second look at them."""
        return rows

    def read(self, stream: Stream, on_new: Callable[[Batch], None]) -> Iterator[Batch]:
        """The stream's batches, which must repeat what earlier runs read. `on_new` sees only the rest."""
        for batch in stream:
            on_new(batch)
            yield batch

    def start_pass(self) -> None:
        """Begin the rows again. Call it in a `step`."""

    def unlearned(self, batch: Batch) -> Iterator[Batch]:
        """The rows that earlier runs haven't learned in this pass."""
        yield batch

    def step(self, rows: int = 0) -> contextlib.AbstractContextManager[None]:
        """A block that changes the job's state, by learning so many rows or otherwise."""
        return contextlib.nullcontext()

    def saving(
        self, snapshot: Callable[[], Snapshot], is_sound: Callable[[], bool]
    ) -> contextlib.AbstractContextManager[None]:
        """The block during which the job may be saved, though only while its model is sound."""
        return contextlib.nullcontext()
