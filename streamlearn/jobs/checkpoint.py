"""Saves a job as it runs and when it is stopped, and takes it up again at the row that it had reached."""

import contextlib
import copy
import itertools
import json
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.build import build_id
from streamlearn.errors import DataError, ModelError, SettingsError, StreamlearnError, quote
from streamlearn.jobs.bookmark import Bookmark, stamps
from streamlearn.jobs.setup import Setup
from streamlearn.models.arrays import nest, unnest
from streamlearn.native.primitives import Array
from streamlearn.readers.labels import Labels
from streamlearn.readers.piece import Piece
from streamlearn.readers.sources import expand
from streamlearn.readers.stream import Stream
from streamlearn.settings import flag
from streamlearn.signals import Signalled, signals
from streamlearn.storage.atomic import check_writable, is_replaceable, same_file
from streamlearn.storage.live_model import LiveModel
from streamlearn.storage.model_file import stored_checksum
from streamlearn.storage.models import SavedModel
from streamlearn.storage.occupants import require_model_or_nothing

_SECONDS_BETWEEN, _LEAST_WORK_PER_SAVE = 60, 20
_FIRST_STEP_ROWS, _STEP_SECONDS = 256, 0.1
_log = logging.getLogger(__name__)


class Snapshot(NamedTuple):
    """A job's model, and whatever else it needs in order to go on."""

    saved: SavedModel
    state: Mapping[str, Any]
    arrays: Mapping[str, Array]


class Checkpoint:
    """A job takes its rows through `read` and `unlearned`, and changes its state only in a `step`.

    Without --checkpoint, these do nothing.
    """

    def __init__(self, setup: Setup | None = None, **plan: Any) -> None:
        """`plan` holds the options that shape the result but are not in the model."""
        options: Mapping[str, Any] = setup.options if setup else {}
        self._path: str | None = options.get("checkpoint")
        self.resumed: Snapshot | None = None
        self._bookmark, self._read_from = Bookmark(), Bookmark()
        self._snapshot: Callable[[], Snapshot] | None = None
        self._is_sound: Callable[[], bool] = lambda: True
        self._job: dict[str, Any] = {}
        # In rows of the current pass, bad ones included.
        self._reached = self._to_skip = 0
        self._unsaved_rows, self._step_rows = 0, _FIRST_STEP_ROWS
        self._every: int | None = options.get("checkpoint_every")
        self._due = time.monotonic() + _SECONDS_BETWEEN
        self._has_learned = self._in_step = self._replaying = False
        if setup is None or self._path is None:
            return
        validated = expand(setup.options["validate"]) if setup.options.get("validate") else []
        self._job = {"release": build_id(), "plan": plan, "files": stamps([*setup.paths, *validated])}
        require_model_or_nothing("--checkpoint", self._path)
        check_writable(self._path)
        self._file = LiveModel(self._path, setup.saved.checksum if setup.saved else None)
        if setup.resumes:
            assert setup.saved
            self._resume(setup)
            return
        if stored_checksum(self._path) not in (None, self._file.checksum):
            raise SettingsError(
                f"--checkpoint {self._path} would overwrite an earlier run's model. Give --resume to finish that run, "
                f"or -i {self._path} to learn on top of it, or delete it first"
            )
        if setup.options.get("resume"):
            _log.info(f"there is no checkpoint {self._path} yet, so starting from the first row")
        self._job["models"] = {"in": self._file.checksum}
        self._guard_output(setup)

    def _guard_output(self, setup: Setup) -> None:
        """However much later the job ends, -f may replace only the model that was there when it began."""
        if setup.model_out is None:
            return
        models, name = self._job["models"], Path(setup.model_out).name
        if models.get("name") != name:
            is_continued = setup.model_in is not None and same_file(setup.model_in, setup.model_out)
            found = stored_checksum(setup.model_out) if is_replaceable(setup.model_out) else None
            models |= {"name": name, "out": models["in"] if is_continued else found}
        setup.live = LiveModel(setup.model_out, models["out"], is_checkpointed=True)

    def open_rest(self, setup: Setup, labels: Labels, *, named: bool) -> Stream:
        """The input without the files that are finished, for a job that needs no second look at them."""
        if not self._bookmark.file:
            return setup.open_stream(labels, named=named)
        start = self._read_from = self._bookmark
        rest = copy.copy(setup)
        rest.sources = setup.sources[start.file :]
        stream = rest.open_stream(labels, named=named)
        stream.rows, stream.skipped = start.file_start.rows - start.skipped, start.skipped
        self._to_skip -= start.file_start.rows
        return stream

    def read(self, stream: Stream, on_new: Callable[[Batch], None] = lambda rows: None) -> Iterator[Batch]:
        """The stream's batches, which must repeat what earlier runs read. `on_new` sees only the rest."""
        if self._path is None:
            for batch in stream:
                on_new(batch)
                yield batch
            return
        first_file, earlier = self._read_from.file, self._bookmark
        now = self._read_from._replace(place=self._read_from.file_start, ended=False)
        skipped, self._replaying = stream.skipped, now.place.rows < earlier.place.rows
        for batch in stream:
            assert isinstance(batch.origin, Piece)
            file = first_file + stream.paths.index(batch.origin.path, now.file - first_file)
            if file != now.file:
                now = Bookmark(now.place, False, file, now.place, skipped)
            old = min(max(earlier.place.rows - now.place.rows, 0), batch.rows)
            if old:
                now = now._replace(place=now.place.after(batch.slice(0, old)))
                self._replaying = now.place.rows < earlier.place.rows
                if not self._replaying and now.place != earlier.place:
                    raise self._changed(f"the first {earlier.place.rows:,} rows differ")
            if old < batch.rows:
                if earlier.ended:
                    raise self._changed(f"it has more than {earlier.place.rows:,} rows")
                new = batch.slice(old, batch.rows)
                now = now._replace(place=now.place.after(new))
                with self.step():
                    on_new(new)
                    self._bookmark = now
            skipped = stream.skipped
            yield batch
        if self._replaying:
            raise self._changed(f"it has only {now.place.rows:,} of the {earlier.place.rows:,} rows that were read")
        self._bookmark = now._replace(ended=True)

    def start_pass(self) -> None:
        """Call it in a `step`."""
        self._reached = 0

    def unlearned(self, batch: Batch) -> Iterator[Batch]:
        """The rows that earlier runs haven't learned in this pass, few enough at a time for a signal not to wait."""
        if self._path is None:
            yield batch
            return
        start = min(self._to_skip, batch.rows)
        self._to_skip -= start
        while start < batch.rows:
            until_save = self._every - self._unsaved_rows % self._every if self._every else batch.rows
            rows, began = min(self._step_rows, until_save, batch.rows - start), time.monotonic()
            yield batch.slice(start, start + rows)
            start, now = start + rows, time.monotonic()
            fitting = math.ceil(rows * _STEP_SECONDS / max(now - began, 1e-6))
            self._step_rows = min(fitting, max(self._step_rows, 4 * rows))
            if (rows == until_save if self._every else now >= self._due) and not self._replaying and self._is_sound():
                self._save()

    @contextlib.contextmanager
    def step(self, rows: int = 0) -> Iterator[None]:
        """Change the job's state, by learning these rows or otherwise. No checkpoint holds a part of a step."""
        # The first steps may compile kernels for seconds, and until they are over there is nothing to lose.
        with signals.held() if self._has_learned else contextlib.nullcontext():
            self._in_step = True
            yield
            self._reached, self._unsaved_rows = self._reached + rows, self._unsaved_rows + rows
            self._has_learned |= rows > 0 and self._path is not None
            self._in_step = False

    @contextlib.contextmanager
    def saving(self, snapshot: Callable[[], Snapshot], is_sound: Callable[[], bool] = lambda: True) -> Iterator[None]:
        """Save during the block, at its end, and at a signal, but only while the model is sound."""
        self._snapshot, self._is_sound = snapshot, is_sound
        try:
            yield
            self._job["finished"] = True
            if self._has_learned:
                self._save()
        except Signalled:
            if self._has_learned and not self._in_step and not self._replaying and is_sound():
                try:
                    self._save()
                    _log.info(f"stopped after {self._reached:,} rows; --resume goes on from {self._path}")
                except StreamlearnError as error:
                    _log.error(error)
            raise

    def _save(self) -> None:
        assert self._snapshot
        began, (saved, own, arrays) = time.monotonic(), self._snapshot()
        state = self._job | {"bookmark": self._bookmark, "reached": self._reached, "job": own}
        kept = {"state": np.frombuffer(json.dumps(state).encode(), np.uint8), **nest("job", arrays)}
        self._file.save(saved._replace(checkpoint=kept))
        self._unsaved_rows, ended = 0, time.monotonic()
        self._due = ended + max(_SECONDS_BETWEEN, _LEAST_WORK_PER_SAVE * (ended - began))

    def _resume(self, setup: Setup) -> None:
        saved = setup.saved
        assert saved
        if not saved.checkpoint:
            raise ModelError(f"{self._path} is a model and not a checkpoint; -i continues a model")
        state = json.loads(saved.checkpoint["state"].tobytes())
        if state["release"] != build_id():
            raise ModelError(f"{self._path} can be resumed only by streamlearn {state['release']}; -i continues it")
        for name, value in state["plan"].items():
            if self._job["plan"].get(name, value) != value:
                raise SettingsError(f"--resume needs the same {flag(name)} as the run that wrote {self._path}")
        for then, now in itertools.zip_longest(state["files"], self._job["files"]):
            if then is None or now is None:
                raise self._changed(f"{quote((then or now)[0])} is {'gone' if then else 'new'}")
            if then[0] != now[0]:
                raise self._changed(f"{quote(now[0])} stands where {quote(then[0])} did")
            if then != now:
                raise self._changed(f"{quote(now[0])} has another size or time of writing")
        self._job["models"] = state["models"]
        self._guard_output(setup)
        # A finished job may find its own result there, which only saving can tell.
        if setup.live and not state.get("finished"):
            setup.live.require_unchanged()
        self._bookmark, self._reached = Bookmark.from_json(state["bookmark"]), state["reached"]
        self._to_skip = self._reached
        self.resumed = Snapshot(saved, state["job"], unnest("job", saved.checkpoint))
        _log.info(f"resuming from {self._path} after {self._reached:,} rows")

    def _changed(self, how: str) -> DataError:
        return DataError(
            f"the input has changed since {self._path} was written: {how}\n"
            f"Delete it to start again, or give -i {self._path} in place of --resume to learn this input on top of it."
        )
