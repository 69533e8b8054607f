"""The file of --checkpoint: which job it belongs to, and which models that job may replace."""

import itertools
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from streamlearn.build import build_id
from streamlearn.errors import DataError, ModelError, SettingsError, quote
from streamlearn.files.outputs import same_file
from streamlearn.files.sources import Source
from streamlearn.jobs.bookmark import Bookmark, stamps
from streamlearn.jobs.intake import Intake
from streamlearn.jobs.steps import Snapshot
from streamlearn.models.arrays import json_array, nest, unnest
from streamlearn.pipeline.output import ModelOutput
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.settings.base import flag
from streamlearn.settings.learning import Plan

_log = logging.getLogger(__name__)


def without_own_files(stored: Pipeline) -> Pipeline:
    """A checkpoint with the record that its job began with, so that a resumed job takes the same files."""
    state = json.loads(stored.checkpoint["state"].tobytes()) if stored.checkpoint else {}
    return stored.replace(record=stored.record.first(state.get("recorded", 0)))


class CheckpointFile:
    """Either `begin` a job or `resume` one, and then `save` it any number of times."""

    def __init__(self, path: str, plan: Plan, sources: Sequence[Source], intake: Intake) -> None:
        """`sources` are all the files that the job reads rows from, and `intake` has those that it learns."""
        self.path = path
        self._intake = intake
        self._file = ModelOutput("--checkpoint", path)
        shape = plan.replace(cache=None, learners=1).to_json() | {"validate": len(plan.validate)}
        self._job: dict[str, Any] = {"release": build_id(), "plan": shape, "files": stamps(sources)}

    def begin(self, continued: Pipeline | None) -> None:
        """Start at the first row. The file may hold only the model that the job continues."""
        checksum = continued.checksum if continued else None
        if self._file.checksum() not in (None, checksum):
            raise SettingsError(
                f"--checkpoint {self.path} would overwrite an earlier run's model. Give --resume to finish that run, "
                f"or -i {self.path} to learn on top of it, or delete it first"
            )
        self._file.expect(checksum)
        self._job["models"] = {"in": checksum}

    def resume(self, stored: Pipeline) -> tuple[Snapshot, Bookmark, int]:
        """The job in a pipeline that was loaded from this file, how far it has read, and the rows of its last pass."""
        if not stored.checkpoint:
            raise ModelError(f"{self.path} is a model and not a checkpoint; -i continues a model")
        state = json.loads(stored.checkpoint["state"].tobytes())
        self._require_same_job(state)
        self._file.expect(stored.checksum)
        self._job |= {"models": state["models"], "finished": state.get("finished", False)}
        _log.info(f"resuming from {self.path} after {state['reached']:,} rows")
        snapshot = Snapshot(stored, state["job"], unnest("job", stored.checkpoint))
        return snapshot, Bookmark.from_json(state["bookmark"]), state["reached"]

    def guard(self, output: ModelOutput, continued_path: str | None) -> None:
        """However much later the job ends, let it replace only the model that was there when it began."""
        models = self._job["models"]
        name = Path(output.path).name
        if models.get("name") != name:
            is_continued = continued_path is not None and same_file(continued_path, output.path)
            models |= {"name": name, "out": models["in"] if is_continued else output.checksum()}
        output.expect(models["out"], is_checkpointed=True)
        # A finished job may find its own result there, which only saving can tell.
        if not self._job.get("finished"):
            output.require_unchanged()

    def save(self, snapshot: Snapshot, bookmark: Bookmark, reached: int, *, is_finished: bool) -> None:
        """Replace the file."""
        state = self._job | {"bookmark": bookmark, "reached": reached, "job": snapshot.state, "finished": is_finished}
        state["recorded"] = len(snapshot.pipeline.record)
        arrays = {"state": json_array(state), **nest("job", snapshot.arrays)}
        # Whoever uses the checkpoint as a model needs to know the files that have been read to their end.
        finished = self._intake.files()[: None if bookmark.ended else bookmark.file]
        record = snapshot.pipeline.record.plus(filter(None, finished))
        self._file.save(snapshot.pipeline.replace(checkpoint=arrays, record=record))

    def changed(self, how: str) -> DataError:
        """The error for an input that is not the job's."""
        return DataError(
            f"the input has changed since {self.path} was written: {how}\n"
            f"Delete it to start again, or give -i {self.path} in place of --resume to learn this input on top of it."
        )

    def _require_same_job(self, state: Mapping[str, Any]) -> None:
        if state["release"] != build_id():
            raise ModelError(f"{self.path} can be resumed only by streamlearn {state['release']}; -i continues it")
        for name, value in state["plan"].items():
            if self._job["plan"][name] != value:
                raise SettingsError(f"--resume needs the same {flag(name)} as the run that wrote {self.path}")
        for then, now in itertools.zip_longest(state["files"], self._job["files"]):
            if then is None or now is None:
                raise self.changed(f"{quote((then or now)[0])} is {'gone' if then else 'new'}")
            if then[0] != now[0]:
                raise self.changed(f"{quote(now[0])} stands where {quote(then[0])} did")
            if then != now:
                raise self.changed(f"{quote(now[0])} has another size or time of writing")
