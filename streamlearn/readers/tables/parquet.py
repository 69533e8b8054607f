"""Reads Parquet."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamlearn.errors import DataError
from streamlearn.features.layout import Header
from streamlearn.files.sources import Source, Span
from streamlearn.native.primitives import Array
from streamlearn.readers.formats import Cuts, Reader, Small, example_columns
from streamlearn.readers.piece import Piece, Request, Tasks
from streamlearn.readers.tables.arrow import ArrowRows
from streamlearn.readers.tables.arrow_grid import unusable
from streamlearn.readers.tables.arrow_types import arrow_header
from streamlearn.readers.tables.columns import match_columns
from streamlearn.readers.tables.decoding import Cells, decode, open_parquet, sliced
from streamlearn.readers.tables.nesting import Leaf, leaf_array, leaves_of

_MOST_DICTIONARY_BYTES = 2**17
# A string outside a dictionary takes at least its length's four bytes.
_PLAIN_BYTES = 4
# About what a cell takes in a block of text.
_CELL_BYTES = 6
# The work of a cell, in bytes of text.
_CELL_WORK = 8
_CUTS_PER_ROW_GROUP = 8
# Only a file within these is decoded whole.
_MOST_SMALL_ROWS, _MOST_SMALL_BYTES = 4096, 2**28


class ParquetReader(Reader):
    """Reads a Parquet file. A span of it counts rows."""

    header: Header
    reads_in_parallel = True

    def __init__(self, source: Source, request: Request, resources: contextlib.ExitStack) -> None:
        if source.size is None:
            raise DataError("Parquet can't be read from a pipe, because its index is at the end; name the file")
        self._source = source
        self._opened, self._check = resources.enter_context(source.open_for_arrow())
        self._file = open_parquet(self._opened, source.buffer_bytes)
        self._schema = self._file.schema_arrow
        known = request.parsed[0]
        if not isinstance(known, pa.Schema) or not known.equals(self._schema):
            leaves = leaves_of(self._schema)
            request.parsed = self._schema, (leaves, arrow_header(source.name, leaves))
        self._leaves, header = request.parsed[1]
        self.header = header._replace(source=source.name)

    def tasks(self, request: Request, span: Span | None) -> Tasks:
        columns = match_columns(self.header, request, self._source)
        written = self._schema.names
        leaves = {place: self._leaves[place] for place in columns.used if place not in columns.constants}
        # With nothing else to read, any column tells the number of rows.
        names = list(dict.fromkeys(written[leaf.column] for leaf in leaves.values())) or written[:1]
        total = _row_count(self._file.metadata)
        size = self._source.size or 0
        done = 0
        for rows, cells in self._batches(names, request, span or Span()):
            self._check()
            done += rows
            arrays = {place: self._cells_of(leaf, cells[written[leaf.column]]) for place, leaf in leaves.items()}
            space = request.workspace()
            position = size * done // total
            yield functools.partial(ArrowRows, self.header.source, arrays, rows, columns, request, space, position)

    @classmethod
    def read_small(cls, source: Source, request: Request) -> Small | None:
        with source.open() as (_, stored):
            file = open_parquet(pa.BufferReader(stored.read()), 0)
            metadata = file.metadata
            groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
            rows = sum(group.num_rows for group in groups)
            if (
                not 0 < rows <= _MOST_SMALL_ROWS
                or _most_decoded_bytes(groups, file.reader.column_paths) > _MOST_SMALL_BYTES
            ):
                return None
            table = file.reader.read_all(use_threads=False)
        size = table.get_total_buffer_size()
        # Many files are held at once, and a small one may decode to thousands of times its size.
        if len(table) != rows or size > request.reading.block_bytes:
            return None
        return Small(source, (tuple(source.partitions), table.schema), table, size, rows)

    def joined(self, files: Sequence[Small], request: Request) -> Callable[[], Piece] | None:
        columns = match_columns(self.header, request, self._source)
        columns = columns.in_files([each.source for each in files], [each.lines for each in files])
        table = pa.concat_tables([each.content for each in files])
        leaves = {place: self._leaves[place] for place in columns.used if place not in columns.constants}
        arrays = {
            place: self._cells_of(leaf, table.column(leaf.column).combine_chunks()) for place, leaf in leaves.items()
        }
        position = sum(each.source.size or 0 for each in files)
        return functools.partial(
            ArrowRows, self.header.source, arrays, len(table), columns, request, request.workspace(), position
        )

    def _cells_of(self, leaf: Leaf, array: pa.Array) -> pa.Array:
        try:
            return leaf_array(array, leaf.path) if leaf.path or leaf.is_list else array
        except pa.ArrowException:
            raise unusable(leaf.name, array) from None

    def _batches(self, names: list[str], request: Request, span: Span) -> Iterator[tuple[int, Cells]]:
        """The span's rows in batches. One that starts inside a row group has to decode the group's earlier rows."""
        metadata = self._file.metadata
        block_bytes = request.reading.block_bytes
        starts = row_group_starts(metadata)
        stop = int(starts[-1]) if span.stop is None else span.stop
        groups = np.flatnonzero((starts[1:] > span.start) & (starts[:-1] < stop)).tolist()
        if not groups:
            return
        at = int(starts[groups[0]])
        most_rows = _rows_per_batch(metadata, max(len(names), len(request.layout.kinds)), block_bytes)
        reader = functools.partial(
            open_parquet,
            self._opened,
            self._source.buffer_bytes,
            metadata=metadata,
            read_dictionary=_repetitive_columns(metadata, set(names), most_rows),
        )
        for rows, cells in decode(reader, names, groups, most_rows, 2 * block_bytes):
            first, last = max(span.start - at, 0), min(stop - at, rows)
            if first < last:
                yield last - first, cells if last - first == rows else sliced(cells, first, last)
            at += rows
            if at >= stop:
                return
        raise EOFError("it has fewer rows than its footer says")

    @classmethod
    def example(cls, rows: Sequence[Sequence[float]]) -> bytes:
        file = pa.BufferOutputStream()
        pa.parquet.write_table(pa.table(list(zip(*rows, strict=True)), example_columns(rows)), file)
        return bytes(file.getvalue())

    @classmethod
    def cuts(cls, source: Source, request: Request) -> Cuts:
        with source.open_for_arrow() as (opened, _):
            metadata = pa.parquet.read_metadata(opened)
        starts = row_group_starts(metadata)
        steps = np.diff(starts)[:, None] * np.arange(_CUTS_PER_ROW_GROUP) // _CUTS_PER_ROW_GROUP
        row_bytes = max(_CELL_WORK * metadata.num_columns, (source.size or 0) / max(starts[-1], 1))
        return Cuts(np.union1d(starts[:-1, None] + steps, starts), row_bytes, clean=starts)


def _most_decoded_bytes(groups: Sequence[Any], paths: Sequence[Sequence[str]]) -> int:
    """As if every value were as long as its whole column, which a dictionary allows."""
    nested = [place for place, path in enumerate(paths) if len(path) > 1]
    return sum(
        int(group.total_byte_size * max([group.num_rows, *(group.column(place).num_values for place in nested)]))
        for group in groups
    )


def row_group_starts(metadata: pa.parquet.FileMetaData) -> Array:
    """Each group's first row, and then the number of rows."""
    return np.cumsum([0, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))])


def _row_count(metadata: pa.parquet.FileMetaData) -> int:
    """Some writers leave the footer's own total at 0."""
    return int(row_group_starts(metadata)[-1])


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
