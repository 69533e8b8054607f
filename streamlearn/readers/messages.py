"""Reads the few rows of a request, in the calling thread and with buffers that serve one request after another."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, quote_some
from streamlearn.features.layout import Layout
from streamlearn.files.sources import Source
from streamlearn.labels.target import Target
from streamlearn.readers.formats import reader_of
from streamlearn.readers.held import Targets
from streamlearn.readers.piece import Piece, Request, Tasks, UnreadableError, Workspace
from streamlearn.settings.input import Reading

_BLOCK_BYTES = 2**18


class _Text(Source):
    """Bytes in memory. They are never taken for compressed ones."""

    def __init__(self, name: str, text: bytes) -> None:
        self.path = self.name = name
        self.partitions = {}
        self._text = text

    @contextlib.contextmanager
    def open(self) -> Iterator[tuple[io.BufferedReader, io.BufferedReader]]:
        file: Any = io.BufferedReader(io.BytesIO(self._text))
        yield file, file


class Messages(Request):
    """Reads requests of one format. A batch is valid until the next is asked for, and one thread may use it."""

    def __init__(self, layout: Layout, target: Target) -> None:
        super().__init__(layout, target, Reading(block_bytes=_BLOCK_BYTES))
        self._workspace = super().workspace()

    def workspace(self) -> Workspace:
        return self._workspace

    def of_text(self, name: str, text: bytes, *, skip_bad: bool) -> Iterator[Batch]:
        """The rows of a text in the layout's format. A bad one raises a DataError, unless it is to be skipped."""

        def tasks() -> Tasks:
            with contextlib.ExitStack() as resources:
                yield from reader_of(self.layout.schema.format)(_Text(name, text), self, resources).tasks(self, None)

        self.absent_keys = None
        self.unknown_keys = set()
        yield from _batches(name, tasks(), skip_bad=skip_bad)
        self._check_keys(name)

    def of_frame(self, name: str, frame: Any, *, skip_bad: bool) -> Iterator[Batch]:
        """Likewise, the rows of a pandas frame or an Arrow table."""
        from streamlearn.readers.tables.frames import Frame

        rows = Frame(frame, Targets())
        rows.name = name
        return _batches(name, rows.tasks(self), skip_bad=skip_bad)

    def _check_keys(self, name: str) -> None:
        """An object may leave out its missing cells, so a misspelt key would otherwise pass for one."""
        absent = sorted(self.absent_keys or ())
        unknown = self.layout.unknown(sorted(self.unknown_keys)) if absent else []
        if unknown and len(absent) == len(self.layout.kinds):
            raise DataError(f"{name}: the model has none of the keys {quote_some(unknown)}, but {quote_some(absent)}")
        if unknown:
            lacks = f"{name} have the key {quote_some(unknown)}, which the model lacks"
            self.warn_once("absent", absent, lambda names: f"{lacks}, and not {quote_some(names)}, taken as missing")


def _batches(name: str, tasks: Tasks, *, skip_bad: bool) -> Iterator[Batch]:
    lines = 0
    try:
        for task in tasks:
            piece = task()
            if not isinstance(piece, Piece):
                lines += piece
                continue
            piece.comment()
            batch = piece.batch
            batch.lines[:] += lines
            lines += piece.line_count
            if not skip_bad and piece.faults.any():
                row = int(np.flatnonzero(piece.faults)[0])
                raise DataError(f"{batch.place(row)}: {piece.explain(row)}")
            if piece.fatal:
                lines -= piece.line_count
                raise piece.fatal
            if batch.rows:
                yield batch
            # A piece and its batch refer to each other, and would wait for the garbage collector.
            del piece.batch
    except UnreadableError as error:
        raise error.placed(name, lines) from None
