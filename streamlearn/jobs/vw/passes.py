"""VW's passes: every one predicts every row, and the held-out rows are judged as they go by."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.derive import Deriver
from streamlearn.jobs.observers import NameCollector, OnPredictions
from streamlearn.jobs.passes import Passes
from streamlearn.jobs.steps import Steps
from streamlearn.jobs.trial import Trial
from streamlearn.jobs.vw.audit import Audit
from streamlearn.jobs.vw.form import Form, Scored
from streamlearn.jobs.vw.rule import decayed
from streamlearn.jobs.vw.tally import Tally
from streamlearn.labels.order import LabelOrder
from streamlearn.labels.target import Output
from streamlearn.models.arrays import Arrays
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.spool import Spool

HOLDOUT_PERIOD, EARLY_TERMINATE = 10, 3
_log = logging.getLogger(__name__)


class _Learner(Trial):
    """It keeps no figures and makes no checks, since VW's are others."""

    def __init__(self, pipeline: Pipeline, learners: int, audit: Audit | None) -> None:
        super().__init__(pipeline)
        self.deriver = Deriver(pipeline.layout, named=audit is not None)
        self._scratch, self._audit = Scratch(learners), audit

    def final_parts(self, rows: Batch) -> Iterator[Batch]:
        """The runs in which it would learn these rows."""
        for batch in self.deriver(rows):
            yield from self._parts(batch)

    def _parts(self, batch: Batch) -> Iterator[Batch]:
        if self._audit is None:
            yield from self.model.parts(batch)
            return
        for number in range(batch.rows):
            row = batch.slice(number, number + 1)
            self._audit.look(row)
            yield row


class Session:
    """One run of a form's model over an input. Each of `writers` gets the rows as soon as they are scored."""

    def __init__(
        self,
        form: Form,
        writers: Sequence[Callable[[Scored], None]],
        audit: Audit | None,
        show: Callable[[str], None] | None,
        threads: int,
    ) -> None:
        """`show` gets the rows of the table of progress, and `threads` score under -t."""
        self._form, self._audit = form, audit
        self._writers = [audit.show, *writers] if audit else writers
        self._line = line = form.line
        holds_out = (line.get("passes", 1) > 1 or bool(line.get("holdout_after"))) and "holdout_off" not in line
        self._holds_out, self._is_tallied = holds_out, holds_out or show is not None
        self.tally = Tally(line, form, show, holds_out=holds_out)
        if line.get("learners", 1) > 1:
            form.model.check_learners()
        self._learner = _Learner(form.pipeline, line.get("learners", 1), audit)
        self._scratch = Scratch(threads)
        self._order = LabelOrder(None if form.model.output is Output.NUMBER else np.zeros(0))
        self._best_arrays: Arrays = {}
        # The rows of the current pass so far.
        self._position = 0

    @property
    def learned(self) -> int:
        return self._learner.learned

    def passes(self, rows: Passes, limit: int | None = None) -> Iterator[int]:
        """Run the passes, each over at most `limit` rows, and give each one's number at its end."""
        tally, last = self.tally, self._line.get("passes", 1)
        patience = self._line.get("early_terminate", EARLY_TERMINATE)
        for number in range(1, last + 1):
            self._run_pass(number, first_rows(rows.batches(), limit))
            tally.end_pass()
            if tally.best_pass == number < last and self._line.learns:
                self._best_arrays = self._form.model.arrays()
            yield number
            if tally.best_pass and number - tally.best_pass >= patience:
                break
            if number < last and self._line.learns:
                self._form.use(decayed(self._line, self._form.pipeline))
        for warning in self._learner.deriver.absences() if self._position else ():
            _log.warning(warning)
        if self._order.is_sorted:
            _log.warning(f"the last rows of {rows.counts.name} are sorted by label, and the model follows that label")

    def latest(self) -> Pipeline:
        """The pipeline as it stands, with all that VW would keep."""
        return self._form.pipeline.replace(vw=self._form.memory())

    def best(self) -> Pipeline:
        """The same, as it was after its best pass."""
        pipeline = self.latest()
        if self.tally.best_pass in (0, self.tally.passes) or not self._line.learns:
            return pipeline
        return pipeline.with_arrays(self._best_arrays)

    def _run_pass(self, number: int, batches: Iterable[Batch]) -> None:
        self._position = 0
        self._form.model.start_pass(number)
        for batch in batches:
            if "noop" in self._line:
                continue
            if self._audit:
                self._audit.has_names = not isinstance(batch.origin, Spool)
            if self._line.learns:
                for run in self._form.runs(batch):
                    self._learn(self._form.weighted(run), is_first_pass=number == 1)
            else:
                self._score(self._form.weighted(batch))

    def _learn(self, rows: Batch, *, is_first_pass: bool) -> None:
        form, start = self._form, self._position
        taught = rows._replace(labels=form.targets(rows))
        if self._holds_out:
            taught = taught._replace(importances=np.where(self._held_out(rows), np.float32(0), rows.importances))

        def learned(part: Batch, predictions: Array) -> None:
            own = rows.slice(self._position - start, self._position - start + part.rows)
            is_learned = part.learnable()
            if is_first_pass:
                self._order.add(form.model.targets(part)[is_learned])
            self._deliver(form.scored(own, form.outputs(predictions), is_learned), part)

        self._learner.pipeline = form.pipeline
        self._learner.learn(form.model.weighted(taught), Steps(), [OnPredictions(learned)])

    def _score(self, rows: Batch) -> None:
        form, model = self._form, self._form.model
        for part in self._learner.final_parts(rows):
            outputs = np.concatenate(self._scratch.share_out(part, form.score, model.cost))
            self._deliver(form.scored(part, outputs), part)

    def _deliver(self, scored: Scored, derived: Batch) -> None:
        for write in self._writers:
            write(scored)
        if self._is_tallied:
            self.tally.add(scored, self._held_out(scored.rows), np.diff(derived.offsets))
        self._position += derived.rows

    def _held_out(self, rows: Batch) -> Array:
        """Which of the next rows are labelled, and kept from the model."""
        if not self._holds_out:
            return np.zeros(rows.rows, bool)
        numbers = self._position + 1 + np.arange(rows.rows)
        after, period = self._line.get("holdout_after"), self._line.get("holdout_period", HOLDOUT_PERIOD)
        is_held: Array = (numbers > after if after else numbers % period == 0) & ~np.isnan(rows.labels)
        return is_held


def first_rows(batches: Iterable[Batch], limit: int | None) -> Iterator[Batch]:
    """At most so many, after which nothing more is read."""
    for batch in batches if limit != 0 else ():
        yield batch if limit is None else batch.slice(0, limit)
        if limit is not None:
            limit -= batch.rows
            if limit <= 0:
                return


def with_names(batches: Iterable[Batch], collector: NameCollector) -> Iterator[Batch]:
    """The rows, of which even those that are not learned have their features' names collected."""
    for batch in batches:
        collector.add(batch._replace(labels=np.zeros(batch.rows), importances=np.ones(batch.rows, np.float32)))
        yield batch
