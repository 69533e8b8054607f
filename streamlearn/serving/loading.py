"""Reads the served model's file: tells when it has changed, and checks a new model before any worker gets it."""

import gc
import time
from datetime import UTC, datetime
from typing import Any, BinaryIO, NamedTuple

from streamlearn.errors import ModelError, StreamlearnError
from streamlearn.files.remote import is_url
from streamlearn.files.sources import source_at
from streamlearn.jobs.scoring.responder import Responder
from streamlearn.labels.target import Output
from streamlearn.pipeline.model_file import stored_checksum
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.record import Record
from streamlearn.pipeline.storage import load
from streamlearn.serving.snapshot import open_snapshot, write_snapshot


class Interface(NamedTuple):
    """What clients rely on, in the words of a message."""

    takes: str
    gives: str


class Loaded(NamedTuple):
    """A model that is ready for the workers."""

    snapshot: BinaryIO
    checksum: str | None
    interface: Interface
    at: str
    seconds: float


def now() -> str:
    """The time, as /health gives it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def version_of(path: str) -> list[Any] | None:
    """A value that changes whenever the file does, or a link on the way to it. None if the file can't be reached."""
    try:
        version = source_at(path).version
        # A store gives whole seconds, and two models can have one size.
        return [*version, stored_checksum(path)] if is_url(path) else version
    except StreamlearnError:
        return None


def load_for_serving(path: str, workers: int, current: Loaded | None = None) -> Loaded:
    """Load a model and try it. Returns `current` if that is what the file holds."""
    try:
        return _load(path, workers, current)
    finally:
        # A scorer's parts refer to each other, and would keep this process's view of the model.
        gc.collect()


def _load(path: str, workers: int, current: Loaded | None) -> Loaded:
    started = time.monotonic()
    pipeline = load(path).replace(names=None, checkpoint=None, record=Record())
    if current and pipeline.checksum == current.checksum:
        return current
    interface = _interface_of(pipeline)
    if current:
        _require_same(interface, current.interface, path)
    snapshot = write_snapshot(pipeline, workers)
    # This frees the private copy, and compiles any kernels here, where that holds up no request.
    pipeline = open_snapshot(snapshot)
    Responder(pipeline)
    return Loaded(snapshot, pipeline.checksum, interface, now(), time.monotonic() - started)


def _interface_of(pipeline: Pipeline) -> Interface:
    schema, model = pipeline.layout.schema, pipeline.model
    takes = "a table's rows" if schema.is_table else f"{schema.format} lines"
    if model.output is Output.COORDINATES:
        return Interface(takes, f"points of dimension {len(model.coordinate_names)}")
    if model.output is Output.NUMBER:
        return Interface(takes, "numbers")
    if model.output is Output.SCORE:
        return Interface(takes, "scores")
    if model.output is Output.CLASSES and model.classes and len(model.classes.names) != 2:
        return Interface(takes, "classes")
    return Interface(takes, "probabilities")


def _require_same(new: Interface, old: Interface, path: str) -> None:
    for verb, ours, theirs in zip(Interface._fields, new, old, strict=True):
        if ours != theirs:
            raise ModelError(
                f"{path} {verb} {ours} where the model in use {verb} {theirs}, which would break its clients; "
                "restart the server to make that change"
            )
