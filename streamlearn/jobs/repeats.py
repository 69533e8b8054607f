"""Finds the files of an input whose rows a model has learned."""

import enum
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from streamlearn.errors import StreamlearnError
from streamlearn.features.layout import Layout
from streamlearn.files.fingerprints import START_BYTES, Fingerprint
from streamlearn.files.sources import RemoteSource, Source
from streamlearn.labels.target import Target
from streamlearn.pipeline.record import LearnedFile, Record
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading

_REQUESTS_AT_ONCE = 16


class Likeness(enum.Enum):
    """How a file compares with one that was learned. Each value completes "FILE ...", and names the other file."""

    SAME = "has been learned{as_other}"
    RECOMPRESSED = "has been learned{as_other}, in another compression"
    GROWN = "has grown since it was learned{as_other}"
    SAME_START = "begins with a MiB or more that has been learned{as_other}"
    SAME_OPENING = "begins with rows that have been learned{as_other}"


class Repeat(NamedTuple):
    """A file of the input, and the learned one that it is like."""

    source: Source
    learned: LearnedFile
    likeness: Likeness

    def __str__(self) -> str:
        other = self.learned.name
        as_other = "" if other in (None, self.source.name) else f" as {other}"
        return f"{self.source.name} {self.likeness.value.format(as_other=as_other)}"


def fingerprints(sources: Sequence[Source], record: Record) -> list[Fingerprint | None]:
    """Each file's, or None for a pipe that has yet to be read."""

    def of(source: Source) -> Fingerprint | None:
        listed = record.find("listing", source.listing)
        return listed.fingerprint if listed else source.fingerprint()

    if not any(isinstance(source, RemoteSource) for source in sources):
        return list(map(of, sources))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE, "streamlearn-fetch") as pool:
        return list(pool.map(of, sources))


def repeat_of(source: Source, found: Fingerprint, record: Record) -> Repeat | None:
    """What the record says of a file with this fingerprint."""
    same = record.find("whole", found.whole)
    if same:
        return Repeat(source, same, Likeness.SAME)
    same_start, same_opening = record.find("start", found.start), record.find("opening", found.opening)
    for earlier in filter(None, [same_start, same_opening, record.find_named(source.name)]):
        size = earlier.fingerprint.size
        shorter = source.fingerprint(size) if source.size == found.size and 0 < size < found.size else None
        if shorter and shorter.whole == earlier.fingerprint.whole:
            return Repeat(source, earlier, Likeness.GROWN)
    if same_start:
        are_comparable = found.size and same_start.fingerprint.size
        return Repeat(source, same_start, Likeness.SAME_START if are_comparable else Likeness.RECOMPRESSED)
    return Repeat(source, same_opening, Likeness.SAME_OPENING) if same_opening else None


def repeats_in(rows: Files, record: Record, layout: Layout) -> Iterator[Repeat]:
    """The files with rows that have been learned. A pipe shows that only once it has been read."""
    if not len(record):
        return
    for number, found in enumerate(fingerprints(rows.sources, record)):
        repeat = repeat_of(rows.sources[number], found, record) if found else None
        if repeat and has_rows(rows, number, layout):
            yield repeat


def has_rows(rows: Files, number: int, layout: Layout) -> bool:
    """Whether one of the files has any. A job may well write the same empty part every day."""
    size = rows.sources[number].size
    if size is None or size > START_BYTES:
        return True
    try:
        batches = rows.only([number]).batches(layout.without_tags(), Target.ANY, Reading())
        return any(batch.rows for batch in batches)
    except StreamlearnError:
        return True
