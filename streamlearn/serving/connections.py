"""The limits on a worker's connections: how many there are, and how long each may take."""

import asyncio
import time
from typing import Protocol

from streamlearn.settings.serving import Serving

_SWEEP_SECONDS = 0.25


class Connection(Protocol):
    """A connection to either port."""

    # By `time.monotonic`. Moving it costs much less than setting a timer for each request.
    expires_at: float

    def expire(self) -> None:
        """Close it now, since its time is up."""

    def shutdown(self) -> None:
        """Close it once the request under way is answered."""


class Connections:
    """The open connections of both ports."""

    def __init__(self, settings: Serving) -> None:
        self._most = settings.max_connections
        self._open: set[Connection] = set()

    def admit(self, connection: Connection) -> bool:
        """Add a connection, if there is room."""
        if len(self._open) >= self._most:
            return False
        self._open.add(connection)
        return True

    def discard(self, connection: Connection) -> None:
        """Forget a closed connection."""
        self._open.discard(connection)

    async def sweep(self) -> None:
        """Close each connection whose time is up, until this is cancelled."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            now = time.monotonic()
            for connection in [each for each in self._open if each.expires_at < now]:
                connection.expire()

    async def drain(self) -> None:
        """Return once every request under way is answered, and every connection closed."""
        while self._open:
            for connection in list(self._open):
                connection.shutdown()
            await asyncio.sleep(0.02)
