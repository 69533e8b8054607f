"""The rows of each pass: from the input at first, and then from a spool."""

import contextlib
from collections.abc import Iterable, Iterator

from streamlearn.batch import Batch
from streamlearn.jobs.cache import Cache
from streamlearn.labels.target import Target
from streamlearn.readers.shuffle import remixed, rounds_to_mix, shuffled
from streamlearn.readers.spool import Spool
from streamlearn.readers.stream import Counts


class Passes:
    """Rows before their interactions. `counts` are those of the input, and `progress` those of the current pass."""

    def __init__(
        self, batches: Iterable[Batch], counts: Counts, target: Target, files: contextlib.ExitStack, *, repeats: bool
    ) -> None:
        """Unless the rows are to be given again, they aren't spooled. `files` keeps the spool open."""
        self._input = batches
        self.counts = counts
        self.progress = Counts(counts.name, share_read=counts.share_read)
        self._files = files
        self._repeats = repeats
        self._name_labels = target is Target.CLASS
        self._cache: Cache | None = None
        self._spool: Spool | None = None
        self._is_mixed = False

    def use(self, cache: Cache, *, needs_names: bool) -> bool:
        """Take the rows from a cache if it matches, and otherwise write them to it. Returns whether it matches."""
        self._cache = cache
        self._spool = cache.load(self.counts, needs_names=needs_names)
        return self._spool is not None

    def learnable_rows(self) -> int:
        """How many rows a pass learns from. This reads the input if it hasn't been read."""
        return self._spooled().learnable

    def stored(self) -> Iterator[Batch]:
        """The rows once more, which counts as no pass."""
        return self._spooled().batches()

    def batches(self) -> Iterator[Batch]:
        """A pass in the input's order."""
        if self._spool is not None:
            yield from self._counted(self._spool.batches())
            return
        for batch in self._record() if self._repeats or self._cache else self._input:
            self.progress.rows, self.progress.share_read = self.counts.rows, self.counts.share_read
            yield batch

    def shuffled(self, seed: int, number: int) -> Iterator[Batch]:
        """A pass in a random order, which its number and the seed fix."""
        spool = self._spooled()
        if not self._is_mixed:
            spool = self._spool = self._mixed(spool, seed)
            self._is_mixed = True
        yield from self._counted(shuffled(spool, seed, number))

    def _counted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        self.progress.rows = 0
        for batch in batches:
            self.progress.rows += batch.rows
            self.progress.share_read = self.progress.rows / (self.counts.rows + self.counts.skipped)
            yield batch

    def _mixed(self, spool: Spool, seed: int) -> Spool:
        """Rows that are sorted by label are first mixed until any window of them is a fair sample."""
        copy = contextlib.ExitStack()
        for number in range(rounds_to_mix(spool)):
            # Closing the copy before frees its room on the disk.
            with copy:
                next_copy = self._files.enter_context(contextlib.ExitStack())
                spool = remixed(spool, Spool.temporary(next_copy, "set TMPDIR"), seed, number)
            copy = next_copy
        return spool

    def _spooled(self) -> Spool:
        if self._spool is None:
            for _ in self._record():
                pass
        assert self._spool is not None
        return self._spool

    def _record(self) -> Iterator[Batch]:
        with contextlib.ExitStack() as recording:
            if self._cache:
                spool = recording.enter_context(self._cache.writing(self.counts, name_labels=self._name_labels))
            else:
                spool = Spool.temporary(self._files, "set TMPDIR, or use --cache", name_labels=self._name_labels)
            for batch in self._input:
                spool.add(batch)
                yield batch
            spool.flush()
        self._spool = spool
