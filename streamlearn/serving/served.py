"""The model that a worker answers with, and whether a request is scored on the event loop or beside it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, TypeVar

from streamlearn.jobs.scoring.responder import Responder
from streamlearn.jobs.vw.responder import VwResponder
from streamlearn.serving.channel import Status
from streamlearn.serving.snapshot import open_snapshot

# How long a request may keep the others waiting.
_QUICK_SECONDS = 0.005
# Less than one read can bring. uvloop follows a full read with up to 31 more, before any other connection has a turn.
_MOST_QUICK_BYTES = 200_000
_THREADS = ThreadPoolExecutor(4, "streamlearn-score")
Result = TypeVar("Result")


class Served:
    """One model. A request takes it once and keeps it, so that its whole answer is from that model.

    Passing a request to a thread costs more than scoring a small one, so those are scored on the event loop. What is
    small depends on the model, and is learned from the requests so far.
    """

    def __init__(self, snapshot: BinaryIO, vw_words: Sequence[str] = ()) -> None:
        with snapshot:
            pipeline = open_snapshot(snapshot)
        self.responder = VwResponder(pipeline, vw_words) if vw_words else Responder(pipeline)
        self.checksum = self.responder.pipeline.checksum or ""
        self._quick_bytes = 0.0

    def is_quick(self, size: int) -> bool:
        """Whether a request of so many bytes can be scored on the event loop."""
        return size <= self._quick_bytes

    def timed(self, size: int, work: Callable[[], Result]) -> Result:
        """Do the work for a request of so many bytes, and learn from the time that it takes."""
        started = time.thread_time()
        result = work()
        seconds = max(time.thread_time() - started, 1e-6)
        affordable = min(size * _QUICK_SECONDS / seconds, _MOST_QUICK_BYTES)
        choose = max if seconds <= _QUICK_SECONDS else min
        self._quick_bytes = choose(self._quick_bytes, affordable)
        return result

    def in_thread(self, size: int, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """As `timed`, in a thread beside the event loop."""
        return asyncio.get_running_loop().run_in_executor(_THREADS, self.timed, size, work)


class Current:
    """What a worker has heard from the supervisor."""

    def __init__(self, served: Served, status: Status) -> None:
        self.served = served
        self.status = status
