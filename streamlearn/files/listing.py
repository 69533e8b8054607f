"""From the paths and the URLs that a user names to the files to read."""

import collections
import heapq
import logging
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamlearn.errors import DataError
from streamlearn.files import delta, remote
from streamlearn.files.partitions import Condition, may_hold, natural_key, partitions_of, require_keys
from streamlearn.files.sources import STDIN, RemoteSource, Source, display_name, reading, source_at

# Hadoop's unfinished copy, EMR's marker of a folder, a checksum, and the files that Flume and Flink are still writing.
_NOT_DATA = ("._COPYING_", "_$folder$", ".crc", ".tmp", ".inprogress")
_log = logging.getLogger(__name__)


def list_sources(inputs: Sequence[str], where: Sequence[str] = ()) -> list[Source]:
    """The files to read, in order. A folder stands for the data under it that `where` chooses, in natural order.

    A file is listed once however many paths lead to it, unless the very same input is given again.
    """
    names = inputs or [STDIN]
    counts = collections.Counter(names)
    conditions = Condition.parse_all(where)
    sources = _Listing(list(counts), conditions).sources()
    for name, count in counts.items():
        if count > 1:
            _log.warning(f"{display_name(name)} is named {count} times, and is read each time")
    found = [source for name in names for source in sources[name]]
    for source in found:
        require_keys(conditions, source.partitions, source.name)
    if not found:
        raise DataError(f"no data file in {display_name(names[0])} meets --where {' and '.join(where)!r}")
    return found


def is_data(name: str) -> bool:
    """Whether a name in a folder can be that of data, or of a folder of it. As in Spark, `_day=1` can.

    >>> [is_data(name) for name in ("part-0", "_SUCCESS", "_day=1", "part-1._COPYING_")]
    [True, False, True, False]
    """
    return not (name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith(_NOT_DATA))


class _Entry(NamedTuple):
    """Entries sort in the order of their claim to a file. Links come last, so a file keeps its own name and place."""

    is_linked: bool
    number: int  # of the input that leads to it
    parts: tuple[str, ...]  # the names on the way from there
    path: str

    def child(self, relative: str, *, is_link: bool = False) -> "_Entry":
        path = f"{self.path.rstrip('/')}/{relative}" if self.path != "." else relative
        return _Entry(self.is_linked or is_link, self.number, (*self.parts, *relative.split("/")), path)


class _Listing:
    """Visits each file and each folder once, which also ends any loop of links."""

    def __init__(self, names: Sequence[str], conditions: Sequence[Condition]) -> None:
        self._names = names
        self._conditions = conditions
        self._waiting: list[_Entry] = []
        self._visited: dict[object, _Entry] = {}
        # What a folder's listing has already told of some paths.
        self._known: dict[str, Source] = {}
        self._remote_folders: set[str] = set()
        self._found: list[tuple[_Entry, Source]] = []
        self._overlaps: dict[int, int] = {}

    def sources(self) -> dict[str, list[Source]]:
        """The files of each input."""
        for number, name in enumerate(self._names):
            # Path.is_symlink would raise for a path that can't be reached, outside `reading`.
            self._add(_Entry(os.path.islink(name), number, (), name))  # noqa: PTH114
        while self._waiting:
            entry = heapq.heappop(self._waiting)
            with reading(entry.path):
                self._visit(entry)
        sources: dict[str, list[Source]] = {name: [] for name in self._names}
        for entry, source in sorted(
            self._found, key=lambda pair: [(natural_key(each), each) for each in pair[0].parts]
        ):
            source.listed_keys |= partitions_of(entry.parts[:-1]).keys()
            sources[self._names[entry.number]].append(source)
        for number, name in enumerate(self._names):
            if number in self._overlaps:
                both = f"{display_name(name)} and {display_name(self._names[self._overlaps[number]])}"
                _log.warning(f"{both} lead to the same data, which is read once")
            elif not sources[name] and not self._conditions:
                raise DataError(f"{name} holds no data files (names that begin with '.' or '_' are passed over)")
        return sources

    def _add(self, entry: _Entry) -> None:
        if not self._conditions or may_hold(self._conditions, partitions_of(entry.path.split("/"))):
            heapq.heappush(self._waiting, entry)

    def _visit(self, entry: _Entry) -> None:
        identity, is_folder = self._look_at(entry.path)
        first = self._visited.setdefault(identity, entry)
        if first.number != entry.number:
            self._overlaps[entry.number] = first.number
        elif first is entry and is_folder:
            for child in self._children(entry):
                self._add(child)
        elif first is entry:
            self._found.append((entry, self._known.get(entry.path) or source_at(entry.path)))

    def _look_at(self, path: str) -> tuple[object, bool]:
        """What tells it from any other, and whether it is a folder."""
        if remote.is_url(path):
            if path in self._known or path in self._remote_folders:
                return path, path in self._remote_folders
            found = remote.entry_at(path)
            return path.rstrip("/"), bool(found and found.is_folder)
        status = os.stat(0 if path == STDIN else path)  # noqa: PTH116 (Path takes "" for ".")
        # Some file systems number every file 0.
        return (status.st_dev, status.st_ino or os.path.realpath(path)), stat.S_ISDIR(status.st_mode)

    def _children(self, folder: _Entry) -> Iterator[_Entry]:
        if remote.is_url(folder.path):
            objects = remote.entries_in(folder.path)
            self._known |= {each.url: RemoteSource(each.url, each) for each in objects if not each.is_folder}
            self._remote_folders.update(each.url for each in objects if each.is_folder)
            links = dict.fromkeys((each.url.rpartition("/")[2] for each in objects), False)
        else:
            with os.scandir(folder.path) as entries:
                links = {each.name: each.is_symlink() for each in entries}
        if ".hoodie" in links:
            raise DataError(f"{folder.path} is a Hudi table, which keeps old versions of rows; export it as Parquet")
        if delta.LOG in links:
            return self._delta_children(folder, folder.path)
        table = None if folder.parts else _delta_table_above(folder.path)
        if table:
            return self._delta_children(folder, table)
        return (folder.child(name, is_link=is_link) for name, is_link in links.items() if is_data(name))

    def _delta_children(self, folder: _Entry, table: str) -> Iterator[_Entry]:
        below = _whole(folder.path).removeprefix(_whole(table)).lstrip("/")
        prefix = f"{below}/" if below else ""
        for path, partitions in delta.delta_files(table):
            if path.startswith(prefix) and may_hold(self._conditions, partitions):
                child = folder.child(path.removeprefix(prefix))
                source = self._known[child.path] = source_at(child.path)
                source.partitions = {**source.partitions, **partitions}
                source.listed_keys = frozenset(partitions.keys() - partitions_of(below.split("/")).keys())
                yield child


def _delta_table_above(path: str) -> str | None:
    """The table of which a folder is a partition, if any."""
    table = _whole(path)
    while "=" in table.rpartition("/")[2]:
        table = table.rpartition("/")[0]
    if table == _whole(path):
        return None
    log = f"{table}/{delta.LOG}"
    return table if (remote.entry_at(log) if remote.is_url(log) else Path(log).is_dir()) else None


def _whole(path: str) -> str:
    return path.rstrip("/") if remote.is_url(path) else os.path.abspath(path)  # noqa: PTH100 (links keep their names)
