"""From the paths that a user names to the files to read."""

import collections
import heapq
import logging
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamlearn.errors import DataError
from streamlearn.files.sources import STDIN, Source, display_name, reading

_log = logging.getLogger(__name__)


def list_sources(inputs: Sequence[str]) -> list[Source]:
    """The files to read, in order. A folder stands for everything under it, in name order.

    A file is listed once however many paths lead to it, unless the very same input is given again.
    """
    names = inputs or [STDIN]
    counts = collections.Counter(names)
    files = _files(list(counts))
    for name, count in counts.items():
        if count > 1:
            _log.warning(f"{display_name(name)} is named {count} times, and is read each time")
    return [Source(path) for name in names for path in files[name]]


class _Entry(NamedTuple):
    """Entries sort in the order of their claim to a file. Links come last, so a file keeps its own name and place."""

    is_linked: bool
    number: int  # of the input that leads to it
    parts: tuple[str, ...]  # the names on the way from there
    path: str


def _files(names: Sequence[str]) -> dict[str, list[str]]:
    """The files of each input. Folders too are visited once, which ends any loop of links."""
    # Path.is_symlink would raise for a path that can't be reached, outside `reading`.
    waiting = sorted(_Entry(os.path.islink(name), at, (), name) for at, name in enumerate(names))  # noqa: PTH114
    visited: dict[object, _Entry] = {}
    found: list[_Entry] = []
    overlaps: dict[int, int] = {}
    while waiting:
        entry = heapq.heappop(waiting)
        with reading(entry.path):
            status = os.stat(0 if entry.path == STDIN else entry.path)  # noqa: PTH116 (Path takes "" for ".")
            # Some file systems number every file 0.
            identity = (status.st_dev, status.st_ino or os.path.realpath(entry.path))
            first = visited.setdefault(identity, entry)
            if first.number != entry.number:
                overlaps[entry.number] = first.number
            elif first is entry and stat.S_ISDIR(status.st_mode):
                for child in _children(entry):
                    heapq.heappush(waiting, child)
            elif first is entry:
                found.append(entry)
    files: dict[str, list[str]] = {name: [] for name in names}
    for entry in sorted(found, key=lambda each: each.parts):
        files[names[entry.number]].append(entry.path)
    for number, name in enumerate(names):
        if number in overlaps:
            both = f"{display_name(name)} and {display_name(names[overlaps[number]])}"
            _log.warning(f"{both} lead to the same data, which is read once")
        elif not files[name]:
            raise DataError(f"{name} holds no data files (names that begin with '.' or '_' are passed over)")
    return files


def _children(folder: _Entry) -> Iterator[_Entry]:
    for path in Path(folder.path).iterdir():
        # Hadoop and Spark leave _SUCCESS and .crc files beside the parts.
        if not path.name.startswith((".", "_")):
            yield _Entry(folder.is_linked or path.is_symlink(), folder.number, (*folder.parts, path.name), str(path))
