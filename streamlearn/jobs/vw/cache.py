"""The file of -c and --cache_file: a native cache that can also stand in for its input, as VW's does."""

import contextlib
import gzip
import json
import re
import zlib
from pathlib import Path

from streamlearn.build import build_id
from streamlearn.errors import DataError
from streamlearn.features.layout import Layout
from streamlearn.files.sources import reading
from streamlearn.jobs.cache import Cache, cache_key
from streamlearn.labels.target import Target
from streamlearn.readers.rows import Files
from streamlearn.readers.spool import Spool
from streamlearn.readers.stream import Counts

# The length of VW's version, the version, and a letter.
_VW_START = re.compile(rb".\0{7}\d+\.\d+\.\d+\0c", re.DOTALL)
_BESIDE_VW = ".streamlearn"


def is_vw_cache(path: str) -> bool:
    """Whether VW itself wrote this cache."""
    if not Path(path).is_file():
        return False
    with reading(path), open(path, "rb") as file:
        start = file.read(32)
    if start.startswith(b"\x1f\x8b"):
        with contextlib.suppress(OSError, EOFError, zlib.error), gzip.open(path) as unzipped:
            start = unzipped.read(32)
    return bool(_VW_START.match(start))


def own_path(path: str) -> str:
    """Where our cache goes. One of VW's is neither read nor replaced."""
    return path + _BESIDE_VW if is_vw_cache(path) else path


class VwCache(Cache):
    """Its key has two parts: how the rows were read, and which rows they are."""

    def __init__(self, path: str, key: list[object], files: contextlib.ExitStack, *, may_load: bool) -> None:
        super().__init__(path, json.dumps(key), files, {})
        self._may_load = may_load

    @classmethod
    def of_rows(
        cls, path: str, rows: Files, way: str, choice: list[object], files: contextlib.ExitStack, *, is_killed: bool
    ) -> "VwCache":
        """A cache that is used only while it matches the rows, of which `choice` is the key."""
        return cls(own_path(path), [way, choice], files, may_load=not (is_killed or rows.has_pipe))

    @classmethod
    def alone(cls, path: str, way: str, files: contextlib.ExitStack) -> "VwCache":
        """A cache whose input isn't at hand."""
        own, way_out = own_path(path), "give the data too, with -d"
        if own != path and not (Path(own).is_file() and Path(own).stat().st_mtime >= Path(path).stat().st_mtime):
            raise DataError(f"{path} is a cache of VW's own, which streamlearn can't read; {way_out}")
        with reading(own), open(own, "rb") as file:
            spool = Spool(file, own)
            spool.load("")
        if not spool.notes:
            raise DataError(f"{own} is not a whole cache; {way_out}")
        key = json.loads(spool.notes["key"] or "[0]")
        if key[0] != way:
            raise DataError(f"{own} was written by another build, or with other flags for hashes or labels; {way_out}")
        return cls(own, key, files, may_load=True)

    def load(self, counts: Counts, *, needs_names: bool) -> Spool | None:
        # This also refuses to replace a file that is no cache.
        spool = super().load(counts if self._may_load else Counts(counts.name), needs_names=needs_names)
        return spool if self._may_load else None


def way_of_reading(layout: Layout, target: Target) -> str:
    """All that a line's hashes and label depend on."""
    return json.dumps([build_id(), layout.hashing, target.name])


def choice_of_rows(rows: Files, layout: Layout, target: Target, skip_bad: int, limit: int | None) -> list[object]:
    """All that decides which rows an input gives."""
    return [cache_key(rows, layout, target, skip_bad), limit]
