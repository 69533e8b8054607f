"""Reads Parquet."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamlearn.errors import DataError
from streamlearn.features.layout import Header
from streamlearn.files.sources import Source, Span
from streamlearn.native.primitives import Array
from streamlearn.readers.formats import Cuts, Reader, example_columns
from streamlearn.readers.piece import Request, Tasks
from streamlearn.readers.tables.arrow import ArrowRows
from streamlearn.readers.tables.arrow_types import arrow_header
from streamlearn.readers.tables.columns import match_columns
from streamlearn.readers.tables.decoding import Cells, decode, open_parquet, sliced

_MOST_DICTIONARY_BYTES = 2**17
# A string outside a dictionary takes at least its length's four bytes.
_PLAIN_BYTES = 4
# About what a cell takes in a block of text.
_CELL_BYTES = 6
# The work of a cell, in bytes of text.
_CELL_WORK = 8
_CUTS_PER_ROW_GROUP = 8


class ParquetReader(Reader):
    """Reads a Parquet file. A span of it counts rows."""

    header: Header

    def __init__(self, source: Source, request: Request, resources: contextlib.ExitStack) -> None:
        if source.size is None:
            raise DataError("Parquet can't be read from a pipe, because its index is at the end; name the file")
        self._opened, self._watch = resources.enter_context(open_parquet(source))
        self._file = pa.parquet.ParquetFile(self._opened)
        self.header = arrow_header(source.name, self._file.schema_arrow)

    def tasks(self, request: Request, span: Span | None) -> Tasks:
        columns = match_columns(self.header, request)
        metadata = self._file.metadata
        written = self._file.schema_arrow.names
        used = {column: written[column] for column in columns.used}
        total = _row_count(metadata)
        size = self._opened.size()
        done = 0
        for rows, cells in _batches(self._opened, metadata, list(used.values()), request, span or Span()):
            self._watch.check()
            done += rows
            arrays = {column: cells[name] for column, name in used.items()}
            space = request.workspace()
            position = size * done // total
            yield functools.partial(ArrowRows, self.header.source, arrays, columns, request, space, position)

    @classmethod
    def example(cls, rows: Sequence[Sequence[float]]) -> bytes:
        file = pa.BufferOutputStream()
        pa.parquet.write_table(pa.table(list(zip(*rows, strict=True)), example_columns(rows)), file)
        return bytes(file.getvalue())

    @classmethod
    def cuts(cls, source: Source, request: Request) -> Cuts:
        with open_parquet(source) as (opened, _):
            metadata = pa.parquet.read_metadata(opened)
        starts = row_group_starts(metadata)
        steps = np.diff(starts)[:, None] * np.arange(_CUTS_PER_ROW_GROUP) // _CUTS_PER_ROW_GROUP
        row_bytes = max(_CELL_WORK * metadata.num_columns, (source.size or 0) / max(starts[-1], 1))
        return Cuts(np.union1d(starts[:-1, None] + steps, starts), row_bytes, clean=starts)


def row_group_starts(metadata: pa.parquet.FileMetaData) -> Array:
    """Each group's first row, and then the number of rows."""
    return np.cumsum([0, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))])


def _row_count(metadata: pa.parquet.FileMetaData) -> int:
    """Some writers leave the footer's own total at 0."""
    return int(row_group_starts(metadata)[-1])


def _batches(
    opened: pa.NativeFile, metadata: pa.parquet.FileMetaData, names: list[str], request: Request, span: Span
) -> Iterator[tuple[int, Cells]]:
    """The span's rows in batches. One that starts inside a row group has to decode the group's earlier rows."""
    starts = row_group_starts(metadata)
    stop = int(starts[-1]) if span.stop is None else span.stop
    groups = np.flatnonzero((starts[1:] > span.start) & (starts[:-1] < stop)).tolist()
    if not groups:
        return
    at = int(starts[groups[0]])
    most_rows = _rows_per_batch(metadata, len(names), request.reading.block_bytes)
    repetitive = _repetitive_columns(metadata, set(names), most_rows)
    for rows, cells in decode(opened, metadata, names, groups, most_rows, 2 * request.reading.block_bytes, repetitive):
        first, last = max(span.start - at, 0), min(stop - at, rows)
        if first < last:
            yield last - first, cells if last - first == rows else sliced(cells, first, last)
        at += rows
        if at >= stop:
            return
    raise EOFError("it has fewer rows than its footer says")


def _repetitive_columns(metadata: pa.parquet.FileMetaData, names: set[str], batch_rows: int) -> list[str]:
    """The string columns that are quicker to read as dictionaries. Each row group has its own, and ends a batch."""
    if _row_count(metadata) <= metadata.num_row_groups * batch_rows // 2:
        return []
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    return [
        column.path
        for place, column in enumerate(metadata.schema)
        if column.physical_type == "BYTE_ARRAY"
        and column.path == column.name
        and column.name in names
        and all(_is_repetitive(group.column(place), batch_rows) for group in groups)
    ]


def _is_repetitive(chunk: pa.parquet.ColumnChunkMetaData, batch_rows: int) -> bool:
    return bool(
        chunk.has_dictionary_page
        and chunk.data_page_offset - chunk.dictionary_page_offset <= _MOST_DICTIONARY_BYTES
        and chunk.total_uncompressed_size < _PLAIN_BYTES * max(chunk.num_values, batch_rows)
    )


def _rows_per_batch(metadata: pa.parquet.FileMetaData, columns: int, block_bytes: int) -> int:
    """Few enough for both many columns and long cells to stay within a few blocks' worth of memory.

    It divides a large row group evenly, since a short last batch would cost as much interpreter time as a full one.
    """
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    stored = sum(group.total_byte_size for group in groups)
    row_bytes = max(_CELL_BYTES * columns, stored // max(_row_count(metadata), 1), 64)
    most_rows = max(block_bytes // row_bytes, 1)
    group_rows = max([most_rows, *(group.num_rows for group in groups)])
    batches = math.ceil(group_rows / most_rows)
    return math.ceil(group_rows / batches)
