"""A second thread for kernels that can run beside their caller, unless the caller has asked for none."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")
_is_alone = contextvars.ContextVar("is_alone", default=False)


@contextlib.contextmanager
def working_alone() -> Iterator[None]:
    """A block in which each `Helper` does its work in the calling thread."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


class Helper(ThreadPoolExecutor):
    """One thread, which starts with its first task.

    >>> with working_alone():
    ...     Helper("example").submit(abs, -1).done()
    True
    """

    def __init__(self, name: str) -> None:
        super().__init__(1, f"streamlearn-{name}")

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        if not _is_alone.get():
            return super().submit(function, *arguments, **options)
        future: Future[Result] = Future()
        future.set_result(function(*arguments, **options))
        return future
