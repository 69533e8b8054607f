"""The server's first process. It owns the ports and follows the model's file, and answers no request itself."""

import asyncio
import contextlib
import logging
import resource
import signal
import socket
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from streamlearn.errors import StreamlearnError, counted
from streamlearn.extras import import_extra
from streamlearn.files.remote import is_url
from streamlearn.serving.channel import Assignment, Failure, Status
from streamlearn.serving.counters import Counters
from streamlearn.serving.crew import Crew
from streamlearn.serving.loading import Loaded, load_for_serving, now, version_of
from streamlearn.settings.serving import Serving

_log = logging.getLogger(__name__)
_HTTP_LIBRARIES = ("uvicorn", "starlette", "httptools", "uvloop", "prometheus_client")
_FILE_POLL_SECONDS, _URL_POLL_SECONDS = 0.25, 30.0
_MOST_ERROR_CHARACTERS = 2000
Result = TypeVar("Result")


class Ports(NamedTuple):
    """The numbers of the ports that are open."""

    http: int | None
    line: int | None


def serve(path: str, settings: Serving, on_ready: Callable[[Ports], None] = lambda ports: None) -> None:
    """Serve the model at a path or a URL until SIGTERM or Ctrl-C. It handles signals, so it needs the main thread."""
    settings = settings.complete()
    _require_support(settings)
    # Each connection takes a descriptor, and the usual soft limit is 1,024.
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    asyncio.run(_Supervisor(path, settings, on_ready).run())


def check(path: str, settings: Serving) -> None:
    """Do all that `serve` does with a model before it answers, which leaves the model's kernels in the cache."""
    _require_support(settings.complete())
    loaded = load_for_serving(path, settings.workers)
    loaded.snapshot.close()
    _log.info(f"{path} ({loaded.checksum}) takes {loaded.interface.takes} and gives {loaded.interface.gives}")


def _require_support(settings: Serving) -> None:
    if sys.platform != "linux":
        raise StreamlearnError("serve runs only on Linux, whose files in memory let its workers share a model")
    if settings.port is not None:
        for library in _HTTP_LIBRARIES:
            import_extra(library, "serve", "serving HTTP")


class _Supervisor:
    _crew: Crew | None = None
    _loaded: Loaded
    # That of the file when it was last read, whether or not its model was taken.
    _version: list[Any] | None

    def __init__(self, path: str, settings: Serving, on_ready: Callable[[Ports], None]) -> None:
        self._path = path
        self._settings = settings
        self._on_ready = on_ready
        self._reload_asked = asyncio.Event()
        # Loading takes seconds, in which signals are still answered and workers replaced.
        self._reader = ThreadPoolExecutor(1, "streamlearn-load")

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        serving = asyncio.create_task(self._serve())
        loop.add_signal_handler(signal.SIGHUP, self._reload_asked.set)
        loop.add_signal_handler(signal.SIGTERM, serving.cancel)
        loop.add_signal_handler(signal.SIGINT, serving.cancel)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await serving
        finally:
            self._reader.shutdown(wait=False)
            if self._crew:
                await self._crew.stop()

    async def _serve(self) -> None:
        settings = self._settings
        with contextlib.ExitStack() as opened:
            listeners = [
                None if port is None else opened.enter_context(_listen(settings.host, port))
                for port in (settings.port, settings.line_port)
            ]
            self._version = await self._in_thread(version_of, self._path)
            self._loaded = await self._in_thread(load_for_serving, self._path, settings.workers)
            counters = Counters.blank(settings.workers).descriptor
            http, line = (listener.fileno() if listener else None for listener in listeners)
            assignments = [Assignment(number, settings, counters, http, line) for number in range(settings.workers)]
            self._crew = crew = Crew(assignments, Status(self._loaded.at, self._loaded.seconds), self._loaded.snapshot)
            await crew.start()
            ports = Ports(*(listener.getsockname()[1] if listener else None for listener in listeners))
            self._on_ready(ports)
            self._report_ready(ports)
            await asyncio.gather(crew.keep(), self._follow_file(crew))

    def _report_ready(self, ports: Ports) -> None:
        host = f"[{self._settings.host}]" if ":" in self._settings.host else self._settings.host
        addresses = [f"{scheme}://{host}:{port}" for scheme, port in zip(("http", "tcp"), ports, strict=True) if port]
        workers = counted(self._settings.workers, "worker")
        _log.info(f"serving {self._path} ({self._loaded.checksum}) with {workers} at {' and '.join(addresses)}")

    async def _follow_file(self, crew: Crew) -> None:
        seconds = self._settings.poll_seconds
        if seconds is None:
            seconds = _URL_POLL_SECONDS if is_url(self._path) else _FILE_POLL_SECONDS
        seen = self._version
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds or None):
                    await self._reload_asked.wait()
            is_asked = self._reload_asked.is_set()
            self._reload_asked.clear()
            before, seen = seen, await self._in_thread(version_of, self._path)
            # A file that is still being copied differs from one look to the next. An object appears whole.
            is_settled = seen == before or is_url(self._path)
            if is_asked or (is_settled and seen != self._version):
                await self._reload(crew, seen)

    async def _reload(self, crew: Crew, version: list[Any] | None) -> None:
        self._version = version
        try:
            loaded = await self._in_thread(load_for_serving, self._path, self._settings.workers, self._loaded)
        except Exception as error:  # Whatever a file does to the loader, the old model goes on.
            if is_url(self._path) and isinstance(error.__cause__, OSError) and version:
                # The download failed and not the model, so the next look tries again.
                self._version = []
            await self._report_failure(crew, str(error) if isinstance(error, StreamlearnError) else repr(error))
            return
        if loaded is self._loaded:
            await crew.announce(is_stale=False)
            _log.info(f"{self._path} holds the model in use ({loaded.checksum})")
            return
        self._loaded = loaded
        swaps = crew.status.swaps + 1
        await crew.announce(
            loaded.snapshot, loaded_at=loaded.at, load_seconds=loaded.seconds, swaps=swaps, is_stale=False
        )
        _log.info(f"swapped to {self._path} ({loaded.checksum}), loaded in {loaded.seconds:.2f} s")

    async def _report_failure(self, crew: Crew, cause: str) -> None:
        failure = Failure(now(), cause[:_MOST_ERROR_CHARACTERS])
        await crew.announce(failed_swaps=crew.status.failed_swaps + 1, last_failure=failure, is_stale=True)
        _log.warning(f"kept the model in use ({self._loaded.checksum}): {cause}")

    async def _in_thread(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._reader, function, *arguments)


def _listen(host: str, port: int) -> socket.socket:
    """A socket from which every worker accepts, so that connections wait in it while one is replaced."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        raise StreamlearnError(f"can't listen on port {port} of {host}: {error.strerror or error}") from error
