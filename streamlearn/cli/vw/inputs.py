"""The rows of a VW command line: its data, stdin, or its cache alone."""

import contextlib
import fcntl
import logging
import os
import select
import stat
import termios
from pathlib import Path

from streamlearn.cli.vw.translation import cache_path
from streamlearn.errors import DataError
from streamlearn.features.names import Names
from streamlearn.files.listing import list_sources
from streamlearn.files.remote import is_url
from streamlearn.jobs.observers import NameCollector
from streamlearn.jobs.passes import Passes
from streamlearn.jobs.vw.cache import VwCache, choice_of_rows, own_path, way_of_reading
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.form import Form
from streamlearn.jobs.vw.passes import first_rows, with_names
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading

# For a pipe on stdin to show whether it brings rows. One that is only inherited may never end.
_STDIN_SECONDS = 2.0
_log = logging.getLogger(__name__)


class Input:
    """Chooses the source on creation."""

    def __init__(self, line: CommandLine) -> None:
        self._line = line
        self.cache = cache_path(line)
        self.limit = line["examples"] if line.get("examples", -1) >= 0 else None
        has_cache = self.cache is not None and "kill_cache" not in line and Path(self.cache).is_file()
        self.is_cache_alone = has_cache and not self._has_data()
        has_none = self.is_cache_alone or (not line.inputs and "no_stdin" in line)
        self.rows = Files.of(list_sources([os.devnull] if has_none else line.inputs), "vw", "vw")
        self.is_cached = False

    def passes(self, form: Form, reading: Reading, names: Names | None, files: contextlib.ExitStack) -> Passes:
        """Open the rows. `names` collects those of their features."""
        layout, target, cache = form.pipeline.layout, form.target, self.cache
        needs_names = names is not None or "audit" in self._line
        stream = self.rows.batches(layout, target, reading, named=needs_names)
        batches = first_rows(stream, self.limit)
        if names:
            batches = with_names(batches, NameCollector(layout, names))
        passes = Passes(batches, stream.counts, target, files, repeats=self._line.get("passes", 1) > 1)
        if cache is None:
            return passes
        way = way_of_reading(layout, target)
        if self.is_cache_alone:
            if names:
                raise DataError(f"{cache} has no names of features, which the readable model needs; give -d too")
            stream.counts.name, opened = cache, VwCache.alone(cache, way, files)
        else:
            choice = choice_of_rows(self.rows, layout, target, reading.skip_bad, self.limit)
            opened = VwCache.of_rows(cache, self.rows, way, choice, files, is_killed="kill_cache" in self._line)
        self.is_cached = passes.use(opened, needs_names=needs_names and not self.is_cache_alone)
        return passes

    def describe(self) -> list[str]:
        """VW's lines on the input, once it is open."""
        data = f"Reading datafile = {', '.join(self._line.inputs) or 'stdin'}"
        if self.cache is None:
            return ["using no cache", data]
        if self.is_cached:
            return [f"using cache_file = {own_path(self.cache)}"]
        return [f"creating cache_file = {own_path(self.cache)}", data]

    def _has_data(self) -> bool:
        """Whether there are rows to prefer to a cache, which may be stale."""
        if self._line.inputs:
            return any(path == "-" or is_url(path) or Path(path).exists() for path in self._line.inputs)
        if "no_stdin" in self._line:
            return False
        mode = os.fstat(0).st_mode
        if stat.S_ISREG(mode):
            # A shell's loop may be reading something else from it.
            return b"|" in os.pread(0, 2**16, os.lseek(0, 0, os.SEEK_CUR))
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            return False
        if not select.select([0], [], [], _STDIN_SECONDS)[0]:
            _log.warning(f"stdin has brought nothing yet, so {self.cache} is used; with -k, stdin is waited for")
            return False
        return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
