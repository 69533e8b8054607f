"""How a worker learns one share, with a model of its own."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from streamlearn.cluster.worker import Report, Share
from streamlearn.features.layout import Layout
from streamlearn.features.names import Names
from streamlearn.jobs.observers import NameCollector, Observer
from streamlearn.jobs.runner import Training
from streamlearn.jobs.steps import Steps
from streamlearn.jobs.trial import Trial
from streamlearn.models.arrays import Arrays
from streamlearn.models.base import new_model
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.profiles.profile import Profile
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import ModelSettings


class Lesson(NamedTuple):
    """All that a worker needs to know of a pipeline, but for its arrays."""

    layout: Layout
    settings: ModelSettings
    reading: Reading
    keeps_names: bool
    reference: Profile
    judges_files: bool
    pass_number: int = 1

    @classmethod
    def of(cls, trial: Trial, training: Training) -> Self:
        pipeline, reference = trial.pipeline, trial.inspection.reference
        keeps_names = pipeline.names is not None
        return cls(
            pipeline.layout, trial.model.settings, training.reading, keeps_names, reference, training.judges_files
        )

    def pipeline(self, arrays: Arrays | None = None) -> Pipeline:
        """A pipeline with no names yet, whose model is blank or has these arrays."""
        model = new_model(self.settings, self.layout)
        if arrays:
            model.restore(arrays)
        return Pipeline(self.layout, model, Names() if self.keeps_names else None)

    def teach(self, trial: Trial, share: Share, observers: Sequence[Observer] = ()) -> Report:
        """Have the trial learn the share. The report has yet to be given its value."""
        names = trial.pipeline.names
        collector = NameCollector(self.layout, names) if names else None
        named = trial.needs_names or self.keeps_names
        stream = share.rows().batches(self.layout, trial.model.target, self.reading, named=named)
        trial.start_pass(self.pass_number)
        inspection = trial.inspection_against(self.reference) if self.pass_number == 1 else None
        for rows in stream:
            if inspection:
                inspection.add_to_profile(rows)
                inspection.watch.add(rows)
            if collector:
                collector.add(rows)
            trial.learn(rows, Steps(), observers)
        report = Report.of(stream, None, trial.deriver.absences())
        report.inspection = inspection
        return report


def add_names(trial: Trial, found: Arrays | None) -> None:
    """Add the names that a worker has found to a trial's own."""
    if trial.pipeline.names and found:
        trial.pipeline = trial.pipeline.replace(names=Names.merged([trial.pipeline.names, Names.restored(found)]))
