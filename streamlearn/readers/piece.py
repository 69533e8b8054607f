"""What every format's reader is given, and what it makes of one block."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from streamlearn.batch import SLACK, Batch, Origin
from streamlearn.errors import DataError
from streamlearn.features.murmur import HashQueue
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.native.primitives import Array
from streamlearn.readers.changes import Stamp
from streamlearn.readers.labels import LabelRule, Labels
from streamlearn.readers.sources import Span, display_name


class Piece(Origin):
    """A parsed block. Blocks are parsed apart, so its line numbers count from its own start."""

    batch: Batch
    faults: Array  # for each row, 0 or a code that `explain` understands
    line_count: int
    file_position: int
    empty_rows = 0
    # What stopped the parser after the batch's last row, and can't be skipped.
    fatal: "UnreadableError | None" = None
    unit = "line"

    def __init__(self, path: str) -> None:
        self.path = path

    @abstractmethod
    def explain(self, row: int) -> str:
        """Why the row is bad."""

    def place(self, line: int) -> str:
        return f"{display_name(self.path)}, {self.unit} {line}"


class UnreadableError(DataError):
    """The file can't be read past this line, counted from the end of the last piece. Line 0 is the whole file."""

    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


class Workspace:
    """The buffers of one block in flight. They grow to fit, and room that stays unused costs no memory."""

    def __init__(self, label_rule: LabelRule) -> None:
        self.text, self.queue, self.label_rule = bytearray(), HashQueue.allocate(), label_rule
        self._arrays: dict[str, Array] = {}

    def array(self, name: str, size: int, dtype: type[Any]) -> Array:
        """At least `size` items and SLACK more."""
        if name not in self._arrays or len(self._arrays[name]) < size + SLACK:
            self._arrays[name] = np.empty(size + size // 8 + SLACK, dtype)
        return self._arrays[name]

    def matrix(self, rows: int, width: int) -> Array:
        return self.array("numbers", rows * width, np.float64)[: rows * width].reshape(rows, width)

    def batch(self, rows: int, features: int, tag_bytes: int, origin: Origin) -> Batch:
        batch = Batch(
            self.array("offsets", rows, np.int64),
            self.array("hashes", features, np.uint32),
            self.array("values", features, np.float32),
            self.array("namespaces", features, np.uint32),
            self.array("labels", rows, np.float64),
            self.array("importances", rows, np.float32),
            self.array("initials", rows, np.float32),
            self.array("lines", rows, np.int64),
            self.array("tag_offsets", rows, np.int64),
            self.array("tags", tag_bytes, np.uint8),
            np.empty((rows, 0)),
            origin,
        )
        batch.offsets[0] = batch.tag_offsets[0] = 0
        return batch


@dataclass
class Request:
    """What a job wants of its input. The first table's header completes `schema`."""

    schema: Schema
    spec: FeatureSpec
    labels: Labels
    named: bool
    block_bytes: int
    blocks_in_flight: int
    span: Span | None = None  # of the file that is being read, unless that is all of it
    stamp: Stamp | None = None  # of that file, from before the first was read

    def __post_init__(self) -> None:
        rules = (
            LabelRule.of(self.labels, self.schema.positive, self.schema.decimal) for _ in range(self.blocks_in_flight)
        )
        self.lookups: dict[tuple[str, int], tuple[Any, Array | None]] = {}  # what `tables.arrow` has hashed ahead
        self._ring = itertools.cycle(map(Workspace, rules))

    def workspace(self) -> Workspace:
        """Ask at most once for each task, or a block that is still in use may be overwritten."""
        return next(self._ring)


# A format reads a file block by block, and leaves each block's parsing to a task that any thread may run.
# A task's result may instead be a number of lines that hold no rows.
Tasks: TypeAlias = Generator[Callable[[], Piece | int], None, None]
