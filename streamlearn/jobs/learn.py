"""Training, for every kind of model and every runner: passes, validation, early stopping and the final checks."""

import contextlib
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.bad_files import BadFiles
from streamlearn.jobs.observers import Observer
from streamlearn.jobs.online_trial import OnlineTrial, trial_of
from streamlearn.jobs.passes import Passes
from streamlearn.jobs.rate_check import RateCheck
from streamlearn.jobs.runner import Runner, Training
from streamlearn.jobs.spot_check import mean_losses
from streamlearn.jobs.trial import Trial, check_rows
from streamlearn.labels.target import Output
from streamlearn.models.online import OnlineModel
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.settings.learning import Plan

_log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """What a run has made: the best pipeline, the figures of --json, and the lines of a summary."""

    pipeline: Pipeline
    figures: dict[str, Any]
    remarks: Sequence[str]
    # From the best to the worst.
    trials: Sequence[Trial]

    def extended(self, remarks: Sequence[str], figures: dict[str, Any]) -> "Outcome":
        """The outcome with what a kind's own job has to add."""
        return self._replace(remarks=[*self.remarks, *remarks], figures=self.figures | figures)

    def summary(self, seconds: float) -> str:
        """What a person is told."""
        best = self.trials[0]
        first = [f"learned from {best.learned:,} rows in {seconds:.1f} s", best.label_summary()]
        return "\n".join([", ".join(filter(None, first)), *self.remarks])


def learn(
    pipelines: Sequence[Pipeline], training: Training, runner: Runner, observers: Sequence[Observer] = ()
) -> Outcome:
    """Train the pipelines in place, on one read of the rows. They must all read the rows in the same way."""
    trials = list(map(trial_of, pipelines))
    first = trials[0]
    _prepare(trials, training)
    with contextlib.ExitStack() as files:
        held_out = _open_held_out(trials[0], training, files)
        with runner.running(trials, training, observers):
            _run_passes(trials, training, runner, held_out or runner.held_out())
            trials.sort(key=lambda trial: trial.rank())
            of_columns = {} if training.is_partial else first.inspection.finish()
            # Within the block, a refusal also keeps the last checkpoint from being written.
            _check(trials, training, runner)
    best, counts = trials[0], runner.counts
    figures: dict[str, Any] = {"rows": counts.rows, "skipped": counts.skipped, "learned": best.learned}
    if counts.held_out:
        figures["held_out"] = counts.held_out
    figures |= best.figures() | runner.figures() | of_columns
    best.pipeline = best.pipeline.replace(profile=first.pipeline.profile)
    if not isinstance(best, OnlineTrial):
        return Outcome(best.pipeline, figures, [], trials)
    figures |= best.progressive.relative()
    if best.review:
        figures = figures | best.review.summary() | figures
    pipeline = best.best_pipeline()
    remarks = _remarks(best, pipeline)
    if counts.held_out:
        remarks.append(f"{counts.held_out:,} more rows were held out to judge the passes; --holdout-off learns them")
    return Outcome(pipeline, figures, remarks, trials)


def _prepare(trials: Sequence[Trial], training: Training) -> None:
    """Have the trials keep the further figures that the run asks for."""
    backtest = training.backtest(trials[0].pipeline.layout) if training.backtest else None
    for trial in trials:
        if not isinstance(trial, OnlineTrial):
            continue
        trial.share_out(training.plan.learners)
        # A low rate may well suit several passes, and `tune` shows for itself how the rates compare.
        if training.plan.passes == 1 and not (training.is_tuning or training.is_partial):
            trial.rate_check = RateCheck.of(trial.pipeline, trial.model)
        if training.judges_files:
            trial.bad_files = BadFiles(trial.model.loss)
        if backtest:
            trial.review = backtest.review(trial.pipeline)
        if training.plan.metric == "auc" and trial.model.output is not Output.PROBABILITY:
            raise SettingsError(
                f"--metric auc is for the probabilities of two classes, and not for --loss {trial.model.settings.loss}"
            )
        if training.plan.metric == "auc" and training.is_tuning:
            trial.rank_by_auc()


def _open_held_out(trial: Trial, training: Training, files: contextlib.ExitStack) -> Passes | None:
    """The rows that judge each pass. A model that has no passes leaves them to its own job."""
    if training.held_out is None or not isinstance(trial, OnlineTrial):
        return None
    stream = training.held_out.batches(trial.pipeline.layout.without_tags(), trial.model.target, training.reading)
    held_out = Passes(stream, stream.counts, trial.model.target, files, repeats=True)
    if not held_out.learnable_rows():
        raise DataError(f"--validate {training.held_out.name} has no labelled rows")
    return held_out


def _run_passes(trials: list[Trial], training: Training, runner: Runner, held_out: Passes | None) -> None:
    plan, running = training.plan, trials
    for number in range(max(trials[0].passes, 1), plan.passes + 1):
        runner.run_pass(number, running)
        online = [each for each in running if isinstance(each, OnlineTrial) and each.latest.rows and not each.failure]
        if not online:
            return
        for trial in online:
            trial.training_losses[number - 1 :] = [trial.latest.value]
            if not trial.is_sound and not training.is_partial:
                raise _sorted_rows(training)
        findings = [f"training {online[0].status()}"] if len(trials) == 1 else []
        if held_out:
            findings.append(_validate(online, held_out, runner, plan, number))
            online = [each for each in online if number - each.best_pass < plan.early_terminate]
        if findings and (held_out or plan.passes > 1):
            _log.info(f"pass {number}: {', '.join(findings)}")
        if not online:
            return
        running = list(online)


def _validate(trials: Sequence[OnlineTrial], held_out: Passes, runner: Runner, plan: Plan, number: int) -> str:
    """Score the held-out rows with each trial, and say how the best did."""
    losses = mean_losses([trial.pipeline for trial in trials], held_out.stored(), ranks=plan.metric == "auc")
    if plan.metric == "auc" and losses[0].auc is None:
        raise DataError("the rows that judge the passes all have one label, so they have no AUC")
    with runner.step():
        for trial, loss in zip(trials, losses, strict=True):
            trial.note_validation(loss, is_last=number == plan.passes)
    if plan.metric == "auc":
        return f"validation AUC {max(loss.auc or 0 for loss in losses):.6f}"
    return f"validation {losses[0].loss.title} {min(loss.value for loss in losses):.6f}"


def _sorted_rows(training: Training) -> DataError:
    name = training.rows.name
    if training.plan.shuffle:
        return DataError(f"nearly every label in {name} is the same; --shuffle it together with other rows")
    return DataError(
        f"the last rows of {name} are sorted by label, or all have one label, and the model would follow that label. "
        "Give --shuffle, with other rows too if these are all alike"
    )


def _check(trials: Sequence[Trial], training: Training, runner: Runner) -> None:
    best = trials[0]
    if best.failure:
        raise best.failure
    check_rows(runner.counts, best.pipeline.layout.schema, best.learned)
    if not best.rows_before and not training.is_partial:
        best.deriver.require_kept(runner.absences(best))
    for warning in dict.fromkeys(warning for trial in trials for warning in runner.absences(trial)):
        _log.warning(warning)
    if isinstance(best, OnlineTrial) and best.review:
        best.review.check(training.rows.name)
    if not training.is_partial:
        best.check(runner.counts)


def _remarks(trial: OnlineTrial, best: Pipeline) -> list[str]:
    loss, title = trial.progressive, trial.model.loss.title
    assert isinstance(best.model, OnlineModel)
    lines = [f"progressive {title} {loss.value:.6f} (a constant scores {loss.constant:.6f})", *best.model.remarks()]
    if trial.best_pass:
        lines.append(f"kept pass {trial.best_pass} of {trial.passes}, validation {title} {trial.validation:.6f}")
    return lines
