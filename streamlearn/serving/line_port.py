"""A connection that speaks the protocol of VW's daemon: a line in, a line out."""

import asyncio
import functools
import re
import time
from typing import cast

from streamlearn.serving.connections import Connections
from streamlearn.serving.counters import PortCounters
from streamlearn.serving.line_answers import BAD_ANSWER, LineAnswers
from streamlearn.serving.served import Current
from streamlearn.settings.serving import Serving

_BAD_LINE = re.compile(rb"^nan(?![^ \n])", re.MULTILINE)

MAX_LINE_BYTES = 2**20
# Of answers that a client has yet to read, before its lines are left unread too.
_MOST_UNREAD_BYTES = 2**20


class LineConnection(asyncio.Protocol):
    """It reads nothing more while a thread scores its lines, so the answers are in order."""

    _transport: asyncio.Transport
    expires_at = 0.0

    def __init__(self, current: Current, settings: Serving, connections: Connections, counters: PortCounters) -> None:
        self._current = current
        self._idle_seconds = settings.idle_seconds
        self._connections = connections
        self._counters = counters
        self._answers = LineAnswers()
        self._unfinished = bytearray()  # the start of a line
        self._is_too_long = False  # whether that line is being passed over
        self._is_scoring = False
        self._is_backed_up = False
        self._has_ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_MOST_UNREAD_BYTES)
        self.expires_at = time.monotonic() + self._idle_seconds
        if not self._connections.admit(self):
            self.expire()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)

    def data_received(self, data: bytes) -> None:
        self.expires_at = time.monotonic() + self._idle_seconds
        # Both event loops read less at a time than a line may hold, so only one that spans reads can be too long.
        if self._unfinished or self._is_too_long:
            data = self._continue_line(data)
        end = data.rfind(b"\n") + 1
        self._unfinished += data[end:]
        if end:
            self._answer(data[:end])

    def eof_received(self) -> bool:
        """A client that has only stopped sending still gets its answers, even to a line without an end."""
        self._has_ended = True
        self.data_received(b"\n")
        self._proceed()
        return True

    def pause_writing(self) -> None:
        self._is_backed_up = True
        self._proceed()

    def resume_writing(self) -> None:
        self._is_backed_up = False
        self.expires_at = time.monotonic() + self._idle_seconds
        self._proceed()

    def expire(self) -> None:
        """As `Connection.expire`."""
        self._counters.dropped()
        self._transport.abort()

    def shutdown(self) -> None:
        """As `Connection.shutdown`."""
        if not (self._is_scoring or self._is_backed_up or self._unfinished or self._is_too_long):
            self._transport.close()

    def _continue_line(self, data: bytes) -> bytes:
        """The data with the unfinished line before it, once it holds that line's end."""
        more, line_end, rest = data.partition(b"\n")
        if self._is_too_long or len(self._unfinished) + len(more) > MAX_LINE_BYTES:
            self._unfinished.clear()
            self._is_too_long = not line_end
            if line_end:
                self._send(BAD_ANSWER, time.perf_counter())
            return rest
        if not line_end:
            self._unfinished += data
            return b""
        data = bytes(self._unfinished) + data
        self._unfinished.clear()
        return data

    def _answer(self, text: bytes) -> None:
        started = time.perf_counter()
        served = self._current.served
        work = functools.partial(self._answers.of, served.responder, text)
        if served.is_quick(len(text)):
            self._send(served.timed(len(text), work), started)
            return
        self._is_scoring = True
        self._proceed()
        served.in_thread(len(text), work).add_done_callback(functools.partial(self._scored, started))

    def _scored(self, started: float, answers: asyncio.Future[bytes]) -> None:
        self._is_scoring = False
        if answers.exception():
            # Later answers would be taken for these.
            self._transport.abort()
        self._send(answers.result(), started)
        self._proceed()

    def _send(self, answers: bytes, started: float) -> None:
        if answers and not self._transport.is_closing():
            self._transport.write(answers)
            bad = len(_BAD_LINE.findall(answers)) if b"nan" in answers else 0
            self._counters.answered(time.perf_counter() - started, answers.count(b"\n"), bad)

    def _proceed(self) -> None:
        """Read on, wait or close, as the state now requires."""
        if self._transport.is_closing():
            return
        if self._has_ended:
            if not self._is_scoring:
                self._transport.close()
        elif self._is_scoring or self._is_backed_up:
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()
