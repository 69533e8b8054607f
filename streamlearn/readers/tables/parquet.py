"""Reads Parquet."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamlearn.errors import DataError
from streamlearn.features.schema import column_name
from streamlearn.native.primitives import Array
from streamlearn.readers.piece import Request, Tasks
from streamlearn.readers.sources import STDIN, Span, reading
from streamlearn.readers.tables.arrow import ArrowRows
from streamlearn.readers.tables.arrow_types import is_list
from streamlearn.readers.tables.columns import match_columns

_STREAMING = {"pre_buffer": False, "buffer_size": 2**16, "page_checksum_verification": True}
# A string outside a dictionary takes at least its length's four bytes.
_MOST_DICTIONARY_BYTES, _PLAIN_BYTES = 2**17, 4
# About what a cell takes in a block of text.
_CELL_BYTES = 6


def read_parquet(path: str, request: Request) -> Tasks:
    if path == STDIN or not Path(path).is_file():
        raise DataError("Parquet can't be read from a pipe, because its index is at the end; name the file")
    with reading(path), pa.OSFile(path) as opened:
        file = pa.parquet.ParquetFile(opened)
        written = file.schema_arrow.names
        names = ["" if name.startswith("__index_level_") else column_name(name) for name in written]
        lists = [name for name, field in zip(names, file.schema_arrow, strict=True) if is_list(field.type)]
        columns = match_columns(path, names, request, lists)
        yield lambda: 0
        used = columns.used
        done, total, size = 0, file.metadata.num_rows, opened.size()
        rows = _rows_per_batch(file.metadata, len(used), request.block_bytes)
        repetitive = _repetitive_columns(file.metadata, {written[column] for column in used}, rows)
        file = pa.parquet.ParquetFile(opened, metadata=file.metadata, read_dictionary=repetitive, **_STREAMING)
        for batch in _batches(file, rows, [written[column] for column in used], request.span or Span()):
            done += batch.num_rows
            arrays = {column: batch.column(written[column]) for column in used}
            yield functools.partial(
                ArrowRows, path, arrays, columns, request, request.workspace(), size * done // total
            )


def row_group_starts(metadata: pa.parquet.FileMetaData) -> Array:
    """Each group's first row, and then the number of rows."""
    return np.cumsum([0, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))])


def _batches(file: pa.parquet.ParquetFile, rows: int, columns: list[str], span: Span) -> Iterator[pa.RecordBatch]:
    """A span that starts inside a row group has to decode the group's earlier rows."""
    starts = row_group_starts(file.metadata)
    stop = int(starts[-1]) if span.stop is None else span.stop
    groups = np.flatnonzero((starts[1:] > span.start) & (starts[:-1] < stop)).tolist()
    if not groups:
        return
    at = int(starts[groups[0]])
    for batch in file.iter_batches(rows, groups, columns, use_threads=False):
        if at + batch.num_rows > span.start:
            yield batch.slice(max(span.start - at, 0), stop - max(span.start, at))
        if (at := at + batch.num_rows) >= stop:
            return


def _repetitive_columns(metadata: pa.parquet.FileMetaData, names: set[str], batch_rows: int) -> list[str]:
    """The string columns that are quicker to read as dictionaries. Each row group has its own, and ends a batch."""
    if metadata.num_rows <= metadata.num_row_groups * batch_rows // 2:
        return []
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    return [
        column.path
        for place, column in enumerate(metadata.schema)
        if column.physical_type == "BYTE_ARRAY"
        and column.path == column.name in names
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
    most = max(block_bytes // max(_CELL_BYTES * columns, stored // max(metadata.num_rows, 1), 64), 1)
    span = max([most, *(group.num_rows for group in groups)])
    return math.ceil(span / math.ceil(span / most))
