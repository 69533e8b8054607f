"""Keeps rows in a temporary file, for a job that finds out only while reading that it needs them again."""

import contextlib
import tempfile
from collections.abc import Iterator

from streamlearn.batch import Batch
from streamlearn.errors import writing
from streamlearn.readers.spool import Spool


def temporary_spool(files: contextlib.ExitStack, way_out: str) -> Spool:
    """`files` keeps it open. `way_out` is for when its folder is full."""
    name = f"the rows for later passes in {tempfile.gettempdir()} ({way_out})"
    with writing(name):
        return Spool(files.enter_context(tempfile.TemporaryFile()), name)


class Spill:
    """`files` keeps the spool open. It is made when the first rows are added, and none may follow a pass."""

    def __init__(self, files: contextlib.ExitStack, *, name_labels: bool = False) -> None:
        self._files, self._name_labels = files, name_labels
        self._spool: Spool | None = None
        self._waiting: list[Batch | None] = []
        self._recorder: Iterator[Batch] = iter(())

    def add(self, batch: Batch) -> None:
        if self._spool is None:
            self._spool = temporary_spool(self._files, "set TMPDIR")
            self._recorder = self._spool.record(iter(self._waiting.pop, None), name_labels=self._name_labels)
        self._hand_over(batch)

    def batches(self) -> Iterator[Batch]:
        """One pass."""
        assert self._spool is not None
        self._hand_over(None)
        return self._spool.read(range(len(self._spool)))

    def _hand_over(self, batch: Batch | None) -> None:
        self._waiting[:] = [batch]
        next(self._recorder, None)
