"""Saves a job as it runs and when it is stopped, and takes it up again at the row that it had reached."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator

from streamlearn.batch import Batch
from streamlearn.errors import StreamlearnError
from streamlearn.jobs.bookmark import Bookmark
from streamlearn.jobs.checkpoint_file import CheckpointFile
from streamlearn.jobs.steps import Snapshot, Steps
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Files, Rows
from streamlearn.readers.stream import Stream
from streamlearn.signals import Signalled, signals

_SECONDS_BETWEEN, _LEAST_WORK_PER_SAVE = 60, 20
_FIRST_STEP_ROWS, _STEP_SECONDS = 256, 0.1
_log = logging.getLogger(__name__)


class Checkpoint(Steps):
    """Steps that are short enough for a signal not to wait, and between which the job is saved."""

    _snapshot: Callable[[], Snapshot]
    _is_sound: Callable[[], bool]

    def __init__(self, file: CheckpointFile, every_rows: int | None) -> None:
        """Without `every_rows`, it saves by the clock."""
        self._file = file
        self._every_rows = every_rows
        self._due = time.monotonic() + _SECONDS_BETWEEN
        # How far any run has read, and where this one begins to.
        self._bookmark, self._read_from = Bookmark(), Bookmark()
        # In rows of the current pass, bad ones included.
        self._reached = self._to_skip = 0
        self._unsaved_rows, self._step_rows = 0, _FIRST_STEP_ROWS
        self._has_learned = self._in_step = self._is_replaying = False

    def resume(self, stored: Pipeline) -> None:
        """Take up the job of a pipeline that was loaded from the file."""
        self.resumed, self._bookmark, self._reached = self._file.resume(stored)
        self._to_skip = self._reached

    def rest(self, rows: Rows) -> Rows:
        if not self._bookmark.file:
            return rows
        assert isinstance(rows, Files)
        self._read_from = self._bookmark
        self._to_skip -= self._bookmark.file_start.rows
        return rows.without_first(self._bookmark.file)

    def read(self, stream: Stream, on_new: Callable[[Batch], None]) -> Iterator[Batch]:
        start = self._read_from
        earlier = self._bookmark
        counts = stream.counts
        now = start._replace(place=start.file_start, ended=False)
        counts.rows = start.file_start.rows - start.skipped
        counts.skipped = start.skipped
        skipped_before = counts.skipped
        self._is_replaying = now.place.rows < earlier.place.rows
        for batch in stream:
            file = start.file + stream.file
            if file != now.file:
                now = Bookmark(now.place, False, file, now.place, skipped_before)
            repeated = min(max(earlier.place.rows - now.place.rows, 0), batch.rows)
            if repeated:
                now = self._replayed(now, batch.slice(0, repeated))
            if repeated < batch.rows:
                if earlier.ended:
                    raise self._file.changed(f"it has more than {earlier.place.rows:,} rows")
                new = batch.slice(repeated, batch.rows)
                now = now._replace(place=now.place.after(new))
                with self.step():
                    on_new(new)
                    self._bookmark = now
            skipped_before = counts.skipped
            yield batch
        if self._is_replaying:
            raise self._file.changed(
                f"it has only {now.place.rows:,} of the {earlier.place.rows:,} rows that were read"
            )
        self._bookmark = now._replace(ended=True)

    def start_pass(self) -> None:
        self._reached = 0

    def unlearned(self, batch: Batch) -> Iterator[Batch]:
        start = min(self._to_skip, batch.rows)
        self._to_skip -= start
        every = self._every_rows
        while start < batch.rows:
            until_save = every - self._unsaved_rows % every if every else batch.rows
            rows = min(self._step_rows, until_save, batch.rows - start)
            began = time.monotonic()
            yield batch.slice(start, start + rows)
            now = time.monotonic()
            start += rows
            fitting = math.ceil(rows * _STEP_SECONDS / max(now - began, 1e-6))
            self._step_rows = min(fitting, max(self._step_rows, 4 * rows))
            is_due = rows == until_save if every else now >= self._due
            if is_due and self._can_save():
                self._save()

    @contextlib.contextmanager
    def step(self, rows: int = 0) -> Iterator[None]:
        # The first steps may compile kernels for seconds, and until they are over there is nothing to lose.
        with signals.held() if self._has_learned else contextlib.nullcontext():
            self._in_step = True
            yield
            self._reached += rows
            self._unsaved_rows += rows
            self._has_learned |= rows > 0
            self._in_step = False

    @contextlib.contextmanager
    def saving(self, snapshot: Callable[[], Snapshot], is_sound: Callable[[], bool]) -> Iterator[None]:
        self._snapshot = snapshot
        self._is_sound = is_sound
        try:
            yield
            if self._has_learned:
                self._save(is_finished=True)
        except Signalled:
            if self._can_save():
                try:
                    self._save()
                    _log.info(f"stopped after {self._reached:,} rows; --resume goes on from {self._file.path}")
                except StreamlearnError as error:
                    _log.error(error)
            raise

    def _replayed(self, now: Bookmark, rows: Batch) -> Bookmark:
        """The bookmark after rows that an earlier run has read too."""
        place = now.place.after(rows)
        earlier = self._bookmark.place
        self._is_replaying = place.rows < earlier.rows
        if not self._is_replaying and place != earlier:
            raise self._file.changed(f"the first {earlier.rows:,} rows differ")
        return now._replace(place=place)

    def _can_save(self) -> bool:
        return self._has_learned and not self._in_step and not self._is_replaying and self._is_sound()

    def _save(self, *, is_finished: bool = False) -> None:
        began = time.monotonic()
        self._file.save(self._snapshot(), self._bookmark, self._reached, is_finished=is_finished)
        ended = time.monotonic()
        self._unsaved_rows = 0
        self._due = ended + max(_SECONDS_BETWEEN, _LEAST_WORK_PER_SAVE * (ended - began))
