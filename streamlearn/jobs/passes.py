"""The rows of each pass: from the input at first, then from a spool or a cache."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from streamlearn.batch import Batch
from streamlearn.build import build_id
from streamlearn.errors import SettingsError
from streamlearn.features.derive import Deriver
from streamlearn.features.names import Names
from streamlearn.features.spec import FeatureSpec
from streamlearn.jobs.checkpoint import Checkpoint
from streamlearn.jobs.setup import Setup
from streamlearn.jobs.spill import temporary_spool
from streamlearn.readers.labels import Labels
from streamlearn.readers.shuffle import remixed, rounds_to_mix, shuffled
from streamlearn.readers.sources import STDIN, reading
from streamlearn.readers.spool import MAGIC, Spool
from streamlearn.storage.atomic import open_output
from streamlearn.storage.drafts import remove_dead_drafts

_log = logging.getLogger(__name__)


class Passes:
    """Rows before their interactions. `files` keeps the spool open; a new cache takes its name once it is whole."""

    def __init__(
        self,
        setup: Setup,
        labels: Labels,
        files: contextlib.ExitStack,
        *,
        repeats: bool,
        cache: str | None = None,
        names: Mapping[FeatureSpec, Names] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """`names` are shown the input itself, once and in its own order, since a spool holds only hashes.

        `repeats` says that the rows will be spooled.
        """
        self._checkpoint = checkpoint or Checkpoint()
        if repeats or cache is not None:
            self.stream = setup.open_stream(labels, named=bool(names))
        else:
            self.stream = self._checkpoint.open_rest(setup, labels, named=bool(names))
        self._namers = [(Deriver(spec, setup.schema, named=True), each) for spec, each in (names or {}).items()]
        self._files, self._cache, self._labels, self._repeats = files, cache, labels, repeats
        self._key = _cache_key(setup, labels) if cache is not None else None
        self._spool: Spool | None = None
        self._blended, self._is_blended = contextlib.ExitStack(), False
        self.rows = 0  # so far in this pass
        self.share_read = self.stream.share_read
        if cache is not None and Path(cache).exists():
            self._load_cache(cache)

    def learnable_rows(self) -> int:
        """How many rows a pass learns from. This reads the input if it hasn't been read."""
        return self._spooled().learnable

    def batches(self, shuffle: tuple[int, int] | None = None) -> Iterator[Batch]:
        """One pass. `shuffle` is the seed and the pass's number."""
        first = self._spool is None and not shuffle
        self.rows = self.stream.rows + self.stream.skipped if first else 0
        if first:
            batches = self._record() if self._repeats or self._cache is not None else self._read()
        else:
            spool = self._spooled()
            batches = shuffled(self._blend(spool, shuffle[0]), *shuffle) if shuffle else spool.read(range(len(spool)))
        for batch in batches:
            self.rows += batch.rows
            self.share_read = self.stream.share_read if first else self.rows / (self.stream.rows + self.stream.skipped)
            yield batch

    def _blend(self, spool: Spool, seed: int) -> Spool:
        """Rows that are sorted by label are first mixed until any window of them is a fair sample."""
        for number in range(0 if self._is_blended else rounds_to_mix(spool)):
            # Closing the copy before frees its room on the disk.
            earlier, self._blended = self._blended, self._files.enter_context(contextlib.ExitStack())
            with earlier:
                spool = remixed(spool, temporary_spool(self._blended, "set TMPDIR"), seed, number)
        self._spool, self._is_blended = spool, True
        return spool

    def _read(self) -> Iterator[Batch]:
        return self._checkpoint.read(self.stream, self._name)

    def _name(self, rows: Batch) -> None:
        for derive, names in self._namers:
            for batch in derive(rows):
                names.add(batch)

    def _spooled(self) -> Spool:
        for _ in self._record() if self._spool is None else ():
            pass
        assert self._spool is not None
        return self._spool

    def _record(self) -> Iterator[Batch]:
        with contextlib.ExitStack() as draft:
            if self._cache is None:
                spool = temporary_spool(self._files, "set TMPDIR, or use --cache")
            else:
                # A first cache is named at once, for a resumed job to use. An earlier one outlives a run that fails.
                until = self._files if Path(self._cache).exists() else draft
                written = until.enter_context(open_output(self._cache)).file
                spool = Spool(self._files.enter_context(open(os.dup(written.fileno()), "r+b")), self._cache)
            yield from spool.record(self._read(), name_labels=self._labels is Labels.CLASS)
            spool.notes = {"key": self._key, "rows": self.stream.rows, "skipped": self.stream.skipped}
            spool.seal()
        self._spool = spool

    def _load_cache(self, path: str) -> None:
        with reading(path):
            file = self._files.enter_context(open(path, "rb")) if Path(path).is_file() else None  # noqa: SIM115
            if not file or not MAGIC.startswith(file.read(len(MAGIC))):
                raise SettingsError(f"--cache {path} would overwrite a file that is not a cache; choose another name")
            if self._namers:
                _log.info(f"{path} holds no feature names, so the input is read and it is written again")
                return
            spool = Spool(file, path)
            if self._key is None or not spool.load(self._key):
                _log.info(f"{path} doesn't match this input and these options, so it is written again")
                return
        remove_dead_drafts(Path(path).resolve())
        _log.info(f"reading hashed rows from {path}")
        self._spool, self.stream.rows, self.stream.skipped = spool, spool.notes["rows"], spool.notes["skipped"]
        if self.stream.skipped:
            _log.warning(f"skipped {self.stream.skipped:,} bad rows when {path} was written")


def _cache_key(setup: Setup, labels: Labels) -> str | None:
    """All that the cached rows depend on. None for a pipe, since nothing shows whether its content has changed."""
    files: list[Any] = []
    for path, format_name in setup.sources:
        if path == STDIN or not Path(path).is_file():
            return None
        # The change time moves with every write, even if the modification time is then set back.
        status = Path(path).stat()
        files.append([path, format_name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    spec = setup.features
    hashing = [spec.hash, spec.hash_seed, spec.noconstant, spec.bin]
    return json.dumps(
        [build_id(), files, setup.schema.to_options(), hashing, labels.name, setup.options.get("skip_bad")]
    )
