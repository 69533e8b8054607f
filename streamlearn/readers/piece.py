"""What every format's reader is given, and what it makes of one block."""

import collections
import logging
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from streamlearn.batch import FILE_SHIFT, SLACK, Batch, Origin
from streamlearn.errors import DataError
from streamlearn.features.layout import Layout
from streamlearn.features.murmur import HashQueue
from streamlearn.labels.target import Target
from streamlearn.native.pages import sparse_zeros
from streamlearn.native.primitives import Array
from streamlearn.readers.label_kernel import LabelRule
from streamlearn.readers.parallel import in_flight
from streamlearn.settings.input import Reading

# Short lines can stand for rows of many cells, so a block is limited in these too.
MOST_BLOCK_CELLS = 2**20
_LEAST_SPARSE_ITEMS = 2**18
_log = logging.getLogger(__name__)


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

    def __init__(self, name: str) -> None:
        self.name = name
        # The stream replaces this if the block joins several files.
        self.names: Sequence[str] = [name]

    @abstractmethod
    def explain(self, row: int) -> str:
        """Why the row is bad."""

    def comment(self) -> None:
        """Give any warnings. The stream asks each piece in turn."""

    def place(self, line: int) -> str:
        return f"{self.names[line >> FILE_SHIFT]}, {self.unit} {line % 2**FILE_SHIFT}"


class UnreadableError(DataError):
    """The file can't be read past this line, counted from the end of the last piece. Line 0 is the whole file."""

    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line

    def placed(self, name: str, lines_before: int) -> DataError:
        """The error with its file and its true line."""
        line = f", line {lines_before + self.line}" if self.line else ""
        return DataError(f"{name}{line}: {self}")


class Workspace:
    """The buffers of one block in flight. They grow to fit, and room that stays unused costs no memory."""

    def __init__(self, label_rule: LabelRule) -> None:
        self.text = bytearray()
        self.queue = HashQueue.allocate()
        self.label_rule = label_rule
        self._arrays: dict[str, Array] = {}
        # Anything that a format keeps from one block to the next.
        self.kept: Any = None

    def array(self, name: str, size: int, dtype: type[Any]) -> Array:
        """The buffer of this name, with at least `size` items and SLACK more. Its content is arbitrary."""
        if name not in self._arrays or len(self._arrays[name]) < size + SLACK:
            allocate = sparse_zeros if size >= _LEAST_SPARSE_ITEMS else np.empty
            self._arrays[name] = allocate(size + size // 8 + SLACK, dtype)
        return self._arrays[name]

    def matrix(self, rows: int, width: int) -> Array:
        """A buffer for `Batch.numbers`, of exactly this shape."""
        return self.array("numbers", rows * width, np.float64)[: rows * width].reshape(rows, width)

    def batch(self, rows: int, features: int, tag_bytes: int, origin: Origin) -> Batch:
        """An unfilled batch with room for at least so many rows, features and bytes of tags."""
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


class Request:
    """What a job wants of its input, and the buffers in which its blocks are parsed."""

    def __init__(self, layout: Layout, target: Target, reading: Reading, named: bool = False) -> None:
        if target.is_learned:
            layout.require_label()
        self.layout = layout
        self.target = target
        self.reading = reading
        self.named = named
        # What `tables.arrow` has hashed ahead.
        self.lookups: dict[tuple[str, int], tuple[Any, Array | None]] = {}
        # The latest header that has been parsed and matched, each after its key. Part files repeat it.
        self.parsed: tuple[object, Any] = None, None
        self.matched: tuple[object, Any] = None, None
        # The keys that every row of JSON so far has lacked, or None before the first.
        self.absent_keys: set[str] | None = None
        # Those that the latest block has, and the layout doesn't use.
        self.unknown_keys: set[str] = set()
        self._warned: set[tuple[str, str]] = set()
        self._ring: collections.deque[Workspace] = collections.deque(maxlen=in_flight(reading.parsers))

    def workspace(self) -> Workspace:
        """The next buffers in turn. Ask at most once for each task, or a block still in use may be overwritten."""
        if len(self._ring) == self._ring.maxlen:
            space = self._ring[0]
        else:
            space = Workspace(LabelRule.of(self.target, self.layout.schema.positive, self.layout.schema.decimal))
        self._ring.append(space)
        return space

    def warn_once(self, topic: str, names: Iterable[str], message: Callable[[list[str]], str]) -> None:
        """Warn of those of the names that no warning on the topic has had yet."""
        new = [name for name in names if (topic, name) not in self._warned]
        self._warned.update((topic, name) for name in new)
        if new:
            _log.warning(message(new))

    def release(self) -> None:
        """Let go of the buffers, whose room a job may need to save its model."""
        self._ring.clear()


# A format reads a file block by block, and leaves each block's parsing to a task that any thread may run.
# A task's result may instead be a number of lines that hold no rows.
Tasks: TypeAlias = Generator[Callable[[], Piece | int], None, None]
