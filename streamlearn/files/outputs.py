"""Outputs that appear whole or not at all."""

import contextlib
import errno
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from streamlearn.errors import OutputError, SettingsError, writing
from streamlearn.files import drafts, remote

STDOUT_NAMES = ("-", "stdout", "/dev/stdout")
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40


class Sink:
    """An open output, whose failures name it."""

    def __init__(self, file: BinaryIO, name: str, *, is_draft: bool = False) -> None:
        """A draft is a file of our own, which nobody reads until it is whole."""
        self.file = file
        self.name = name
        self.is_draft = is_draft

    def write(self, data: bytes | memoryview) -> None:
        """Hand the bytes to the operating system at once, since a reader may be waiting for them."""
        with writing(self.name):
            self.file.write(data)
            self.file.flush()

    def rewrite(self, start: bytes) -> None:
        """Replace a draft's first bytes, as the last thing that is written."""
        with writing(self.name):
            self.file.seek(0)
        self.write(start)

    def release(self) -> None:
        """Hint that the disk may start on what is written so far, and that its memory may be used for the rest."""
        with contextlib.suppress(OSError, AttributeError):
            os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def open_output(path: str, check: Callable[[], None] = lambda: None) -> Iterator[Sink]:
    """Open an output. A regular file is written as a draft and renamed on success; a pipe or a device, directly.

    `check` runs just before the rename, and may raise an OutputError to keep the old file.
    """
    if remote.is_url(path) or not is_replaceable(path):
        with _open_remote(path, check) if remote.is_url(path) else _open_stream(path) as sink:
            yield sink
        return
    final = Path(os.path.realpath(path))
    draft = drafts.draft_path(final)
    with writing(path):
        mode = _prepare(final) & 0o666
        file = open(draft, "x+b", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    try:
        drafts.mark_alive(file.fileno())
        yield Sink(file, path, is_draft=True)
        with writing(path):
            file.flush()
            drafts.publish(draft, final, path, check)
    finally:
        _close(file)
        drafts.remove(draft)


@contextlib.contextmanager
def open_folder(path: str, check: Callable[[], None]) -> Iterator[Path]:
    """A draft of a folder, which takes the old one's place on success. `check` is as for `open_output`."""
    final = Path(os.path.realpath(path))
    draft = drafts.draft_path(final)
    with writing(path):
        draft.mkdir(_prepare(final))
    try:
        with drafts.opened(draft) as descriptor:
            drafts.mark_alive(descriptor)
            yield draft
            with writing(path):
                drafts.publish(draft, final, path, check)
    finally:
        # After an error, workers may still be adding files, which would keep the draft from being removed.
        with contextlib.suppress(OSError):
            drafts.remove(draft.rename(drafts.draft_path(final)))


def check_writable(path: str) -> None:
    """Fail now, not after hours of work, if the output can't be created."""
    if remote.is_url(path):
        with writing(path):
            remote.check_uploadable(path)
    elif not is_stdout(path) and not Path(path).is_fifo():
        with contextlib.suppress(_TrialOverError), open_output(path):
            raise _TrialOverError


def is_stdout(path: str) -> bool:
    """Whether the name stands for this process's stdout, or is a link to it.

    >>> is_stdout("-"), is_stdout("/dev/fd/1"), is_stdout("/dev/fd/2")
    (True, True, False)
    """
    descriptor = _descriptor_behind(path)
    if descriptor and descriptor["number"] == "1" and descriptor["process"] in (None, str(os.getpid())):
        return True
    return path in STDOUT_NAMES


def is_replaceable(path: str) -> bool:
    """Whether the output is a regular file. /dev/fd/3 is not, since it may lead to a log that is being appended to."""
    if path in STDOUT_NAMES or path.endswith("/") or _descriptor_behind(path):
        return False
    return os.path.isfile(path) or not os.path.exists(path)  # noqa: PTH110, PTH113 (Path's raise for a long name)


def refuse_overwrite(option: str, output: str | None, others: Iterable[str | None]) -> None:
    """Refuse an output that would replace a file which the same run reads or writes."""
    if output is not None and is_replaceable(output):
        for other in others:
            if other is not None and same_file("/dev/stdin" if other == "-" else other, output):
                raise SettingsError(f"{option} {output} would overwrite a file that this run uses; choose another name")


def same_file(first: str, second: str) -> bool:
    """Whether two names lead to one file, which needn't exist yet.

    >>> same_file("new.model", "./new.model")
    True
    """
    try:
        return Path(first).samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _prepare(final: Path) -> int:
    """Clear the way for a draft, and return its mode: private until it gets that of the file which it replaces."""
    drafts.remove_dead_drafts(final)
    if not final.exists():
        return 0o777
    if not os.access(final, os.W_OK):
        raise PermissionError(errno.EACCES, "it is write-protected")
    return 0o700


@contextlib.contextmanager
def _open_remote(url: str, check: Callable[[], None]) -> Iterator[Sink]:
    """The output is gathered in a private file, which stays if it can't be sent."""
    name = f"a copy of {url} in {tempfile.gettempdir()} (TMPDIR names the folder)"
    with writing(name):
        descriptor, local = tempfile.mkstemp(".unsaved", "streamlearn.")
    file, is_kept = open(descriptor, "w+b"), False  # noqa: SIM115
    try:
        yield Sink(file, name)
        try:
            with writing(url):
                file.flush()
                remote.upload(Path(local), url, check)
        except OutputError as error:
            is_kept = True
            raise OutputError(f"{error}\nThis run's result is kept as {local}.") from error
    finally:
        _close(file)
        if not is_kept:
            Path(local).unlink()


@contextlib.contextmanager
def _open_stream(path: str) -> Iterator[Sink]:
    name = "stdout" if path in STDOUT_NAMES else path
    with writing(name):
        file = open(1, "wb", closefd=False) if is_stdout(path) else open(path, "ab")  # noqa: SIM115
    try:
        yield Sink(file, name)
        with writing(name):
            file.flush()
    finally:
        _close(file)


def _close(file: BinaryIO) -> None:
    # Every write was flushed, so closing can only repeat a failure that is already on its way up.
    with contextlib.suppress(OSError):
        file.close()


def _descriptor_behind(path: str) -> re.Match[str] | None:
    """The descriptor's name that a path leads to, if any.

    Links are followed one at a time, since the last step from a descriptor leads to the file that is open on it.
    """
    step = Path(path)
    for _ in range(_MOST_LINKS):
        step = Path(os.path.realpath(step.parent), step.name)
        descriptor = _DESCRIPTOR.fullmatch(str(step))
        if descriptor or not os.path.islink(step):  # noqa: PTH114
            return descriptor
        step = step.parent / step.readlink()
    return None


class _TrialOverError(Exception):
    """Ends a trial of an output, so that its draft is dropped."""
