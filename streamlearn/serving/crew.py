"""The worker processes, as the supervisor sees them: it starts them, tells them the news, and replaces them."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import BinaryIO

from streamlearn.errors import StreamlearnError
from streamlearn.serving.channel import Assignment, Channel, Status

_log = logging.getLogger(__name__)
# Before a worker is replaced, so that one that can't start doesn't take a core.
_RESTART_SECONDS = 0.25
# Before a worker that is stuck, and so holds up every later swap, is killed. It may have to compile kernels.
_ANSWER_SECONDS = 300.0
# Beyond the time that its requests get, before a worker that doesn't stop is killed.
_EXIT_SECONDS = 2.0
# A scorer's buffers are large and mostly untouched. Left to itself, glibc would move them to its heap after a swap,
# where all of each takes memory and little is given back. See mallopt(3).
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**20), "MALLOC_TRIM_THRESHOLD_": str(2**23)}


class _Worker:
    """One process."""

    def __init__(self, process: asyncio.subprocess.Process, channel: Channel) -> None:
        self.process = process
        self.channel = channel
        self.has_answered = False
        self._snapshot: BinaryIO | None = None
        self._turn = asyncio.Lock()

    async def tell(self, status: Status, snapshot: BinaryIO) -> None:
        """Return once it has acted on the news, or has ended."""
        async with self._turn:
            try:
                self.channel.send(status, None if snapshot is self._snapshot else snapshot)
                self._snapshot = snapshot
                await asyncio.wait_for(self.channel.receive(), _ANSWER_SECONDS)
                self.has_answered = True
            except TimeoutError:
                self.process.kill()
            except ConnectionError:
                pass


class Crew:
    """Keeps a worker running for each assignment, all with the latest model."""

    def __init__(self, assignments: Sequence[Assignment], status: Status, snapshot: BinaryIO) -> None:
        self.status = status
        self._snapshot = snapshot
        self._assignments = assignments
        self._workers: dict[int, _Worker] = {}

    async def start(self) -> None:
        """Return once every worker listens."""
        for assignment in self._assignments:
            await self._spawn(assignment)
        await self.announce()
        for worker in self._workers.values():
            if not worker.has_answered:
                raise StreamlearnError(f"a worker {_ending(await worker.process.wait())} as it started")

    async def keep(self) -> None:
        """Replace each worker that ends, until this is cancelled."""
        await asyncio.gather(*map(self._keep_one, self._assignments))

    async def announce(self, snapshot: BinaryIO | None = None, **changes: object) -> None:
        """Change the status, and perhaps the model. Returns once every worker has them."""
        self.status = self.status._replace(**changes)  # type: ignore[arg-type]
        # The old snapshot is closed as the last reference to it goes.
        self._snapshot = snapshot or self._snapshot
        await asyncio.gather(*(worker.tell(self.status, self._snapshot) for worker in self._workers.values()))

    async def stop(self) -> None:
        """Have the workers finish their requests and end."""
        await asyncio.gather(*map(self._stop_one, self._workers.values()))

    async def _spawn(self, assignment: Assignment) -> None:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        channel = Channel(ours)
        channel.send(assignment)
        inherited = (theirs.fileno(), assignment.counters, assignment.http_listener, assignment.line_listener)
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "streamlearn.serving.worker", str(theirs.fileno())),
                stdin=subprocess.DEVNULL,
                pass_fds=[descriptor for descriptor in inherited if descriptor is not None],
                # It must import the very code that this process has.
                env=_ALLOCATOR | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                # A terminal's signals are for the supervisor alone.
                start_new_session=True,
            )
        self._workers[assignment.number] = _Worker(process, channel)

    async def _keep_one(self, assignment: Assignment) -> None:
        while True:
            process = self._workers[assignment.number].process
            code = await process.wait()
            await asyncio.sleep(_RESTART_SECONDS)
            _log.warning(f"worker {process.pid} {_ending(code)}; starting another")
            await self._spawn(assignment)
            await self.announce(restarts=self.status.restarts + 1)

    async def _stop_one(self, worker: _Worker) -> None:
        worker.channel.hang_up()
        try:
            await asyncio.wait_for(worker.process.wait(), self._assignments[0].settings.request_seconds + _EXIT_SECONDS)
        except TimeoutError:
            _log.warning(f"worker {worker.process.pid} didn't stop in time, and is killed")
            worker.process.kill()
            await worker.process.wait()


def _ending(code: int) -> str:
    return f"ended with exit code {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
