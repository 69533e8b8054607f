"""Keeps machine code on disk. Whoever can change it can run code as us, so only a trusted copy is read."""

import contextlib
import errno
import functools
import logging
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

import mmh3

_CHECKSUM_BYTES = 16
# The umask can only take permissions away. Others may read, since root fills the cache of a container image for them.
_FOLDER_MODE = 0o755
_FILE_MODE = 0o644
_SECONDS_TO_WAIT = 5
_log = logging.getLogger(__name__)


class UntrustedError(PermissionError):
    """A file or folder that another user could have changed."""


def cache_folder() -> Path:
    """Where machine code is kept."""
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's would raise)
    return Path(os.environ.get("STREAMLEARN_CACHE") or Path(shared, "streamlearn"))


def writable_folder() -> Path:
    """The cache folder, made if it is missing. Raises OSError unless code can be kept there for later runs."""
    folder = cache_folder()
    folder.mkdir(_FOLDER_MODE, parents=True, exist_ok=True)
    _require_trusted(folder.stat())
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def read(name: str) -> bytes | None:
    """The cached code, unless it is missing, damaged or untrusted."""
    try:
        content = _read_trusted(f"{name}.kernel")
    except UntrustedError:
        _warn_of_others()
        return None
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if code and checksum == mmh3.mmh3_x64_128_digest(code) else None


def write(name: str, code: bytes) -> None:
    """Keep the code if that is possible. The run goes on either way."""
    try:
        _write_whole(writable_folder() / f"{name}.kernel", mmh3.mmh3_x64_128_digest(code) + code)
    except UntrustedError:
        _warn_of_others()
    except OSError as error:
        _warn_once(
            f"can't keep compiled kernels in {cache_folder()} ({error.strerror}), so every run compiles; "
            "set STREAMLEARN_CACHE to a writable folder"
        )


@contextlib.contextmanager
def turn(name: str) -> Iterator[None]:
    """Let jobs that start together take turns, so that only one compiles.

    That only saves work, so a job goes ahead if the file system has no locks, or if the holder may be suspended.
    """
    from filelock import FileLock

    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(writable_folder() / f"{name}.lock", _SECONDS_TO_WAIT, _FILE_MODE))
        yield


def _read_trusted(name: str) -> bytes:
    """Folder and file are checked once open, so neither can be swapped afterwards, whoever owns the folders above."""
    folder = os.open(cache_folder(), os.O_RDONLY | os.O_DIRECTORY)
    try:
        _require_trusted(os.fstat(folder))
        with open(os.open(name, os.O_RDONLY, dir_fd=folder), "rb") as file:
            _require_trusted(os.fstat(file.fileno()))
            return file.read()
    finally:
        os.close(folder)


def _require_trusted(status: os.stat_result) -> None:
    """Root, and the owner of this source, can already decide what we run."""
    trusted_owners = (os.geteuid(), 0, Path(__file__).stat().st_uid)
    if status.st_uid not in trusted_owners or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise UntrustedError(errno.EPERM, "other users can write to it, so its kernels would not be used")


def _write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _FILE_MODE), "wb") as file:
            file.write(content)
        # The draft is gone if another run has just kept the same code.
        with contextlib.suppress(FileNotFoundError):
            draft.replace(path)
    finally:
        # This also removes the drafts that killed runs left.
        for each in path.parent.glob(f"{path.name}.*.tmp"):
            each.unlink(missing_ok=True)


def _warn_of_others() -> None:
    _warn_once(
        f"other users can change the kernels in {cache_folder()}, so they are compiled afresh; "
        "delete the folder, or set STREAMLEARN_CACHE to one that only you can write to"
    )


@functools.cache
def _warn_once(message: str) -> None:
    _log.warning(message)
