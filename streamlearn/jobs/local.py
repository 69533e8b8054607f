"""Runs the passes in this process."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from streamlearn.batch import Batch
from streamlearn.errors import DivergedError, SettingsError
from streamlearn.jobs import holdout
from streamlearn.jobs.cache import Cache, cache_key
from streamlearn.jobs.observers import NameCollector, Observer
from streamlearn.jobs.online_trial import OnlineTrial
from streamlearn.jobs.passes import Passes
from streamlearn.jobs.runner import Runner, Training
from streamlearn.jobs.steps import Steps
from streamlearn.jobs.trial import Trial
from streamlearn.models.online import OnlineModel
from streamlearn.readers.stream import Counts
from streamlearn.report.progress import progress
from streamlearn.settings.learning import WHOLE_PASS


class LocalRunner(Runner):
    """One thread learns, while others read ahead."""

    def __init__(self, files: contextlib.ExitStack, checkpoint: Steps | None = None) -> None:
        """An earlier cache is replaced only when `files` closes without an error. A checkpoint is for one trial."""
        self._files = files
        self._steps = checkpoint or Steps()
        self.is_unbroken = checkpoint is None
        self._is_cache_unseen = False

    @contextlib.contextmanager
    def running(self, trials: Sequence[Trial], training: Training, observers: Sequence[Observer]) -> Iterator[None]:
        first = trials[0]
        if self._steps.resumed:
            first.resume(self._steps.resumed)
        self._training = training
        self._observers = observers
        self._is_alone = len(trials) == 1
        self._inspection = first.inspection
        models = [trial.model for trial in trials if isinstance(trial.model, OnlineModel)]
        whole_pass = [model for model in models if model.settings.batch_size == WHOLE_PASS]
        self._passes = self._open(trials, repeats=training.plan.passes > 1 or training.plan.shuffle or bool(whole_pass))
        self.counts = self._passes.counts
        self._held_out = (
            self._hold_out(first) if models and training.plan.holds_out and not training.is_partial else None
        )
        for model in whole_pass:
            model.set_step_rows(max(self._passes.learnable_rows() - self.counts.held_out, 1))
        with self._steps.saving(first.snapshot, lambda: first.is_sound):
            yield

    def run_pass(self, number: int, trials: Sequence[Trial]) -> None:
        if trials[0].passes < number:
            with self._steps.step():
                self._steps.start_pass()
                for trial in trials:
                    trial.start_pass(number)
        model = trials[0].model
        # A resumed job may begin at a later pass.
        inspects, self._is_cache_unseen = self._is_cache_unseen, False
        if self._training.plan.shuffle and isinstance(model, OnlineModel):
            for _ in self._inspected(self._passes.stored()) if inspects else ():
                pass
            batches = self._passes.shuffled(model.settings.seed, number)
        else:
            batches = self._inspected(self._passes.batches()) if inspects else self._passes.batches()
        if self._held_out:
            batches = holdout.without_held_out(batches)
        observers = self._observers if number == 1 else ()

        def status() -> str:
            return min(trials, key=lambda trial: trial.rank()).status()

        with progress(self._passes.progress, status, lines=number == 1) as update:
            for rows in batches:
                trials[0].foresee(rows, self.counts.name, is_last=self._passes.progress.share_read == 1)
                for trial in trials:
                    self._teach(trial, rows, observers)
                update()

    def held_out(self) -> Passes | None:
        return self._held_out

    def step(self) -> contextlib.AbstractContextManager[None]:
        return self._steps.step()

    def _teach(self, trial: Trial, rows: Batch, observers: Sequence[Observer]) -> None:
        """A trial that diverges drops out, unless it is the only one."""
        if trial.failure:
            return
        try:
            trial.learn(rows, self._steps, observers)
        except DivergedError as error:
            if self._is_alone:
                raise
            trial.failure = error

    def _watched(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for rows in batches:
            if not self._training.is_partial:
                self._inspection.watch.add(rows)
            yield rows

    def _inspected(self, cached: Iterable[Batch]) -> Iterator[Batch]:
        """A cache's rows stand in for the input, of which the profile may have had some before a checkpoint."""
        inspection, start = self._inspection, 0
        for rows in self._watched(cached):
            if start + rows.rows > inspection.profiled:
                with self._steps.step():
                    inspection.add_to_profile(rows.slice(inspection.profiled - start, rows.rows))
            start += rows.rows
            yield rows

    def _hold_out(self, trial: Trial) -> Passes | None:
        if self._passes.learnable_rows() < holdout.LEAST_ROWS:
            return None
        rows = holdout.held_out(self._passes.stored())
        held_out = Passes(rows, Counts(self.counts.name), trial.model.target, self._files, repeats=True)
        self.counts.held_out = held_out.learnable_rows()
        return held_out if self.counts.held_out else None

    def _open(self, trials: Sequence[Trial], *, repeats: bool) -> Passes:
        rows, reading, plan = self._training[:3]
        reading = reading.for_learners(plan.learners)
        layout, target = trials[0].pipeline.layout, trials[0].model.target
        # Trials of the same features share their names.
        named = {each.pipeline.names: each.pipeline.layout for each in trials if each.pipeline.names}
        collectors = [NameCollector(its_layout, names) for names, its_layout in named.items()]

        def on_new(batch: Batch) -> None:
            self._inspection.add_to_profile(batch)
            for collector in collectors:
                collector.add(batch)

        needs_every_row = self._training.judges_columns or any(each.needs_every_row for each in self._observers)
        if not (repeats or plan.cache is not None or needs_every_row):
            rows = self._steps.rest(rows)
        if isinstance(trials[0], OnlineTrial) and trials[0].review:
            layout = trials[0].review.layout
            if trials[0].review.has_slices and (repeats or plan.cache is not None):
                raise SettingsError(
                    "--by follows one pass over the input in its order, "
                    "so it can't be used with --passes, --shuffle, --cache or --batch-size all"
                )
        stream = rows.batches(layout, target, reading, named=trials[0].needs_names or bool(collectors))
        batches = self._watched(self._steps.read(stream, on_new))
        passes = Passes(batches, stream.counts, target, self._files, repeats=repeats)
        if plan.cache is not None:
            key = cache_key(rows, layout, target, reading.skip_bad)
            cache = Cache(plan.cache, key, self._files, self._inspection.profile.names)
            self._is_cache_unseen = passes.use(cache, needs_names=bool(collectors))
            self._inspection.watch.names.update(self._inspection.profile.names)
        return passes
