"""Objects at URLs, through pyarrow's file systems or fsspec's. Each finds its credentials in its usual places."""

import contextlib
import functools
import io
import os
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

from streamlearn.errors import SettingsError
from streamlearn.extras import import_extra

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
_S3_SCHEMES = ("s3", "s3a", "s3n")
_ARROW_SCHEMES = ("gs", "gcs", "hdfs", "viewfs", "abfs", "abfss", "file")
# Each request costs tens of milliseconds, so it should bring about as much time's worth of bytes.
REQUEST_BYTES = 2**23
RETRY_SECONDS = (0.2, 1.0, 4.0, 15.0)
# Waiting won't mend these.
_LASTING = re.compile("ACCESS_DENIED|NO_SUCH_|RESOURCE_NOT_FOUND|INVALID_ACCESS_KEY|SIGNATURE|PERMISSION_DENIED")
Result = TypeVar("Result")


def is_url(path: str) -> bool:
    """Whether a name has a scheme.

    >>> is_url("s3://logs/day"), is_url("logs/s3://day")
    (True, False)
    """
    return bool(_URL.match(path))


def absolute(path: str) -> str:
    """A name that means the same in another working folder."""
    return path if is_url(path) else str(Path(path).absolute())


class Entry(NamedTuple):
    """An object or a folder, as it was when it was listed."""

    url: str
    is_folder: bool
    size: int
    written: int  # in whole seconds, since a listing may give more digits than a look at one object

    @classmethod
    def of(cls, url: str, info: Any) -> Self:
        """The entry for one of pyarrow's `FileInfo`s."""
        return cls(url, not info.is_file, info.size or 0, (info.mtime_ns or 0) // 10**9)


def entry_at(url: str) -> Entry | None:
    """What is there now, if anything."""
    system, path = locate(url)
    info = retried(lambda: system.get_file_info(path))
    return None if info.type.name == "NotFound" else Entry.of(url, info)


def entries_in(url: str) -> list[Entry]:
    """What a folder holds."""
    from pyarrow.fs import FileSelector

    system, path = locate(url)
    found = retried(lambda: system.get_file_info(FileSelector(path)))
    return [Entry.of(url.rstrip("/") + info.path.removeprefix(path), info) for info in found]


def retried(request: Callable[[], Result]) -> Result:
    """Make a request, and after a failure that may pass, make it again a little later."""
    for seconds in RETRY_SECONDS:
        try:
            return request()
        except OSError as error:
            if isinstance(error, FileNotFoundError | PermissionError) or _LASTING.search(str(error)):
                raise
        time.sleep(seconds)
    return request()


def locate(url: str) -> tuple[Any, str]:
    """A URL's file system, and its path there."""
    scheme, _, rest = url.rstrip("/").partition("://")
    host, slash, path = rest.partition("/")
    if urlsplit(f"//{host}").password:
        raise SettingsError(f"a password in a {scheme}:// URL would show in logs; give it in the environment")
    if scheme in _S3_SCHEMES:
        return _s3(host, _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")), rest
    if scheme in _ARROW_SCHEMES:
        system, root = _arrow_system(f"{scheme}://{host}/")
        return system, root.rstrip("/") + slash + path
    return _fsspec_system(url)


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@functools.cache
def _s3(bucket: str, endpoint: str | None) -> Any:
    """Only Amazon's own buckets have a region to look up. `retried` does the waiting, so the client hardly does."""
    from pyarrow import fs

    region = _variable("AWS_REGION", "AWS_DEFAULT_REGION") if endpoint else fs.resolve_s3_region(bucket)
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, retry_strategy=fs.AwsStandardS3RetryStrategy(2))


@functools.cache
def _arrow_system(root: str) -> tuple[Any, str]:
    from pyarrow import fs

    system, path = fs.FileSystem.from_uri(root)
    return system, path


def _fsspec_system(url: str) -> tuple[Any, str]:
    from pyarrow import fs

    scheme = url.partition("://")[0]
    fsspec = import_extra("fsspec", "remote", f"a {scheme}:// URL")
    try:
        system, path = fsspec.url_to_fs(url.rstrip("/"))
    except (ImportError, ValueError) as error:
        raise SettingsError(f"{scheme}:// URLs can't be used: {error}") from None
    return fs.PyFileSystem(fs.FSSpecHandler(system)), path


class Download(io.RawIOBase):
    """An object's bytes, by a request for each range. A request that fails is made again, so no byte is lost."""

    def __init__(self, entry: Entry, request_bytes: int = 0) -> None:
        """A reader that wants little, or jumps about, says how much to ask for at least."""
        self._entry = entry
        self._request_bytes = request_bytes or REQUEST_BYTES
        self._system, self._path = locate(entry.url)
        self._file: Any = None
        self._position = self._held_start = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._entry.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer).cast("B")
        wanted = min(len(room), self._entry.size - self._position)
        count = 0
        while count < wanted:
            if not 0 <= self._position - self._held_start < len(self._held):
                # A small object comes whole, since a reader of Parquet would ask for it in many parts.
                self._held_start = self._position if self._entry.size > REQUEST_BYTES else 0
                self._held = retried(functools.partial(self._fetch, wanted - count))
            part = self._held[self._position - self._held_start :][: wanted - count]
            room[count : count + len(part)] = part
            self._position += len(part)
            count += len(part)
        return count

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()

    def _fetch(self, wanted: int) -> memoryview:
        left = self._entry.size - self._held_start
        size = left if self._entry.size <= REQUEST_BYTES else min(max(wanted, self._request_bytes), left)
        self._file = self._file or self._system.open_input_file(self._path)
        data = self._file.read_at(size, self._held_start)
        if len(data) < size:
            self._file = None
            raise ConnectionError("it ended early")
        return memoryview(data)


def _draft_beside(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name}.{os.urandom(4).hex()}.tmp"


def upload(local: Path, url: str, check: Callable[[], None]) -> None:
    """Copy a file to a hidden name beside the URL, and then move it there, unless `check` raises.

    Arrow finishes an upload even after an error, so one that went straight to the URL could leave a part there.
    """
    system, path = locate(url)
    draft = _draft_beside(path)

    def send() -> None:
        with local.open("rb") as file, system.open_output_stream(draft, compression=None) as remote:
            shutil.copyfileobj(file, remote, REQUEST_BYTES)

    try:
        retried(send)
        check()
        retried(lambda: system.move(draft, path))
    except BaseException:
        with contextlib.suppress(OSError):
            system.delete_file(draft)
        raise


def check_uploadable(url: str) -> None:
    """Raise an OSError now if nothing can be written beside the URL."""
    system, path = locate(url)
    entry = entry_at(url)
    if not path.rpartition("/")[0] or url.endswith("/") or (entry and entry.is_folder):
        raise IsADirectoryError("it is a folder")
    trial = _draft_beside(path)
    retried(lambda: system.open_output_stream(trial, compression=None).close())
    retried(lambda: system.delete_file(trial))
