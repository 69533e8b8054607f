"""What a worker is given, and how it reports: it prints nothing, since only the driver knows what came before."""

import contextlib
import contextvars
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from streamlearn.batch import Batch
from streamlearn.errors import DataError, StreamlearnError
from streamlearn.features.derive import Deriver
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.readers.labels import Labels
from streamlearn.readers.sources import Source, Span
from streamlearn.readers.stream import BadRow, Reading, Stream

_heard: contextvars.ContextVar[list[object]] = contextvars.ContextVar("heard")


class Share(NamedTuple):
    first: int  # the number of its first file in the input
    sources: Sequence[Source]
    sizes: Sequence[int]  # as the driver saw them
    span: Span
    work: float

    @property
    def paths(self) -> list[str]:
        return [source.path for source in self.sources]


@dataclass
class Report:
    """What came of a share."""

    value: Any = None
    rows: int = 0
    skipped: int = 0
    empty_rows: int = 0
    last_lines: int = 0
    # Warnings that something was in no row, which hold only if every share gives them.
    absences: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    error: StreamlearnError | None = None

    @classmethod
    def of(cls, stream: Stream, value: Any, absences: Sequence[str] = ()) -> "Report":
        return cls(value, stream.rows, stream.skipped, stream.empty_rows, stream.last_lines, list(absences))


# It takes a share, and then the values of any futures.
Work: TypeAlias = Callable[..., Report]


class Rows(NamedTuple):
    """How a learning job reads."""

    schema: Schema
    features: FeatureSpec
    labels: Labels
    named: bool
    options: Mapping[str, Any]

    def feed(
        self, share: Share, learn: Callable[[Batch], None], observe: Callable[[Batch], None] = lambda rows: None
    ) -> Report:
        """`observe` sees the rows before their interactions."""
        reading = Reading.from_options({**self.options, "span": share.span})
        stream = Stream(share.sources, reading, self.schema, self.features, self.labels, named=self.named)
        derive = Deriver(self.features, self.schema, named=self.named)
        for rows in stream:
            for batch in derive(rows):
                learn(batch)
            observe(rows)
        return Report.of(stream, None, derive.warnings())


def attempt(work: Work, share: Share, *values: Any) -> Report:
    with listening() as heard:
        try:
            for path, size in zip(share.paths, share.sizes, strict=True):
                require_file(path, size)
            report = work(share, *values)
        except StreamlearnError as error:
            report = Report(error=type(error)(str(error)))
    # A baseline that reads the rows for itself meets the same bad ones.
    report.bad_rows = list({(each.file, each.line): each for each in heard if isinstance(each, BadRow)}.values())
    report.warnings = [str(each) for each in heard if not isinstance(each, BadRow)]
    return report


def require_file(path: str, size: int) -> None:
    way_out = "every worker needs the same files under the same paths, unchanged while the job runs"
    try:
        found = Path(path).stat().st_size
    except OSError as error:
        raise DataError(f"a worker can't read {path}: {error.strerror}; {way_out}") from None
    if found != size:
        raise DataError(f"{path} had {size:,} bytes, and a worker finds {found:,}; {way_out}")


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
