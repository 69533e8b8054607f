"""What the supervisor and a worker tell each other, over a pair of sockets that no other process has."""

import asyncio
import pickle
import socket
from typing import Any, BinaryIO, NamedTuple

from streamlearn.settings.serving import Serving

_MOST_MESSAGE_BYTES = 2**16


class Assignment(NamedTuple):
    """The first message to a worker. It inherits the descriptors."""

    number: int
    settings: Serving
    counters: int
    http_listener: int | None
    line_listener: int | None


class Failure(NamedTuple):
    """A reload that left the old model in use."""

    at: str
    error: str


class Status(NamedTuple):
    """Every later message. It comes with a snapshot if the model is new to the worker, which answers once it acted."""

    loaded_at: str
    load_seconds: float
    swaps: int = 0
    failed_swaps: int = 0
    restarts: int = 0
    last_failure: Failure | None = None
    # Whether the latest reload failed, so that the file is not the model in use.
    is_stale: bool = False


class Channel:
    """One end. Each message waits for its answer before the next is sent, so sending never blocks."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end

    def send(self, message: Any, file: BinaryIO | None = None) -> None:
        """Raises a ConnectionError if the other process has ended."""
        socket.send_fds(self._socket, [pickle.dumps(message)], [file.fileno()] if file else [])

    async def receive(self) -> tuple[Any, BinaryIO | None]:
        """The next message and any file. Raises a ConnectionError once the other process has ended or hung up."""
        loop = asyncio.get_running_loop()
        readable = asyncio.Event()
        loop.add_reader(self._socket, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(self._socket)
        content, descriptors, _, _ = socket.recv_fds(self._socket, _MOST_MESSAGE_BYTES, 1)
        if not content:
            raise ConnectionResetError("the channel is closed")
        return pickle.loads(content), open(descriptors[0], "rb") if descriptors else None

    def hang_up(self) -> None:
        """End the talk in both directions."""
        self._socket.shutdown(socket.SHUT_RDWR)
