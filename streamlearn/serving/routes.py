"""The HTTP application: /predict, /health and /metrics."""

import functools
import json
import os
import time
from collections.abc import Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.serving import prometheus
from streamlearn.serving.counters import Counters, PortCounters
from streamlearn.serving.questions import Question, json_question, text_question
from streamlearn.serving.served import Current, Served
from streamlearn.settings.serving import Serving

MODEL_HEADER = "streamlearn-model"
_JSON, _TEXT = "application/json", "text/plain"
_LINE_TYPES = ("", _TEXT, "text/csv", "text/tab-separated-values", "application/x-ndjson", "application/jsonl")
# As multiples of --max-bytes: the large bodies that a worker holds at once, and a request with its context in each row.
_HELD_BODIES, _EXPANSION = 32, 8
# A smaller body is never refused for the sake of others.
_LARGE_BYTES = 2**18


class Routes:
    """The endpoints of one worker."""

    def __init__(self, current: Current, settings: Serving, counters: Counters, own_counters: PortCounters) -> None:
        self._current = current
        self._settings = settings
        self._counters = own_counters
        self._metrics = prometheus.Metrics(current, counters)
        self._held_bytes = 0

    def application(self) -> Starlette:
        """What uvicorn runs."""
        routes = [
            Route("/predict", self._predict, methods=["POST"]),
            Route("/health", self._health),
            Route("/metrics", self._report_metrics),
        ]
        application = Starlette(routes=routes, exception_handlers={HTTPException: self._stray, Exception: self._fault})
        application.router.redirect_slashes = False
        return application

    async def _predict(self, request: Request) -> Response:
        started = time.perf_counter()
        rows, errors = 0, 1
        chunks: list[bytes] = []
        try:
            body = await self._read(request, chunks)
            started = time.perf_counter()
            question = _question(request, body)
            size = self._checked_size(question, len(body))
            served = self._current.served
            work = functools.partial(question.answer, served.responder)
            content, rows = served.timed(size, work) if served.is_quick(size) else await served.in_thread(size, work)
            errors = 0
            return _response(served, content, _TEXT if isinstance(question.rows, bytes) else _JSON)
        except HTTPException as error:
            return self._error(error.status_code, error.detail)
        except (DataError, SettingsError) as error:
            return self._error(400, str(error))
        except ClientDisconnect:
            return self._error(400, "the body ended early")
        finally:
            self._held_bytes -= sum(map(len, chunks))
            self._counters.answered(time.perf_counter() - started, rows, errors)

    async def _read(self, request: Request, chunks: list[bytes]) -> bytes:
        """The body. Its chunks count as held until the caller is done with them."""
        most = self._settings.max_bytes
        declared = int(request.headers.get("content-length", 0))
        size = 0
        if declared <= most:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                self._held_bytes += len(chunk)
                if size > most:
                    break
                if size > _LARGE_BYTES and self._held_bytes > _HELD_BODIES * most:
                    raise HTTPException(503, "the worker holds too many large requests; try again")
        if max(size, declared) > most:
            raise HTTPException(413, f"the body is longer than {most:,} bytes (--max-bytes); send fewer rows at a time")
        # The parser skips the body of a request that asks for another protocol.
        if "upgrade" in request.headers and not size:
            raise HTTPException(400, "the server speaks only HTTP/1.1; leave out the Upgrade header")
        return b"".join(chunks)

    def _checked_size(self, question: Question, body_bytes: int) -> int:
        """The bytes that scoring goes through, at most."""
        most_rows = self._settings.max_rows
        if question.shared is None and body_bytes <= most_rows:
            return body_bytes
        rows = question.rows
        count = rows.count(b"\n") + (not rows.endswith(b"\n")) if isinstance(rows, bytes) else len(rows)
        if count > most_rows:
            raise HTTPException(413, f"there are more than {most_rows:,} rows (--max-rows); send fewer at a time")
        size = body_bytes + count * len(str(question.shared or ""))
        most_bytes = _EXPANSION * self._settings.max_bytes
        if size > most_bytes:
            raise HTTPException(413, f"with shared in each, the rows exceed {most_bytes:,} bytes; send fewer at a time")
        return size

    async def _health(self, request: Request) -> Response:
        served, status = self._current.served, self._current.status
        pipeline = served.responder.pipeline
        return self._json(
            200,
            {
                "path": pipeline.source,
                "checksum": served.checksum,
                "rows": pipeline.model.rows,
                "loaded_at": status.loaded_at,
                "load_seconds": round(status.load_seconds, 3),
                "stale": status.is_stale,
                "last_failed_reload": status.last_failure and status.last_failure._asdict(),
                "worker": os.getpid(),
            },
        )

    async def _report_metrics(self, request: Request) -> Response:
        return _response(self._current.served, self._metrics.text(), prometheus.CONTENT_TYPE)

    async def _stray(self, request: Request, error: Any) -> Response:
        """Answer a request for another path, or with another method."""
        response = self._error(error.status_code, "there are only POST /predict, GET /health and GET /metrics")
        response.headers.update(error.headers or {})
        return response

    async def _fault(self, request: Request, error: Exception) -> Response:
        return self._error(500, "the server failed; its log has the cause")

    def _error(self, status: int, reason: str) -> Response:
        return self._json(status, {"error": reason})

    def _json(self, status: int, members: Mapping[str, Any]) -> Response:
        return _response(self._current.served, json.dumps(members).encode() + b"\n", _JSON, status)


def _response(served: Served, body: bytes, media_type: str, status: int = 200) -> Response:
    # Tags are the client's own text, which no browser may take for a page.
    return Response(body, status, {MODEL_HEADER: served.checksum, "x-content-type-options": "nosniff"}, media_type)


def _question(request: Request, body: bytes) -> Question:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "the body can't be compressed; send it with no Content-Encoding")
    media_type, _, parameters = request.headers.get("content-type", "").lower().partition(";")
    if "charset" in parameters and "utf-8" not in parameters and "utf8" not in parameters and not body.isascii():
        raise HTTPException(415, "the body must be UTF-8, and its Content-Type names another charset")
    query = request.query_params if request.scope["query_string"] else {}
    media_type = media_type.strip()
    if media_type == _JSON:
        return json_question(body, query)
    if media_type in _LINE_TYPES:
        return text_question(body, query)
    # That covers `curl -d @FILE`, which would have joined the lines into one.
    raise HTTPException(
        415,
        f"send {_TEXT} or {_JSON}, and not {quote(media_type)}; "
        f"with curl, -H 'Content-Type: {_TEXT}' --data-binary @FILE",
    )
