"""Keeps a run from learning a file twice, and adds the files that it does learn to the model's record."""

import logging
from collections.abc import Sequence
from typing import Any

from streamlearn.errors import DataError, SettingsError, counted
from streamlearn.features.layout import Layout
from streamlearn.files.fingerprints import START_BYTES, Fingerprint
from streamlearn.files.sources import Source
from streamlearn.jobs.repeats import Likeness, Repeat, fingerprints, has_rows, repeat_of
from streamlearn.pipeline.record import MAX_FILES, LearnedFile, Record
from streamlearn.readers.rows import Files
from streamlearn.settings.learning import Repeating

_MOST_NAMED = 3
_log = logging.getLogger(__name__)


class Intake:
    """Chooses the files to learn on creation. Call `finish` once they have been read."""

    def __init__(
        self, rows: Files, record: Record, layout: Layout | None, repeating: Repeating, *, can_cut: bool = True
    ) -> None:
        """`layout` is that of the record's model. `can_cut` says whether a text can be read from its middle on."""
        if repeating.skip_learned and len(rows.sources) > MAX_FILES:
            raise SettingsError(f"--skip-learned takes at most {MAX_FILES:,} files; choose the recent ones by --where")
        self._record = record
        self._repeating = repeating
        self._can_cut = can_cut
        self._prints = dict(zip(rows.sources, fingerprints(rows.sources, record), strict=True))
        self.passed_over: list[Source] = []
        # Those that --relearn lets through.
        self.relearned: list[Repeat] = []
        self._firsts: dict[int, Source] = {}
        kept = [number for number in range(len(rows.sources)) if self._takes(rows, number, layout)]
        self.rows = rows.only(kept) if kept else None
        if self.passed_over:
            _log.info(f"passed over {counted(len(self.passed_over), 'learned file')}: {_some(self.passed_over)}")
        if self.rows and repeating.skip_learned:
            _log.info(f"{counted(len(kept), 'file')} new: {_some(self.rows.sources)}")

    def files(self) -> list[LearnedFile | None]:
        """Those to learn, in order. A pipe is None until it has been read, and after that if it was tiny."""
        sources = self.rows.sources if self.rows else ()
        found = [source.read_fingerprint or self._prints[source] for source in sources]
        return [LearnedFile(each, source.name) if each else None for each, source in zip(found, sources, strict=True)]

    def finish(self) -> Record | None:
        """The record with the new files. None if the input was only a pipe, and proved to be one to pass over."""
        assert self.rows
        for source in self.rows.sources:
            found = source.read_fingerprint if source.size is None else None
            repeat = repeat_of(source, found, self._record) if found else None
            if repeat and not self._admits(repeat):
                if len(self.rows.sources) > 1:
                    raise DataError(f"{repeat}, which a pipe shows only at its end; give the other inputs without it")
                self.rows = None
                return None
        in_use = [each.whole for each in self._prints.values() if each]
        return self._record.plus(filter(None, self.files()), in_use)

    def figures(self) -> dict[str, Any]:
        """Its part of --json."""
        if not self._repeating.skip_learned:
            return {}
        return {"new_files": len(self.rows.sources) if self.rows else 0, "skipped_files": len(self.passed_over)}

    def _takes(self, rows: Files, number: int, layout: Layout | None) -> bool:
        source = rows.sources[number]
        found = self._prints[source]
        if found is None:
            return True
        repeat = repeat_of(source, found, self._record)
        if repeat and layout and not self._repeating.skip_learned and not has_rows(rows, number, layout):
            return True
        return (repeat is None or self._admits(repeat)) and self._is_first_copy(source, found)

    def _admits(self, repeat: Repeat) -> bool:
        """Whether to read a file that is like a learned one. Raises where it is to be refused."""
        if self._repeating.relearn:
            self.relearned.append(repeat)
            return True
        if repeat.likeness is Likeness.SAME_OPENING:
            _log.warning(f"{repeat}, and those count twice")
            return True
        can_cut = repeat.likeness is Likeness.GROWN and self._can_cut
        can_skip = repeat.likeness in (Likeness.SAME, Likeness.RECOMPRESSED)
        if not (self._repeating.skip_learned and (can_skip or can_cut)):
            skip = "--skip-learned learns only its new rows" if can_cut else "Give only its new rows"
            skip = "--skip-learned passes over such files" if can_skip else skip
            raise DataError(f"{repeat}, so its rows would count twice.\n{skip}, and --relearn learns it again.")
        if can_cut:
            repeat.source.start_after(repeat.learned.fingerprint.size)
            _log.info(f"{repeat}, so only its new rows are read")
            return True
        if repeat.likeness is Likeness.RECOMPRESSED:
            _log.warning(f"{repeat}, as far as its first MiB shows, so it is passed over")
        self.passed_over.append(repeat.source)
        return False

    def _is_first_copy(self, source: Source, found: Fingerprint) -> bool:
        """Only --skip-learned leaves a copy within one input out."""
        first = self._firsts.get(found.whole)
        if first is None:
            self._firsts[found.whole] = source
            return True
        if self._repeating.skip_learned:
            self.passed_over.append(source)
            return False
        if first is not source and (found.opening or found.size > START_BYTES) and not self._repeating.relearn:
            _log.warning(f"{source.name} is a copy of {first.name}, and both are learned; --skip-learned takes one")
        return True


def _some(sources: Sequence[Source]) -> str:
    """The names of the last few."""
    names = ", ".join(source.name for source in sources[-_MOST_NAMED:])
    return f"..., {names}" if len(sources) > _MOST_NAMED else names
