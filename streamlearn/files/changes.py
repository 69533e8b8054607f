"""Notices a file that is cut, rewritten or replaced during a run. It may grow, or be renamed once it is open."""

import contextlib
import os
import stat
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from streamlearn.errors import DataError

_SAMPLE_BYTES = 2**12


class Stamp(NamedTuple):
    """A regular file at one moment."""

    status: os.stat_result
    sample: int  # a checksum of some of its bytes


def stamp_of(path: str) -> Stamp | None:
    """The file as it is now. None for a pipe, which must not be opened before its turn."""
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116 (Path takes longer than the call)
        return None
    with open(path, "rb", buffering=0) as file:
        return _stamp(file.fileno())


def _stamp(descriptor: int) -> Stamp | None:
    status = os.fstat(descriptor)
    return Stamp(status, _sample(descriptor, status.st_size)) if stat.S_ISREG(status.st_mode) else None


def _sample(descriptor: int, size: int) -> int:
    """A checksum of the start, middle and end of the first `size` bytes. Appending leaves it as it was."""
    length = min(size, _SAMPLE_BYTES)
    last = size - length
    return zlib.crc32(b"".join(os.pread(descriptor, length, start) for start in (0, last // 2, last)))


class Watch:
    """Compares an open file with what it was when listed, or else when opened. A pipe always passes."""

    def __init__(self, name: str, descriptor: int, listed: Stamp | None) -> None:
        self._name = name
        self._descriptor = descriptor
        self._first = self._latest = listed or _stamp(descriptor)

    def check(self) -> None:
        """Raise a DataError if the file has changed but by growing. Call it between a read and the use of its bytes."""
        if self._latest is None:
            return
        then = self._latest.status
        now = os.fstat(self._descriptor)
        if (now.st_ino, now.st_size, now.st_ctime_ns) == (then.st_ino, then.st_size, then.st_ctime_ns):
            return
        # Some network file systems give a file a new number when it has not been used for a while.
        if now.st_ino != then.st_ino and now.st_mtime_ns != then.st_mtime_ns:
            raise self._changed("was replaced")
        if now.st_size < then.st_size:
            raise self._changed(f"shrank from {then.st_size:,} to {now.st_size:,} bytes")
        # The new sample comes first, so that a rewrite between the two can't pass for growth.
        grown = Stamp(now, _sample(self._descriptor, now.st_size))
        if _sample(self._descriptor, then.st_size) != self._latest.sample:
            raise self._changed("was rewritten")
        self._latest = grown

    def finish(self) -> None:
        """Check one last time, also for a write that the sample misses.

        `check` can't look for that, because an append sets the time before the size.
        """
        self.check()
        if self._first and self._latest:
            then, now = self._first.status, self._latest.status
            if now.st_size == then.st_size and now.st_mtime_ns != then.st_mtime_ns:
                raise self._changed("was rewritten or touched")

    def _changed(self, how: str) -> DataError:
        return DataError(f"{self._name} {how} during the run; run again once it is complete, or give a copy")


@contextlib.contextmanager
def watching(name: str, descriptor: int, listed: Stamp | None) -> Iterator[Watch]:
    """Watch a file for the length of the block, with a check at each end."""
    watch = Watch(name, descriptor, listed)
    watch.check()
    try:
        yield watch
    except Exception:
        # A change makes a file look damaged, and is the better explanation.
        watch.finish()
        raise
    watch.finish()
