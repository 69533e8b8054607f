"""Ctrl-C, SIGTERM and SIGHUP as an exception, which a job can put off while its state is half updated."""

import contextlib
import math
import signal
import time
from collections.abc import Iterator
from types import FrameType

# `timeout` and other wrappers pass a signal on to a process that has already had it.
_ECHO_SECONDS = 1.0


class Signalled(BaseException):
    """Unwinds the job, so that its checkpoint is written and its draft files are removed."""

    def __init__(self, number: int) -> None:
        self.number = number


class _Signals:
    def __init__(self) -> None:
        self._first_time = math.inf
        self._holding = False
        self._waiting = 0  # the number of a signal that was put off

    def catch(self) -> None:
        """Install the handlers, but for signals that are ignored. Only a program may call this, not a library."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._receive)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Put a first signal off until the end of the block. A later one doesn't wait."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        if self._waiting:
            number = self._waiting
            self._waiting = 0
            raise Signalled(number)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        since_first = time.monotonic() - self._first_time
        if since_first < 0:
            self._first_time = time.monotonic()
            if not self._holding:
                raise Signalled(number)
            self._waiting = number
        elif since_first > _ECHO_SECONDS:
            raise Signalled(number)


signals = _Signals()
