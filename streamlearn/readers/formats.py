"""Which format a file has, and what a format's reader offers."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlearn.features.layout import Header
from streamlearn.files.sources import COMPRESSIONS, Source, Span
from streamlearn.native.primitives import Array
from streamlearn.readers.piece import Piece, Request, Tasks
from streamlearn.settings.lists import FORMATS

_BY_ENDING = {ending: name for name, each in FORMATS.items() for ending in each.endings}


class Cuts(NamedTuple):
    """The places where a file's spans may begin and end."""

    places: Array  # rising from 0 to the file's end, in the units of a `Span`
    work_per_unit: float = 1  # in bytes of plain text
    # The places that cost a reader nothing, where others do.
    clean: Array | None = None
    # Where a record may span lines: from a source and some of the places to `tables.delimited.record_ends`.
    survey: Callable[[Source, Sequence[int]], Array] | None = None


class Small(NamedTuple):
    """A small file, read whole. Neighbours with the same `shape` are parsed as one block, which costs far less."""

    source: Source
    shape: object
    content: Any
    size: int  # in memory
    lines: int


class Survey(NamedTuple):
    """A file's columns, and how many more bytes of the next files are worth a look for others."""

    header: Header | None
    bytes_left: int = 0


class Reader(ABC):
    """One open file. A table's reader finds its `header` on creation, and leaves it None if the file is empty."""

    header: Header | None = None
    # Whether `read_small` is mostly work that frees the interpreter.
    reads_in_parallel = False

    @abstractmethod
    def __init__(self, source: Source, request: Request, resources: contextlib.ExitStack) -> None:
        """Open the source, which `resources` will close. The layout has no columns yet if this is the first table."""

    def survey(self, request: Request, most_bytes: int | None) -> Survey:
        """Find the columns. A format without a header looks at so many bytes of rows, or with None at all of them."""
        return Survey(self.header)

    @abstractmethod
    def tasks(self, request: Request, span: Span | None) -> Tasks:
        """Read block by block, and leave each block's parsing to a task. Only a file that was cut is given a span."""

    @classmethod
    @abstractmethod
    def example(cls, rows: Sequence[Sequence[float]]) -> bytes:
        """A file of rows that are each a label and some numbers, for `compile` and the contract tests.

        A table's columns are named as `example_columns` says.
        """

    @classmethod
    def read_small(cls, source: Source, request: Request) -> Small | None:
        """The whole file, unless it is larger than a block or can't be joined. Any thread may call it."""
        return None

    def joined(self, files: Sequence[Small], request: Request) -> Callable[[], Piece] | None:
        """The task that parses these files, of which this reader's is the first. None if they must be read apart."""
        return None

    @classmethod
    def cuts(cls, source: Source, request: Request) -> Cuts:
        """Where a cluster may cut the file. By default, nowhere."""
        return Cuts(np.array([0, source.size or 0]))


def example_columns(rows: Sequence[Sequence[float]]) -> list[str]:
    """The header of a table's `example`.

    >>> example_columns([[1, 0.5, 7]])
    ['y', 'x1', 'x2']
    """
    return ["y", *(f"x{place}" for place in range(1, len(rows[0])))]


def reader_of(name: str) -> type[Reader]:
    """The reader of a format."""
    reader: type[Reader] = FORMATS[name].reader.load()
    return reader


def format_of(path: str, default: str) -> str:
    """The format that a file's ending names, which may stand before that of a compression.

    >>> format_of("logs/day.TSV.gz", "vw"), format_of("part-0001", "vw")
    ('tsv', 'vw')
    """
    endings = [f".{each}" for each in path.rpartition("/")[2].lower().lstrip(".").split(".")[1:]]
    endings = [ending for ending in endings if ending not in COMPRESSIONS]
    return _BY_ENDING.get(endings[-1], default) if endings else default
