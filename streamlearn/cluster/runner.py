"""Runs a training's passes on a Dask cluster."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from streamlearn.cluster.job import Dask, open_job
from streamlearn.cluster.ledger import Ledger
from streamlearn.cluster.lesson import Lesson, add_names
from streamlearn.cluster.rounds import Rounds
from streamlearn.cluster.worker import Report, Share
from streamlearn.errors import SettingsError
from streamlearn.jobs.observers import Observer
from streamlearn.jobs.online_trial import OnlineTrial
from streamlearn.jobs.runner import Runner, Training
from streamlearn.jobs.trial import Trial
from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.readers.rows import Files
from streamlearn.settings.learning import WHOLE_PASS


class ClusterRunner(Runner):
    """Runs one trial. An online model learns in rounds, and any other is the sum of its shares' models."""

    def __init__(self, dask: Dask) -> None:
        self._dask = dask
        self._rounds: Rounds | None = None

    @contextlib.contextmanager
    def running(self, trials: Sequence[Trial], training: Training, observers: Sequence[Observer]) -> Iterator[None]:
        [trial] = trials
        assert isinstance(training.rows, Files) and not observers
        if isinstance(trial, OnlineTrial) and trial.model.settings.batch_size == WHOLE_PASS:
            raise SettingsError("--batch-size all makes a pass one step, so it can't be used with --dask")
        self._lesson = Lesson.of(trial, training)
        with open_job(self._dask, training.rows, trial.pipeline.layout, training.reading) as self._job:
            if isinstance(trial, OnlineTrial):
                self._rounds = Rounds(self._job, trial, self._lesson)
            yield
            if self._rounds:
                self._rounds.close()

    def run_pass(self, number: int, trials: Sequence[Trial]) -> None:
        [trial] = trials
        trial.start_pass(number)
        ledger = self._job.ledger(warns=number == 1)
        if self._rounds:
            self._rounds.run_pass(ledger)
        else:
            self._add_up(trial, ledger)
        self.counts = ledger.counts
        self._absences = list(ledger.absences or ())

    def absences(self, trial: Trial) -> list[str]:
        return self._absences

    def figures(self) -> dict[str, Any]:
        return {"rounds": self._rounds.figures} if self._rounds else {}

    def _add_up(self, trial: Trial, ledger: Ledger) -> None:
        for arrays, names, lone_places, inspection in filter(
            None, self._job.values(functools.partial(_learn, self._lesson), ledger)
        ):
            trial.inspection.merge(inspection)
            part = self._lesson.pipeline(arrays).model
            if isinstance(part.classes, SeenClasses):
                part.classes.lone_places = lone_places
            trial.model.merge([part])
            add_names(trial, names)


def _learn(lesson: Lesson, share: Share) -> Report:
    pipeline = lesson.pipeline()
    model, names = pipeline.model, pipeline.names
    report = lesson.teach(Trial(pipeline), share)
    if model.rows:
        # A worker doesn't know how many lines came before its share.
        lone_classes = model.classes.lone_places if isinstance(model.classes, SeenClasses) else {}
        lone_places = dict.fromkeys(lone_classes, share.paths[0])
        report.value = model.arrays(), names and names.arrays(), lone_places, report.inspection
    return report
