"""Drafts: hidden files or folders that take an output's name only once they are whole.

A run holds a lock on its draft for as long as it lives, which tells that draft from one that a killed run left.
"""

import contextlib
import errno
import fcntl
import glob
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from streamlearn.errors import OutputError

# Leaves room for a prefix and a suffix within any file system's limit on a name.
_STEM_BYTES = 100
_MARK_PATTERN = "[0-9a-f]" * 8
_ACCESS_LIST = "system.posix_acl_access"
_TURN_TRIES = 100
_TURN_SECONDS = 0.01


def draft_path(final: Path) -> Path:
    """A new name beside the output."""
    return final.with_name(f".{_stem(final)}.{os.urandom(4).hex()}.tmp")


def mark_alive(descriptor: int) -> None:
    """Keep other runs from removing a draft until it is closed."""
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def remove_dead_drafts(final: Path) -> None:
    """Remove the output's drafts that no living run holds. Where locks don't work, all of them stay."""
    for draft in final.parent.glob(f".{glob.escape(_stem(final))}.{_MARK_PATTERN}.tmp"):
        with contextlib.suppress(OSError), opened(draft) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            remove(draft)


def remove(draft: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)


def publish(draft: Path, final: Path, name: str, check: Callable[[], None]) -> None:
    """Give a finished draft its name, durably. If `check` or the system refuses, it is kept under another name."""
    try:
        if final.exists():
            _copy_access(final, draft)
        with opened(draft) as descriptor:
            os.fsync(descriptor)
        with _turn_in(final.parent):
            check()
            _replace(draft, final)
    except (OSError, OutputError) as error:
        kept = final.with_name(draft.name.removeprefix(".").removesuffix("tmp") + "unsaved")
        draft.rename(kept)
        cause = f"can't write {name}: {error.strerror}" if isinstance(error, OSError) else str(error)
        raise OutputError(f"{cause}\nThis run's result is kept as {kept}.") from error
    # A folder may be writable and not readable, and some file systems can't sync one.
    with contextlib.suppress(OSError), opened(final.parent) as folder:
        os.fsync(folder)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[int]:
    """A descriptor of a file or a folder."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _stem(final: Path) -> str:
    return os.fsencode(final.name)[:_STEM_BYTES].decode(errors="ignore")


def _copy_access(old: Path, draft: Path) -> None:
    """Give the draft the old file's owner, group, mode and access list, as far as this user may."""
    status = old.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.chown(draft, owner, group)
    # The draft may have inherited a list from its folder that the old file doesn't have.
    with contextlib.suppress(OSError, AttributeError):
        os.removexattr(draft, _ACCESS_LIST)
    with contextlib.suppress(OSError, AttributeError):
        os.setxattr(draft, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    mode = stat.S_IMODE(status.st_mode)
    if draft.stat().st_gid != status.st_gid:
        # Another group gets only what everyone had.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if mode != stat.S_IMODE(draft.stat().st_mode):
        draft.chmod(mode)


@contextlib.contextmanager
def _turn_in(folder: Path) -> Iterator[None]:
    """Runs take turns to check and replace a file. The wait is short, since `flock FOLDER streamlearn` never yields."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            descriptor = held.enter_context(opened(folder))
            for _ in range(_TURN_TRIES):
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(_TURN_SECONDS)
        yield


def _replace(draft: Path, final: Path) -> None:
    try:
        draft.replace(final)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        # A folder with content can't be renamed over.
        old = final.rename(draft_path(final))
        try:
            draft.rename(final)
        except BaseException:
            old.rename(final)
            raise
        remove(old)
