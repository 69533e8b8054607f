"""The file of --cache: a spool that later runs use for as long as their input and their options are the same."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from streamlearn.build import build_id
from streamlearn.errors import SettingsError
from streamlearn.features.layout import Layout
from streamlearn.files.drafts import remove_dead_drafts
from streamlearn.files.outputs import open_output
from streamlearn.files.remote import is_url
from streamlearn.files.sources import reading
from streamlearn.labels.target import Target
from streamlearn.readers.rows import Files, Rows
from streamlearn.readers.spool import MAGIC, Spool
from streamlearn.readers.stream import Counts

_log = logging.getLogger(__name__)


def cache_key(rows: Rows, layout: Layout, target: Target, skip_bad: int) -> str | None:
    """All that cached rows depend on. None for a pipe, since nothing shows whether its content has changed."""
    if not isinstance(rows, Files) or rows.has_pipe:
        return None
    files = [(source.version, source.partitions, repr(source.rest)) for source in rows.sources]
    reading = [layout.schema.to_json(), layout.hashing, target.name, skip_bad]
    return json.dumps([build_id(), rows.paths, rows.formats, files, reading])


class Cache:
    """`files` keeps it open."""

    def __init__(self, path: str, key: str | None, files: contextlib.ExitStack, namespaces: dict[int, str]) -> None:
        """Its rows have only hashes, so it also keeps and restores a profile's names of `namespaces`."""
        if is_url(path):
            raise SettingsError(f"--cache takes a file on this machine, and {path} is a URL")
        self._path = path
        self._key = key
        self._files = files
        self._namespaces = namespaces

    def load(self, counts: Counts, *, needs_names: bool) -> Spool | None:
        """The cached rows, whose numbers then go into `counts`, or None if they won't do."""
        path = self._path
        if not Path(path).exists():
            return None
        with reading(path):
            file = self._files.enter_context(open(path, "rb")) if Path(path).is_file() else None  # noqa: SIM115
            if not file or not MAGIC.startswith(file.read(len(MAGIC))):
                raise SettingsError(f"--cache {path} would overwrite a file that is not a cache; choose another name")
            if needs_names:
                _log.info(f"{path} holds no feature names, so the input is read and it is written again")
                return None
            spool = Spool(file, path)
            if self._key is None or not spool.load(self._key):
                _log.info(f"{path} doesn't match this input and these options, so it is written again")
                return None
        remove_dead_drafts(Path(path).resolve())
        _log.info(f"reading hashed rows from {path}")
        counts.rows, counts.skipped = spool.notes["rows"], spool.notes["skipped"]
        self._namespaces.update(spool.notes["namespaces"])
        if counts.skipped:
            _log.warning(f"skipped {counts.skipped:,} bad rows when {path} was written")
        return spool

    @contextlib.contextmanager
    def writing(self, counts: Counts, *, name_labels: bool) -> Iterator[Spool]:
        """An empty spool, to be filled in the block. `counts` are those of its input."""
        with contextlib.ExitStack() as block:
            # A first cache is named at once, for a resumed job to use. An earlier one outlives a run that fails.
            until = self._files if Path(self._path).exists() else block
            draft = until.enter_context(open_output(self._path)).file
            file = self._files.enter_context(open(os.dup(draft.fileno()), "r+b"))
            spool = Spool(file, self._path, name_labels=name_labels)
            yield spool
            spool.notes = {"key": self._key, "rows": counts.rows, "skipped": counts.skipped}
            spool.notes["namespaces"] = list(self._namespaces.items())
            spool.seal()
