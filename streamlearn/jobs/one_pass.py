"""Trains a model that needs only one look at each row: naive Bayes, discriminant analysis, k-NN or PCA."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from streamlearn.batch import Batch
from streamlearn.features.derive import Deriver
from streamlearn.jobs.checkpoint import Checkpoint, Snapshot
from streamlearn.jobs.classifiers import check_classes
from streamlearn.jobs.outcome import check_rows, saved_line
from streamlearn.jobs.setup import Setup
from streamlearn.models.base import Model
from streamlearn.models.classes import SeenClasses
from streamlearn.readers.labels import Labels
from streamlearn.report.progress import progress
from streamlearn.storage.models import SavedModel

Trained = TypeVar("Trained", bound=Model)
_log = logging.getLogger(__name__)


class OnePass(Generic[Trained]):
    """Opens the input on creation. Then `learn`, do whatever completes the model, and `finish`."""

    def __init__(self, kind: type[Trained], setup: Setup, labels: Labels, model_out: str | None) -> None:
        self._started = time.monotonic()
        self.setup, self._labels, self._model_out = setup, labels, model_out
        continued, settings = setup.continued(kind), None
        if continued is None:
            settings = kind.settings_class.from_options(setup.options)
        setup.check_outputs(model_out)
        self._names, self._checkpoint = setup.names(), Checkpoint(setup)
        # Dense models name their columns after the features.
        self._named = setup.schema.cells == "numbers" or bool(self._names)
        self.stream = setup.open_stream(labels, named=self._named)
        self.model = continued if continued is not None else kind.create(settings, setup.schema, setup.features)
        resumed = self._checkpoint.resumed
        self._rows_before: int = resumed.state["rows_before"] if resumed else self.model.rows

    def learn(self, observe: Callable[[Batch], None] | None = None) -> None:
        """`observe` sees each batch after the model has, even one that it saw before a checkpoint."""
        setup = self.setup
        if "dask" in setup.options:
            from streamlearn.cluster.sums import learn_in_shares
            from streamlearn.cluster.worker import Rows

            rows = Rows(setup.schema, setup.features, self._labels, self._named, setup.options)
            self._names = learn_in_shares(setup, rows, self.stream, self.model, self._names)
            self._check()
        else:
            self._learn_here(observe)

    def _check(self) -> None:
        check_rows(self.stream, self.setup.schema, self.model.rows - self._rows_before)
        if isinstance(self.model.classes, SeenClasses) and not self.setup.options.get("partial"):
            check_classes(self.model.classes, self.model.rows, self.setup.schema, self.stream.name)

    def _learn_here(self, observe: Callable[[Batch], None] | None) -> None:
        setup, checkpoint = self.setup, self._checkpoint
        if checkpoint.resumed and not observe:
            self.stream = checkpoint.open_rest(setup, self._labels, named=self._named)
        derive = Deriver(setup.features, setup.schema, named=self._named)
        with (
            checkpoint.saving(lambda: Snapshot(self._saved(), {"rows_before": self._rows_before}, {})),
            progress(self.stream) as update,
        ):
            for batch in itertools.chain.from_iterable(map(derive, checkpoint.read(self.stream))):
                for part in checkpoint.unlearned(batch):
                    with checkpoint.step(part.rows):
                        self.model.learn(part)
                        if self._names:
                            self._names.add(part)
                if observe:
                    observe(batch)
                update()
            derive.finish(is_new_model=bool(self.model.rows) and not self._rows_before and not checkpoint.resumed)
            self._check()

    def held_out(self) -> Iterator[Batch]:
        """The rows of --validate."""
        return self.setup.for_inputs(self.setup.options["validate"]).open(self._labels)[1]

    def finish(self, remarks: Sequence[str] = (), figures: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Save the model, log a summary with these lines in it, and return the figures of `--json`."""
        self.setup.save(self._saved())
        learned = self.model.rows - self._rows_before
        classes = f", {len(self.model.classes.names):,} classes" if self.model.classes else ""
        first = f"learned from {learned:,} rows in {time.monotonic() - self._started:.1f} s{classes}"
        _log.info("\n".join([first, *remarks, saved_line(self._model_out)]))
        return {"rows": self.stream.rows, "skipped": self.stream.skipped, "learned": learned, **(figures or {})}

    def _saved(self) -> SavedModel:
        return SavedModel(self.setup.schema, self.setup.features, self.model, self._names)
