"""Output files that appear whole or not at all."""

import contextlib
import glob
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from streamlearn.errors import SettingsError, writing

STDOUT_NAMES = ("-", "stdout", "/dev/stdout")


class Sink:
    """An open output, whose failures name it."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.file, self.name = file, name

    def write(self, data: bytes | memoryview) -> None:
        """Hand the bytes to the operating system at once, since a reader may be waiting for them."""
        with writing(self.name):
            self.file.write(data)
            self.file.flush()

    def release(self) -> None:
        """Hint that the disk may start on what is written so far, and that its memory may be used for the rest."""
        with contextlib.suppress(OSError, AttributeError):
            os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def open_output(path: str) -> Iterator[Sink]:
    """A regular file is written beside its final name and renamed on success; a pipe or a device, directly."""
    name = "stdout" if path in STDOUT_NAMES else path
    with writing(name):
        replaced = Path(os.path.realpath(path)) if is_replaceable(path) else None
        draft = replaced and replaced.with_name(_draft_name(replaced.name[:100], os.urandom(4).hex()))
        target = draft or (1 if path in STDOUT_NAMES else path)
        file = open(target, "xb" if draft else "wb" if target == 1 else "ab", closefd=target != 1)  # noqa: SIM115
    try:
        yield Sink(file, name)
        with writing(name):
            file.flush()
        if draft and replaced:
            with writing(name):
                if replaced.exists():
                    shutil.copymode(replaced, draft)
                os.fsync(file.fileno())
                draft.replace(replaced)
    finally:
        # Every write was flushed, so closing can only repeat a failure that is already on its way up.
        with contextlib.suppress(OSError):
            file.close()
        if draft:
            draft.unlink(missing_ok=True)


def check_writable(path: str) -> None:
    """Fail now, not after hours of work, if the output can't be created."""
    if path not in STDOUT_NAMES and not Path(path).is_fifo():
        with contextlib.suppress(_TrialOverError), open_output(path):
            raise _TrialOverError


def remove_drafts(path: str) -> None:
    """Remove what killed runs left while writing a file that no other run is writing now."""
    final = Path(os.path.realpath(path))
    for draft in final.parent.glob(_draft_name(glob.escape(final.name), "[0-9a-f]" * 8)):
        draft.unlink(missing_ok=True)


def is_replaceable(path: str) -> bool:
    """Whether the output is a regular file, which appears whole or not at all."""
    return path not in STDOUT_NAMES and not _is_special(path)


def refuse_overwrite(option: str, output: str | None, others: Iterable[str | None]) -> None:
    """Refuse an output that would replace a file which the same run reads or writes."""
    if output is not None and is_replaceable(output):
        for other in others:
            if other is not None and _same_file("/dev/stdin" if other == "-" else other, output):
                raise SettingsError(f"{option} {output} would overwrite a file that this run uses; choose another name")


def _draft_name(name: str, mark: str) -> str:
    return f".{name}.{mark}.tmp"


def _same_file(first: str, second: str) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _is_special(path: str) -> bool:
    """Whether the name is anything but a regular file's own. /dev/fd/3 may lead to a log that is being appended to."""
    if path.startswith(("/dev/fd/", "/dev/std", "/proc/")) or path.endswith("/"):
        return True
    return Path(path).exists() and not Path(path).is_file()


class _TrialOverError(Exception):
    pass
