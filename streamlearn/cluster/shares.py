"""Cuts the input into shares, each a run of whole rows for one task. The cuts depend only on the files."""

import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamlearn.cluster.connection import Cluster
from streamlearn.cluster.worker import Share, listening
from streamlearn.errors import DataError
from streamlearn.jobs.setup import Setup
from streamlearn.native.primitives import Array
from streamlearn.readers.labels import Labels
from streamlearn.readers.piece import Request
from streamlearn.readers.sources import Source, Span, open_source, reading

# Text can be cut this often.
GRAIN_BYTES = 2**19
_GRAINS_PER_SURVEY = 512
# Work is measured in bytes of plain text.
_COMPRESSION_RATIO, _PARQUET_CELL_BYTES = 4, 8
_MOST_CUTS_PER_ROW_GROUP = 8


class Layout(NamedTuple):
    """Where a file can be cut."""

    source: Source
    size: int
    cuts: Array  # rising from 0 to the file's end, in the units of a `Span`
    work_per_unit: float
    # The cuts that cost a reader nothing, where others do.
    clean_cuts: Array | None = None

    @property
    def work(self) -> float:
        return float(self.cuts[-1] * self.work_per_unit)

    def cut_after(self, start: int, work: float) -> int:
        wanted = min(start + max(work / self.work_per_unit, 1), self.cuts[-1])
        cut = int(self.cuts[self.cuts.searchsorted(math.ceil(wanted))])
        if self.clean_cuts is not None:
            clean = int(self.clean_cuts[self.clean_cuts.searchsorted(cut, "right") - 1])
            return clean if clean > start else cut
        return cut


class Cutter:
    """Hands out the input from its start to its end."""

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self._layouts, self._file, self._start = layouts, 0, 0

    def take(self, work: float, *, one_file: bool = False) -> Share | None:
        """About this much work, which takes several files if they are small. None at the end."""
        first, start, stop, taken = self._file, self._start, None, 0.0
        files: list[Layout] = []
        while self._file < len(self._layouts) and stop is None:
            layout = self._layouts[self._file]
            if files and (one_file or taken + layout.work > work):
                break
            files.append(layout)
            cut = layout.cut_after(self._start, work) if len(files) == 1 else int(layout.cuts[-1])
            taken += (cut - self._start) * layout.work_per_unit
            stop = cut if cut < layout.cuts[-1] else None
            self._file, self._start = self._file + (stop is None), stop or 0
        if not files:
            return None
        sources = [each.source._replace(path=str(Path(each.source.path).absolute())) for each in files]
        return Share(first, sources, [each.size for each in files], Span(start, stop), taken)


def lay_out(setup: Setup, cluster: Cluster) -> list[Layout]:
    """Any line break ends a row, except in CSV, which the workers first search for quotes."""
    layouts = [_layout(source, setup.schema.encoding) for source in setup.sources]
    request = functools.partial(Request, setup.schema, setup.features, Labels.UNUSED, False, GRAIN_BYTES, 1)
    surveys = {
        number: [
            cluster.submit(functools.partial(_survey, str(Path(layout.source.path).absolute()), request, offsets))
            for offsets in _stretches(layout.cuts)
        ]
        for number, layout in enumerate(layouts)
        if layout.source.format == "csv" and len(layout.cuts) > 2
    }
    for number, futures in surveys.items():
        found = [cluster.result(future) for future in futures]
        ends = [] if any(each is None for each in found) else list(_true_ends(np.concatenate(found)))
        layouts[number] = layouts[number]._replace(cuts=np.unique([0, *ends, layouts[number].size]))
    return layouts


def _layout(source: Source, encoding: str) -> Layout:
    with reading(source.path):
        size = Path(source.path).stat().st_size
    if source.format == "parquet":
        return _parquet_layout(source, size)
    with open_source(source.path) as (stream, file):
        is_compressed = stream is not file
    if is_compressed or encoding != "utf-8":
        return Layout(source, size, np.array([0, size]), _COMPRESSION_RATIO if is_compressed else 1)
    return Layout(source, size, np.append(np.arange(0, size, GRAIN_BYTES), size), 1)


def _parquet_layout(source: Source, size: int) -> Layout:
    import pyarrow as pa

    from streamlearn.readers.tables.parquet import row_group_starts

    with reading(source.path), pa.OSFile(source.path) as opened:
        metadata = pa.parquet.read_metadata(opened)
    starts = row_group_starts(metadata)
    inner = (
        starts[:-1, None] + np.diff(starts)[:, None] * np.arange(_MOST_CUTS_PER_ROW_GROUP) // _MOST_CUTS_PER_ROW_GROUP
    )
    row_bytes = max(_PARQUET_CELL_BYTES * metadata.num_columns, size / max(starts[-1], 1))
    return Layout(source, size, np.union1d(inner, starts), row_bytes, starts)


def _stretches(cuts: Array) -> Iterator[list[int]]:
    for first in range(0, len(cuts) - 1, _GRAINS_PER_SURVEY):
        yield cuts[first : first + _GRAINS_PER_SURVEY + 1].tolist()


def _survey(path: str, request: "functools.partial[Request]", offsets: Sequence[int]) -> Array | None:
    """None for a file that can't be read. It is then left whole, and its reader says what is wrong."""
    from streamlearn.readers.tables.delimited import record_ends

    try:
        with listening():
            return np.array(list(record_ends(path, request(), offsets)), np.int64).reshape(-1, 3)
    except DataError:
        return None


def _true_ends(surveyed: Array) -> Iterator[int]:
    """The first lines begin outside any quote, and each run of lines shows how the next begins."""
    is_inside = False
    for stop, outside, inside in surveyed.tolist():
        if end := inside if is_inside else outside:
            yield end
        is_inside = end != stop
