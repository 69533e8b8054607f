"""Cuts the input into shares, each a run of whole rows for one task. The cuts depend only on the files."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.cluster.connection import Cluster
from streamlearn.cluster.worker import Share, listening
from streamlearn.errors import DataError
from streamlearn.features.layout import Layout
from streamlearn.files.remote import absolute
from streamlearn.files.sources import Source, Span, source_at
from streamlearn.labels.target import Target
from streamlearn.native.primitives import Array
from streamlearn.readers.formats import Cuts, reader_of
from streamlearn.readers.piece import Request
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading

_PLACES_PER_SURVEY = 512


class CutFile(NamedTuple):
    """A file of the input, with the places where it can be cut."""

    source: Source
    format: str
    cuts: Cuts

    @property
    def path(self) -> str:
        """As the workers know it."""
        return absolute(self.source.path)

    @property
    def end(self) -> int:
        return int(self.cuts.places[-1])

    @property
    def work(self) -> float:
        """In bytes of plain text."""
        return float(self.end * self.cuts.work_per_unit)

    @property
    def is_whole(self) -> bool:
        """Whether it can't be cut at all."""
        return len(self.cuts.places) <= 2

    def cut_after(self, start: int, work: float) -> int:
        """The place that ends about this much work."""
        places, clean_places = self.cuts.places, self.cuts.clean
        wanted = min(start + max(work / self.cuts.work_per_unit, 1), self.end)
        cut = int(places[places.searchsorted(math.ceil(wanted))])
        if clean_places is None:
            return cut
        clean = int(clean_places[clean_places.searchsorted(cut, "right") - 1])
        return clean if clean > start else cut


class Cutter:
    """Hands out the input from its start to its end."""

    def __init__(self, files: Sequence[CutFile]) -> None:
        self._files = files
        self._file = 0
        self._start = 0

    def take(self, work: float, *, one_file: bool = False) -> Share | None:
        """About this much work, which takes several files if they are small. None at the end."""
        first, start = self._file, self._start
        stop, taken = None, 0.0
        files: list[CutFile] = []
        while self._file < len(self._files) and stop is None:
            file = self._files[self._file]
            if files and (one_file or taken + file.work > work):
                break
            cut = file.end if files else file.cut_after(self._start, work)
            files.append(file)
            taken += (cut - self._start) * file.cuts.work_per_unit
            if cut < file.end:
                stop = self._start = cut
            else:
                self._file = self._file + 1
                self._start = 0
        if not files:
            return None
        paths, formats, sizes = zip(*((each.path, each.format, each.source.size or 0) for each in files), strict=True)
        partitions = [(each.source.partitions, each.source.listed_keys) for each in files]
        return Share(first, paths, formats, sizes, partitions, Span(start, stop), taken)


def cut_files(rows: Files, layout: Layout, cluster: Cluster) -> list[CutFile]:
    """The input's files. Where a record may span lines, the workers first search for the places between records."""
    request = Request(layout, Target.UNUSED, Reading())
    files = [
        CutFile(source, name, reader_of(name).cuts(source, request))
        for source, name in zip(rows.sources, rows.formats, strict=True)
    ]
    surveys = {
        number: [cluster.submit(functools.partial(_survey, file.cuts.survey, file.path, some)) for some in _runs(file)]
        for number, file in enumerate(files)
        if file.cuts.survey and not file.is_whole
    }
    for number, futures in surveys.items():
        file = files[number]
        found = [cluster.result(future) for future in futures]
        ends = [] if any(each is None for each in found) else list(_true_ends(np.concatenate(found)))
        files[number] = file._replace(cuts=file.cuts._replace(places=np.unique([0, *ends, file.end])))
    return files


def _runs(file: CutFile) -> Iterator[list[int]]:
    places = file.cuts.places
    for first in range(0, len(places) - 1, _PLACES_PER_SURVEY):
        yield places[first : first + _PLACES_PER_SURVEY + 1].tolist()


def _survey(survey: Callable[[Source, Sequence[int]], Array], path: str, places: Sequence[int]) -> Array | None:
    """None for a file that can't be read. It is then left whole, and its reader says what is wrong."""
    try:
        with listening():
            return survey(source_at(path), places)
    except DataError:
        return None


def _true_ends(surveyed: Array) -> Iterator[int]:
    """The first lines begin outside any quote, and each run of lines shows how the next begins."""
    is_inside = False
    for stop, outside, inside in surveyed.tolist():
        end = inside if is_inside else outside
        if end:
            yield end
        is_inside = end != stop
