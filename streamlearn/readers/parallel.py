"""Runs tasks in threads and delivers their results in order."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def in_flight(threads: int) -> int:
    """The most tasks that exist at once, counting the one being made and the one whose result is in use."""
    return threads + 2


def in_order(tasks: Generator[Callable[[], Result], None, None], threads: int) -> Iterator[Result]:
    """Each task's result, as soon as it and all before it are done. An error arrives in its place in that order.

    `tasks` runs in a thread of its own, so it may wait for input without holding results back.

    >>> list(in_order((word.upper for word in ["a", "b", "c"]), threads=2))
    ['A', 'B', 'C']
    """
    pending: queue.SimpleQueue[Future[Result] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(in_flight(threads))
    stopped = threading.Event()
    pool = ThreadPoolExecutor(threads, "streamlearn-parse")

    def feed() -> None:
        try:
            while room.acquire() and not stopped.is_set():
                task = next(tasks, None)
                if task is None:
                    break
                pending.put(pool.submit(task))
            pending.put(None)
        except BaseException as error:
            pending.put(error)
        finally:
            tasks.close()

    threading.Thread(target=feed, name="streamlearn-read", daemon=True).start()
    try:
        while (item := pending.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item.result()
            room.release()
    finally:
        stopped.set()
        room.release()
        pool.shutdown(wait=False, cancel_futures=True)
