"""Rows to read: files with their formats, or rows that a caller holds."""

import contextlib
import copy
import functools
import itertools
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Self

from streamlearn.errors import DataError
from streamlearn.features.layout import Header, Layout
from streamlearn.files.sources import STDIN, Source, Span
from streamlearn.labels.target import Target
from streamlearn.readers.formats import Reader, Survey, format_of, reader_of
from streamlearn.readers.joining import LEAST_FILES, is_small, joined_parts
from streamlearn.readers.piece import Request, Tasks, UnreadableError
from streamlearn.readers.stream import Part, Stream
from streamlearn.settings.input import Reading
from streamlearn.settings.lists import FORMATS

# Of JSON, whose keys are a new model's columns.
SURVEY_BYTES = 2**22
_log = logging.getLogger(__name__)


class Rows(ABC):
    """An input. First its header completes a layout, and then it gives batches by that layout."""

    # What messages call it.
    name: str
    # That of its first file, or of the file that would give the same features.
    format: str

    def header(self, layout: Layout, reading: Reading) -> Header | None:
        """The columns of its first table, or of all of them if they are changing. None for lines, or if it is empty."""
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
        # A pipe can't be opened twice, so the reader that found the header is kept for its rows. So is a first
        # file's, which saves a request to a remote store.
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
        """The files after the first few, as the rest of the same input."""
        rest = copy.copy(self)
        rest.sources = self.sources[count:]
        rest.formats = self.formats[count:]
        return rest

    def only(self, numbers: Sequence[int]) -> Self:
        """Some of the files, as an input of their own."""
        return type(self)([self.sources[number] for number in numbers], [self.formats[number] for number in numbers])

    def header(self, layout: Layout, reading: Reading) -> Header | None:
        if not layout.schema.is_table:
            return None
        request = Request(layout, Target.ANY, reading)
        found = None
        most_bytes = SURVEY_BYTES
        for source, name in zip(self.sources, self.formats, strict=True):
            reads_all = reading.has_changing_columns and source.size
            header, bytes_left = self._survey(source, name, request, None if reads_all else most_bytes)
            if header:
                header = header.plus(Header(source.name, self._keys_of(source, layout)))
                found = found.plus(header) if found else header
            if found and not reading.has_changing_columns:
                most_bytes = bytes_left
            if not most_bytes:
                break
        # An index that pandas has written comes first.
        if found and "" in found.columns[1:] and self.format != "parquet":
            _log.warning(f"{found.source}: column {found.columns.index('', 1) + 1} has no name, so it is not used")
        return found

    def _survey(self, source: Source, name: str, request: Request, most_bytes: int | None) -> Survey:
        with contextlib.ExitStack() as resources:
            try:
                reader = reader_of(name)(source, request, resources)
                found = reader.survey(request, most_bytes)
            except UnreadableError as error:
                raise error.placed(source.name, 0) from None
            if source.size is None or (most_bytes is not None and not self._opened):
                self._opened[source] = reader, resources.pop_all()
        return found

    def _keys_of(self, source: Source, layout: Layout) -> list[str]:
        """The partition keys that are columns. One in the path as it was given may be about something else."""
        return [key for key in source.partitions if key in source.listed_keys | self._varying_keys or layout.names(key)]

    @functools.cached_property
    def _varying_keys(self) -> set[str]:
        first = self.sources[0].partitions
        return {
            key for key in first if any(each.partitions.get(key, first[key]) != first[key] for each in self.sources)
        }

    def batches(self, layout: Layout, target: Target, reading: Reading, *, named: bool = False) -> Stream:
        request = Request(layout, target, reading, named)
        size = 0 if self.has_pipe else sum(source.size or 0 for source in self.sources)
        return Stream(self.name, self._parts(request), request, size, self.span)

    def _parts(self, request: Request) -> Iterator[Part]:
        def kind_to_join(number: int) -> str | None:
            return (
                self.formats[number] if is_small(self.sources[number], request) and not self._span_in(number) else None
            )

        for kind, run in itertools.groupby(range(len(self.sources)), kind_to_join):
            numbers = list(run)
            sources = [self.sources[number] for number in numbers]
            parts = joined_parts(sources, reader_of(kind), request) if kind and len(sources) >= LEAST_FILES else sources
            number = numbers[0]
            for part in parts:
                if isinstance(part, Source):
                    part = Part([part.name], part.size or 0, self._tasks(number, request))
                elif self.sources[number] in self._opened:
                    self._opened.pop(self.sources[number])[1].close()
                number += len(part.names)
                yield part

    def _tasks(self, number: int, request: Request) -> Tasks:
        source = self.sources[number]
        reader, resources = self._opened.pop(source, (None, contextlib.ExitStack()))
        with resources:
            reader = reader or reader_of(self.formats[number])(source, request, resources)
            if source.rest:
                yield functools.partial(int, source.rest.lines_before)
            yield from reader.tasks(request, self._span_in(number))

    def _span_in(self, number: int) -> Span | None:
        if self.span is None:
            return self.sources[number].rest
        start = self.span.start if number == 0 else 0
        stop = self.span.stop if number == len(self.sources) - 1 else None
        return Span(start, stop) if start or stop is not None else None
