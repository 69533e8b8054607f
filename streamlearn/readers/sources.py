"""From the paths that a user names to open streams of bytes."""

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from xopen import xopen

from streamlearn.errors import DataError, StreamlearnError

STDIN = "-"
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
_FORMATS = {f".{name}": name for name in ("vw", "libsvm", "csv", "tsv", "parquet")}
_FORMATS |= {".svm": "libsvm", ".svmlight": "libsvm", ".pq": "parquet"}


class Source(NamedTuple):
    path: str
    format: str


class InMemory(str):
    """Rows that a caller holds. It stands where a path does, and its text is its name in messages."""

    def read(self, request: Any) -> Any:
        """As a format's reader does: from a `piece.Request` to `piece.Tasks`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Span:
    """The rows of some files from `start` in the first to `stop` in the last, which None leaves open.

    In Parquet these count rows. In text they count bytes, and a line belongs to the span that holds its first byte.
    """

    start: int = 0
    stop: int | None = None
    # For messages and --skip-bad: what came before `start`, in that file and in the whole input.
    lines_before: int = 0
    skipped_before: int = 0


def expand(inputs: Sequence[str]) -> list[str]:
    """The files to read, in order. A folder stands for everything under it, in name order."""
    paths: list[str] = []
    for name in inputs or [STDIN]:
        with reading(name):
            found = [name] if name == STDIN or isinstance(name, InMemory) else list(_files(name))
        if not found:
            raise DataError(f"{name} holds no data files (names that begin with '.' or '_' are passed over)")
        paths += found
    return paths


def _files(name: str) -> Iterator[str]:
    os.stat(name)  # noqa: PTH116 (Path would take an empty name for the current folder)
    if not Path(name).is_dir():
        yield name
        return
    for entry in sorted(Path(name).iterdir()):
        # Hadoop and Spark leave _SUCCESS and .crc files beside the parts.
        if not entry.name.startswith((".", "_")):
            yield from _files(str(entry))


def format_of(path: str, default: str) -> str:
    """By the file's ending, which may stand before that of a compression."""
    endings = [ending for ending in Path(path.lower()).suffixes if ending not in COMPRESSIONS]
    return _FORMATS.get(endings[-1], default) if endings else default


def display_name(path: str) -> str:
    return "stdin" if path == STDIN else path


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Report a failed read with the file's name."""
    try:
        yield
    except (StreamlearnError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own, with no common base.
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({' '.join(str(error).split())})"
        raise DataError(f"can't read {getattr(error, 'filename', None) or display_name(path)}: {cause}") from error


@contextlib.contextmanager
def open_source(path: str) -> Iterator[tuple[io.BufferedReader, io.BufferedReader]]:
    """The decompressed bytes, and the file underneath them."""
    with (
        reading(path),
        open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as file,
        xopen(file, "rb", threads=0) as stream,
    ):
        try:
            yield cast(io.BufferedReader, stream), file
        except UnicodeError as error:
            raise DataError(f"{display_name(path)} is not in the encoding that --encoding names: {error}") from error
