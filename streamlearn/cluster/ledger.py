"""Adds up the workers' reports in the input's order, and says what one process would have said."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path

from streamlearn.cluster.worker import Report, Share
from streamlearn.errors import DataError
from streamlearn.readers.stream import MOST_WARNINGS, Stream

_log = logging.getLogger(__name__)


class Ledger:
    """Keeps its counts in a stream of the whole input, which is never read.

    A worker can't know how many lines and bad rows came before its share, and counting them first would read the input
    twice. So it assumes none, and only the share that ends the job is run again with the true counts, for its message.
    """

    def __init__(self, stream: Stream, skip_bad: int, work: float, *, warns: bool) -> None:
        """A later pass has nothing new to warn of."""
        self._warns = warns
        self._stream, self._skip_bad, self._work = stream, skip_bad, work
        self._lines, self._work_done = 0, 0.0
        self._warned: set[str] = set()
        self._absences: list[str] | None = None

    @property
    def rows(self) -> int:
        return self._stream.rows

    @property
    def share_read(self) -> float | None:
        return min(self._work_done / self._work, 1) if self._work else None

    def enter(self, share: Share, report: Report, run_again: Callable[[Share], Report]) -> None:
        """Raises the error, if the job ends in this share."""
        stream = self._stream
        if self._warns:
            self._pass_on(share, report)
        if report.error or stream.skipped + report.skipped > self._skip_bad:
            if self._lines or stream.skipped:
                span = dataclasses.replace(share.span, lines_before=self._lines, skipped_before=stream.skipped)
                report = run_again(share._replace(span=span))
            error = report.error or DataError(f"{stream.name} gave an error once and not again; did it change?")
            raise type(error)(self._as_named(str(error), share))
        stream.rows, stream.skipped = stream.rows + report.rows, stream.skipped + report.skipped
        stream.empty_rows += report.empty_rows
        self._lines = 0 if share.span.stop is None else self._lines + report.last_lines
        self._work_done += share.work
        earlier = report.absences if self._absences is None else self._absences
        self._absences = [warning for warning in earlier if warning in report.absences]

    def close(self) -> None:
        if self._warns:
            self._stream.warn_of_totals()
            for warning in self._absences or ():
                _log.warning(warning)

    def _pass_on(self, share: Share, report: Report) -> None:
        for warning in report.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                _log.warning(self._as_named(warning, share))
        for row in report.bad_rows[: max(min(MOST_WARNINGS, self._skip_bad) - self._stream.skipped, 0)]:
            line = row.line if row.file else row.line + self._lines
            _log.warning(row._replace(name=self._stream.paths[share.first + row.file], line=line))

    def _as_named(self, message: str, share: Share) -> str:
        """Workers are given absolute paths."""
        for path in self._stream.paths[share.first : share.first + len(share.sources)]:
            message = message.replace(str(Path(path).absolute()), path)
        return message
