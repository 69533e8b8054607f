"""Adds up the workers' reports in the input's order, and says what one process would have said."""

import dataclasses
import logging
from collections.abc import Callable, Sequence

from streamlearn.cluster.worker import Report, Share
from streamlearn.errors import DataError
from streamlearn.readers.rows import Files
from streamlearn.readers.stream import MOST_WARNINGS, Counts

_log = logging.getLogger(__name__)


class Ledger:
    """The counts and the messages of one pass.

    A worker can't know how many lines and bad rows came before its share, and counting them first would read the input
    twice. So it assumes none, and only the share that ends the job is run again with the true counts, for its message.
    """

    def __init__(self, rows: Files, skip_bad: int, work: float, *, warns: bool) -> None:
        """`work` is that of all the shares. A later pass has nothing new to warn of."""
        self.counts = Counts(rows.name, share_read=0.0 if work else None)
        # The warnings that every share so far has given of a namespace that it lacks.
        self.absences: Sequence[str] | None = None
        self._paths = rows.paths
        self._skip_bad = skip_bad
        self._work = work
        self._warns = warns
        self._lines, self._work_done = 0, 0.0
        self._warned: set[str] = set()

    def enter(self, share: Share, report: Report, run_again: Callable[[Share], Report]) -> None:
        """Count the next share, or raise the error if the job ends in it."""
        counts = self.counts
        if self._warns:
            self._pass_on(share, report)
        if report.error or counts.skipped + report.counts.skipped > self._skip_bad:
            if self._lines or counts.skipped:
                span = dataclasses.replace(share.span, lines_before=self._lines, skipped_before=counts.skipped)
                report = run_again(share._replace(span=span))
            error = report.error or DataError(f"{counts.name} gave an error once and not again; did it change?")
            raise type(error)(self._as_named(str(error), share))
        counts.rows += report.counts.rows
        counts.skipped += report.counts.skipped
        counts.empty_rows += report.counts.empty_rows
        self._lines = 0 if share.span.stop is None else self._lines + report.last_lines
        self._work_done += share.work
        if self._work:
            counts.share_read = min(self._work_done / self._work, 1)
        earlier = report.absences if self.absences is None else self.absences
        self.absences = [warning for warning in earlier if warning in report.absences]

    def close(self) -> None:
        """Warn of the totals, once every share is entered."""
        if self._warns:
            self.counts.warn_of_totals()

    def _pass_on(self, share: Share, report: Report) -> None:
        for warning in report.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                _log.warning(self._as_named(warning, share))
        room = max(min(MOST_WARNINGS, self._skip_bad) - self.counts.skipped, 0)
        for row in report.bad_rows[:room]:
            line = row.line if row.file else row.line + self._lines
            _log.warning(row._replace(name=self._paths[share.first + row.file], line=line))

    def _as_named(self, message: str, share: Share) -> str:
        for absolute, given in zip(share.paths, self._paths[share.first :], strict=False):
            message = message.replace(absolute, given)
        return message
