"""An HTTP connection: uvicorn's, with the limits that uvicorn lacks.

It times only the wait between two requests. Nothing in it bounds a silent new connection, the time that a request takes
to arrive, the size of its headers, or how many requests are pipelined.
"""

import asyncio
import json
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from streamlearn.serving.channel import Assignment
from streamlearn.serving.connections import Connections
from streamlearn.serving.counters import HTTP, Counters, PortCounters
from streamlearn.serving.routes import MODEL_HEADER, Routes
from streamlearn.serving.served import Current
from streamlearn.settings.serving import Serving

_MOST_HEAD_BYTES = 2**16
_MOST_PIPELINED = 1000
# How long a refused client has to read why. Closing at once, with its bytes unread, would reset the connection.
_LINGER_SECONDS = 0.5
_HTTP2_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


def http_connections(
    assignment: Assignment, current: Current, connections: Connections, counters: Counters
) -> Callable[[], Any]:
    """What makes the protocol of each new connection."""
    settings = assignment.settings
    own_counters = counters.of(assignment.number, HTTP)
    config = uvicorn.Config(
        Routes(current, settings, counters, own_counters).application(),
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=int(settings.idle_seconds) + 1,
    )
    config.load()
    return lambda: _HttpConnection(config, current, settings, connections, own_counters)


class _HttpConnection(HttpToolsProtocol):
    expires_at = 0.0
    _is_refused = False
    _is_arriving = False  # whether a request has begun and not ended
    _head_bytes: int | None = None  # so far, while a request's headers are arriving

    def __init__(
        self, config: uvicorn.Config, current: Current, settings: Serving, admitted: Connections, counters: PortCounters
    ) -> None:
        super().__init__(config, ServerState(), {})
        self._current = current
        self._settings = settings
        self._admitted = admitted
        self._counters = counters

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.expires_at = time.monotonic() + self._settings.idle_seconds
        if not self._admitted.admit(self):
            self._refuse(503, f"the worker has {self._settings.max_connections:,} connections (--max-connections)")

    def connection_lost(self, exc: Exception | None) -> None:
        self._admitted.discard(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data if self._is_arriving else _without_http2_offer(data))
        if self._head_bytes is not None and self._head_bytes > _MOST_HEAD_BYTES:
            self._refuse(431, f"the headers are longer than {_MOST_HEAD_BYTES:,} bytes")
        elif len(self.pipeline) > _MOST_PIPELINED:
            self.expire()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_arriving, self._head_bytes = True, 0
        self.expires_at = time.monotonic() + self._settings.request_seconds

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._is_arriving = False
        self.expires_at = time.monotonic() + self._settings.idle_seconds

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "the request is not valid HTTP/1.1")

    def expire(self) -> None:
        if self._is_arriving and not self.pipeline:
            self._refuse(408, f"the request didn't arrive in {self._settings.request_seconds:g} s (--request-seconds)")
        elif not self._is_refused:
            self._counters.dropped()
            self.transport.abort()

    def shutdown(self) -> None:
        # uvicorn would take a connection with half of a request's headers for an idle one.
        if self._head_bytes is None and not self._is_refused:
            super().shutdown()

    def _refuse(self, status: int, reason: str) -> None:
        if self._is_refused or self.transport.is_closing():
            return
        self._is_refused = True
        self._counters.dropped()
        if self.cycle:
            # The application must not answer as well.
            self.cycle.disconnected = True
        self.transport.write(_refusal(status, reason, self._current.served.checksum))
        self.loop.call_later(_LINGER_SECONDS, self.transport.abort)


def _without_http2_offer(data: bytes) -> bytes:
    """Java's client offers HTTP/2 in its first request, and the parser would skip the body of one that does."""
    head_end = data.find(b"\r\n\r\n")
    offer = _HTTP2_OFFER.search(data, 0, head_end + 2)
    return data[: offer.start()] + data[offer.end() :] if offer else data


def _refusal(status: int, reason: str, checksum: str) -> bytes:
    body = json.dumps({"error": reason})
    lines = [
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        "content-type: application/json",
        f"content-length: {len(body)}",
        f"{MODEL_HEADER}: {checksum}",
        "connection: close",
    ]
    return "\r\n".join([*lines, "", body]).encode()
