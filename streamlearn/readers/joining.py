"""Joins runs of small files into blocks, since a block costs as much interpreter time as some thousands of rows."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from streamlearn.errors import StreamlearnError
from streamlearn.files.sources import RemoteSource, Source
from streamlearn.readers.formats import Reader, Small
from streamlearn.readers.piece import MOST_BLOCK_CELLS, Piece, Request, Tasks
from streamlearn.readers.stream import Part

# A file is small up to this share of a block.
_SMALL_SHARE = 1 / 16
# Fewer files would gain less than it costs to try.
LEAST_FILES = 4
_READ_AHEAD, _REQUESTS_AT_ONCE = 64, 16


def is_small(source: Source, request: Request) -> bool:
    """Whether a file is worth trying to join."""
    return source.size is not None and source.size <= _SMALL_SHARE * request.reading.block_bytes


def joined_parts(sources: Sequence[Source], kind: type[Reader], request: Request) -> Iterator[Part | Source]:
    """The small files of one format as blocks. One that can't be joined comes as it is, to be read by itself."""
    run: list[Small] = []
    size = lines = 0
    most_lines = MOST_BLOCK_CELLS // (len(request.layout.kinds) + 1)
    for source, small in zip(sources, _read_all(sources, kind, request), strict=True):
        if run and not (
            small
            and small.shape == run[0].shape
            and size < request.reading.block_bytes
            and lines + small.lines <= most_lines
        ):
            yield from _join(run, kind, request)
            run = []
            size = 0
            lines = 0
        if small:
            run.append(small)
            size, lines = size + small.size, lines + small.lines
        else:
            yield source
    yield from _join(run, kind, request)


def _read_all(sources: Sequence[Source], kind: type[Reader], request: Request) -> Iterator[Small | None]:
    """A file that fails is None, so that its own reader reports that in its turn."""

    def read(source: Source) -> Small | None:
        with contextlib.suppress(StreamlearnError):
            return kind.read_small(source, request)
        return None

    is_remote = isinstance(sources[0], RemoteSource)
    if not is_remote and not kind.reads_in_parallel:
        yield from map(read, sources)
        return
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE if is_remote else request.reading.parsers, "streamlearn-fetch") as pool:
        for start in range(0, len(sources), _READ_AHEAD):
            yield from pool.map(read, sources[start : start + _READ_AHEAD])


def _join(run: Sequence[Small], kind: type[Reader], request: Request) -> Iterator[Part | Source]:
    task = None
    if len(run) > 1:
        with contextlib.suppress(StreamlearnError), contextlib.ExitStack() as resources:
            task = kind(run[0].source, request, resources).joined(run, request)
    if task is None:
        yield from (each.source for each in run)
        return
    names = [each.source.name for each in run]
    size = sum(each.source.size or 0 for each in run)
    yield Part(names, size, _only(task), np.cumsum([each.lines for each in run[:-1]]))


def _only(task: Callable[[], Piece]) -> Tasks:
    yield task
