"""What a worker is given, and how it reports: it prints nothing, since only the driver knows what came before."""

import contextlib
import contextvars
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from streamlearn.errors import DataError, StreamlearnError
from streamlearn.files.partitions import Partitions
from streamlearn.files.sources import Span, source_at
from streamlearn.jobs.inspection import Inspection
from streamlearn.readers.rows import Files
from streamlearn.readers.stream import BadRow, Counts, Stream

_heard: contextvars.ContextVar[list[object]] = contextvars.ContextVar("heard")


class Share(NamedTuple):
    """A run of whole rows for one task."""

    first: int  # the number of its first file in the input
    paths: Sequence[str]  # absolute
    formats: Sequence[str]
    sizes: Sequence[int]  # as the driver saw them
    partitions: Sequence[tuple[Partitions, frozenset[str]]]  # likewise, with the keys that it listed
    span: Span
    work: float

    def rows(self) -> Files:
        """Its rows, as this machine finds them."""
        sources = list(map(source_at, self.paths))
        for source, found in zip(sources, self.partitions, strict=True):
            source.partitions, source.listed_keys = found
        return Files(sources, self.formats, self.span)


@dataclass
class Report:
    """What came of a share."""

    value: Any = None
    counts: Counts = field(default_factory=lambda: Counts(""))
    last_lines: int = 0
    # Warnings that something was in no row, which hold only if every share gives them.
    absences: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    error: StreamlearnError | None = None
    # Of a share that was learned, in the first pass.
    inspection: Inspection | None = None

    @classmethod
    def of(cls, stream: Stream, value: Any, absences: Sequence[str] = ()) -> "Report":
        """The report on a share whose stream has ended."""
        return cls(value, stream.counts, stream.last_lines, list(absences))


# It takes a share, and then the values of any futures.
Work: TypeAlias = Callable[..., Report]


def attempt(work: Work, share: Share, *values: Any) -> Report:
    """Do the work on a share, and put its warnings and any error in the report."""
    with listening() as heard:
        try:
            for path, size in zip(share.paths, share.sizes, strict=True):
                _require_file(path, size)
            report = work(share, *values)
        except StreamlearnError as error:
            report = Report(error=type(error)(str(error)))
    # A baseline that reads the rows for itself meets the same bad ones.
    report.bad_rows = list({(each.file, each.line): each for each in heard if isinstance(each, BadRow)}.values())
    report.warnings = [str(each) for each in heard if not isinstance(each, BadRow)]
    return report


def _require_file(path: str, size: int) -> None:
    way_out = "every worker needs the same files under the same paths, unchanged while the job runs"
    try:
        found = source_at(path).size
    except DataError as error:
        raise DataError(f"a worker {error}; {way_out}") from None
    if found != size:
        raise DataError(f"{path} had {size:,} bytes, and a worker finds {found or 0:,}; {way_out}")


@contextlib.contextmanager
def listening() -> Iterator[list[object]]:
    """Collects the messages of this task's warnings, and not those of another in the same process."""
    logger = logging.getLogger("streamlearn")
    logger.addHandler(_LISTENER)
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    token = _heard.set([])
    try:
        yield _heard.get()
    finally:
        _heard.reset(token)


class _Listener(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _heard.get([]).append(record.msg)


_LISTENER = _Listener()
