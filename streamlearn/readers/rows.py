"""Rows to read: files with their formats, or rows that a caller holds."""

import contextlib
import copy
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

from streamlearn.errors import DataError, quote
from streamlearn.features.layout import Header, Layout
from streamlearn.files.sources import STDIN, Source, Span
from streamlearn.labels.target import Target
from streamlearn.readers.formats import Reader, format_of, reader_of
from streamlearn.readers.piece import Request, Tasks, UnreadableError
from streamlearn.readers.stream import Part, Stream
from streamlearn.settings.input import Reading
from streamlearn.settings.lists import FORMATS
from streamlearn.settings.spelling import column_name

_log = logging.getLogger(__name__)


class Rows(ABC):
    """An input. First its header completes a layout, and then it gives batches by that layout."""

    # What messages call it.
    name: str
    # That of its first file, or of the file that would give the same features.
    format: str

    def header(self, layout: Layout, reading: Reading) -> Header | None:
        """The columns of its first table. None for lines, or if it is empty."""
        return None

    def completed(self, layout: Layout, reading: Reading) -> Layout:
        """A new model's layout, with the columns of its first table."""
        header = self.header(layout, reading)
        return layout.with_header(header) if header else layout

    @abstractmethod
    def batches(self, layout: Layout, target: Target, reading: Reading, *, named: bool = False) -> Stream:
        """Its rows before their interactions. `named` keeps what `Origin.feature_name` needs."""


class Files(Rows):
    """Files and pipes, in order. With a `span`, they are a share of a larger input."""

    def __init__(self, sources: Sequence[Source], formats: Sequence[str], span: Span | None = None) -> None:
        self.sources = sources
        self.formats = formats
        self.span = span
        self.format = formats[0]
        self.name = sources[0].name + (f" and {len(sources) - 1:,} more" if len(sources) > 1 else "")
        # A pipe can't be opened twice, so the reader that found the header is kept for its rows.
        self._opened: dict[Source, tuple[Reader, contextlib.ExitStack]] = {}
        for source, name in zip(sources, formats, strict=True):
            self.require_alike(source, name)

    @classmethod
    def of(cls, sources: Sequence[Source], named: str, usual: str) -> Self:
        """Sources in the format that is `named`, or else by their endings, or else in the `usual` one."""
        # A pipe can't carry Parquet.
        for_stdin = "csv" if usual == "parquet" else usual
        formats = [named or format_of(each.path, for_stdin if each.path == STDIN else usual) for each in sources]
        return cls(sources, formats)

    @property
    def paths(self) -> list[str]:
        """Each file's path, with "-" for stdin."""
        return [source.path for source in self.sources]

    @property
    def has_pipe(self) -> bool:
        """Whether some of the input can be read only once."""
        return any(source.size is None for source in self.sources)

    def require_alike(self, source: Source, name: str) -> None:
        """Refuse a table beside lines."""
        if FORMATS[name].is_table != FORMATS[self.format].is_table:
            both = f"{self.sources[0].name} ({self.format}) and {source.name} ({name})"
            raise DataError(f"{both} can't feed one model; --format gives every input the same format")

    def without_first(self, count: int) -> Self:
        """The files after the first few."""
        rest = copy.copy(self)
        rest.sources = self.sources[count:]
        rest.formats = self.formats[count:]
        return rest

    def header(self, layout: Layout, reading: Reading) -> Header | None:
        if not layout.schema.is_table:
            return None
        request = Request(layout, Target.ANY, reading)
        for source, name in zip(self.sources, self.formats, strict=True):
            with contextlib.ExitStack() as resources:
                try:
                    reader = reader_of(name)(source, request, resources)
                except UnreadableError as error:
                    raise error.placed(source.name, 0) from None
                if reader.header or source.size is None:
                    self._opened[source] = reader, resources.pop_all()
                if reader.header:
                    _warn_of_lost_columns(reader.header)
                    return reader.header
        return None

    def batches(self, layout: Layout, target: Target, reading: Reading, *, named: bool = False) -> Stream:
        request = Request(layout, target, reading, named)
        parts = [Part(each.name, each.size, self._tasks(at, request)) for at, each in enumerate(self.sources)]
        return Stream(self.name, parts, request, self.span)

    def _tasks(self, number: int, request: Request) -> Tasks:
        source = self.sources[number]
        reader, resources = self._opened.pop(source, (None, contextlib.ExitStack()))
        with resources:
            reader = reader or reader_of(self.formats[number])(source, request, resources)
            yield from reader.tasks(request, self._span_in(number))

    def _span_in(self, number: int) -> Span | None:
        if self.span is None:
            return None
        start = self.span.start if number == 0 else 0
        stop = self.span.stop if number == len(self.sources) - 1 else None
        return Span(start, stop) if start or stop is not None else None


def _warn_of_lost_columns(header: Header) -> None:
    keys = re.findall(r"([^/=]+)=[^/]*/", header.source)
    if keys and column_name(keys[-1]) not in header.columns:
        _log.warning(f"{header.source}: {quote(keys[-1])} is only in the folder's name, so it is not a column")
    if "" in header.columns:
        _log.warning(f"{header.source}: column {header.columns.index('') + 1} has no name, so it is not used")
