"""What the commands that learn share: from their options to a job's objects, and from its outcome to their outputs."""

import contextlib
import logging
import time
from pathlib import Path
from typing import Any, Self

from streamlearn.cli.given import Given
from streamlearn.cli.inputs import dask_of, recipe_of, rows_of
from streamlearn.cli.outputs import check_endings, check_names, saved_line
from streamlearn.cli.stdout import claim_stdout, show_json
from streamlearn.errors import SettingsError
from streamlearn.files.listing import is_data, list_sources
from streamlearn.files.outputs import is_replaceable
from streamlearn.files.remote import is_url
from streamlearn.files.sources import STDIN
from streamlearn.jobs.checkpoint import Checkpoint
from streamlearn.jobs.checkpoint_file import CheckpointFile
from streamlearn.jobs.learn import Outcome
from streamlearn.jobs.local import LocalRunner
from streamlearn.jobs.runner import Runner, Training
from streamlearn.jobs.steps import Steps
from streamlearn.pipeline.output import ModelOutput
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.storage import load
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import Buckets, Checkpointing, ModelSettings, Plan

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
        rows = rows_of(given, self._stored)
        held_out = _held_out(plan, rows)
        self.training = Training(rows, given.settings(Reading), plan, held_out)

        sources = [*rows.sources, *(held_out.sources if held_out else ())]
        check_names(given, [source.path for source in sources])
        self._output = ModelOutput("-f", given["model_out"]) if "model_out" in given else None
        if self._output and self._stored:
            self._output.continues(self._stored)
        steps = None
        if checkpointing.checkpoint is not None:
            steps = self._checkpoint(CheckpointFile(checkpointing.checkpoint, plan, sources), resumes=resumes)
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

    def save(self, outcome: Outcome) -> None:
        """Save the model, if -f asks for it."""
        if self._output:
            self._output.save(outcome.pipeline)

    def report(self, outcome: Outcome) -> None:
        """Log the summary, and print the figures if --json asks for them."""
        _log.info(f"{outcome.summary(time.monotonic() - self._started)}\n{saved_line(self._given.get('model_out'))}")
        if "as_json" in self._given:
            show_json(outcome.figures)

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
