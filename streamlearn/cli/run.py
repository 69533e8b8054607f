"""What the commands that learn share: from their options to a job's objects, and from its outcome to their outputs."""

import contextlib
import functools
import logging
import time
from pathlib import Path
from typing import Any, NoReturn, Self

import click

from streamlearn.cli.given import Given
from streamlearn.cli.inputs import dask_of, recipe_of, rows_of
from streamlearn.cli.outputs import check_endings, check_names, saved_line
from streamlearn.cli.stdout import claim_stdout, show, show_json
from streamlearn.errors import SettingsError
from streamlearn.files.listing import is_data, list_sources
from streamlearn.files.outputs import is_replaceable, same_file
from streamlearn.files.remote import is_url
from streamlearn.files.sources import STDIN
from streamlearn.jobs.checkpoint import Checkpoint
from streamlearn.jobs.checkpoint_file import CheckpointFile, without_own_files
from streamlearn.jobs.intake import Intake
from streamlearn.jobs.learn import Outcome
from streamlearn.jobs.local import LocalRunner
from streamlearn.jobs.repeats import repeats_in
from streamlearn.jobs.runner import Runner, Training
from streamlearn.jobs.steps import Steps
from streamlearn.pipeline.output import ModelOutput
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.record import Record
from streamlearn.pipeline.storage import load
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import Buckets, Checkpointing, ModelSettings, Plan, Repeating

_log = logging.getLogger(__name__)


class Run:
    """Checks the inputs and outputs on creation. Learn and `save` in its block, and `report` after it.

    An output that is opened in `files` is replaced only if the block ends without an error.
    """

    def __init__(self, given: Given, kind: type[ModelSettings]) -> None:
        self._started = time.monotonic()
        self._given = given
        self.files = contextlib.ExitStack()
        self.is_piped = claim_stdout(given)
        check_endings(given)
        if "bits" in given and not issubclass(kind, Buckets):
            raise SettingsError(f"-b is for hashed models; {kind.command} gives each feature a column of its own")
        self.recipe = recipe_of(given, kind)
        checkpointing = given.settings(Checkpointing).complete()
        plan = given.settings(Plan).complete()

        # A checkpoint to go on from stands in for -i.
        resumes = _resumes(checkpointing, given)
        path = checkpointing.checkpoint if resumes else given.get("model_in")
        self._stored = None if path is None else load(path)
        if resumes and self._stored:
            self._stored = without_own_files(self._stored)
        listed = rows_of(given, self._stored)
        held_out = _held_out(plan, listed)
        check_names(given, [*listed.paths, *(held_out.paths if held_out else ())])
        self._output = ModelOutput("-f", given["model_out"]) if "model_out" in given else None
        if self._output and self._stored:
            self._output.continues(self._stored)

        self.intake = self._intake(listed, held_out)
        rows = self.intake.rows or self._end_with_nothing_new()
        self.training = Training(rows, given.settings(Reading), plan, held_out)
        steps = None
        if checkpointing.checkpoint is not None:
            sources = [*rows.sources, *(held_out.sources if held_out else ())]
            file = CheckpointFile(checkpointing.checkpoint, plan, sources, self.intake)
            steps = self._checkpoint(file, resumes=resumes)
        self.runner = self._runner(steps)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.files.__exit__(*error)

    def pipeline(self) -> Pipeline:
        """The pipeline to train. Ask once, since a new one reads the input's header."""
        return self.recipe.to_train(
            self._stored,
            self.training.rows,
            self.training.reading,
            names="names" in self._given,
            change="change" in self._given,
        )

    @functools.cached_property
    def record(self) -> Record:
        """The files that the model has learned by the end of the run. A pipe that repeats one ends the command."""
        record = self.intake.finish()
        return self._end_with_nothing_new() if record is None else record

    def save(self, outcome: Outcome) -> None:
        """Save the model, if -f asks for it."""
        pipeline = outcome.pipeline.replace(record=self.record)
        if self._output:
            self._output.save(pipeline)

    def report(self, outcome: Outcome, *, is_refused: bool = False) -> None:
        """Log the summary, and print the figures if --json asks for them."""
        ending = "no model saved" if is_refused else saved_line(self._given.get("model_out"))
        _log.info(f"{outcome.summary(time.monotonic() - self._started)}\n{ending}")
        if "as_json" in self._given:
            show_json(outcome.figures | self.intake.figures())

    def show(self, text: str) -> None:
        """Print a result, on stderr if -f or -p has stdout."""
        if self.is_piped:
            click.echo(text, err=True)
        else:
            show(text + "\n")

    def _intake(self, listed: Files, held_out: Files | None) -> Intake:
        stored, repeating = self._stored, self._given.settings(Repeating).complete()
        if stored is None:
            return Intake(listed, Record(), None, repeating)
        layout = self.recipe.layout_to_continue(stored, listed, change="change" in self._given)
        repeat = next(repeats_in(held_out, stored.record, layout), None) if held_out else None
        if repeat:
            _log.warning(f"--validate {repeat}, so it flatters the model")
        can_cut = "dask" not in self._given and layout.schema.encoding == "utf-8"
        return Intake(listed, stored.record, layout, repeating, can_cut=can_cut)

    def _end_with_nothing_new(self) -> NoReturn:
        """End the command with success. The model of -f is then that of -i."""
        stored, ending = self._stored, "no model changed"
        assert stored
        if self._output and not same_file(stored.source, self._output.path):
            # A pipe shows only at its end that it has been learned, and by then the loaded model has changed.
            self._output.save(load(stored.source))
            ending = saved_line(self._output.path)
        _log.info(f"nothing is new, since {stored.source} has learned all of the input\n{ending}")
        if "as_json" in self._given:
            show_json({"rows": 0, "skipped": 0, "learned": 0} | self.intake.figures())
        raise click.exceptions.Exit(0)

    def _checkpoint(self, file: CheckpointFile, *, resumes: bool) -> Steps:
        checkpoint = Checkpoint(file, self._given.get("checkpoint_every"))
        if resumes and self._stored:
            checkpoint.resume(self._stored)
        else:
            file.begin(self._stored)
            if "resume" in self._given:
                _log.info(f"there is no checkpoint {file.path} yet, so starting from the first row")
        if self._output:
            file.guard(self._output, self._given.get("model_in"))
        return checkpoint

    def _runner(self, steps: Steps | None) -> Runner:
        if "dask" not in self._given:
            return LocalRunner(self.files, steps)
        from streamlearn.cluster.runner import ClusterRunner

        return ClusterRunner(dask_of(self._given))


def _resumes(checkpointing: Checkpointing, given: Given) -> bool:
    """Whether there is a checkpoint to go on from. Refuses a place that can't hold one."""
    if checkpointing.checkpoint is None:
        return False
    name, path = checkpointing.checkpoint, Path(checkpointing.checkpoint)
    if is_url(name) or not is_replaceable(name):
        raise SettingsError(f"--checkpoint takes a regular file, and {name} is not one")
    for folder in given.inputs:
        if Path(folder).resolve() in path.resolve().parents and is_data(path.name):
            raise SettingsError(f"--checkpoint {name} would be read as a part of {folder}; put it elsewhere")
    return checkpointing.resume and path.exists() and path.stat().st_size > 0


def _held_out(plan: Plan, rows: Files) -> Files | None:
    """The rows of --validate. A glob or a folder can take those in unnoticed; naming the whole input twice is meant."""
    if not plan.validate:
        return None
    if STDIN in plan.validate and STDIN in rows.paths:
        raise SettingsError("stdin can't be both the input and --validate")
    held_out = Files.of(list_sources(plan.validate), "", rows.format)
    rows.require_alike(held_out.sources[0], held_out.format)
    learned = {Path(path).resolve() for path in rows.paths}
    both = [path for path in held_out.paths if Path(path).resolve() in learned]
    if both and len(both) < len(learned):
        raise SettingsError(f"--validate {both[0]} is also among the rows to learn, so it can't judge them")
    return held_out
