"""Reads Parquet."""

import functools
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
from streamlearn.readers.tables.arrow import ArrowRows, is_list
from streamlearn.readers.tables.columns import match_columns


def read_parquet(path: str, request: Request) -> Tasks:
    if path == STDIN or not Path(path).is_file():
        raise DataError("Parquet can't be read from a pipe, because its index is at the end; name the file")
    options = {"pre_buffer": False, "buffer_size": 2**16, "page_checksum_verification": True}
    with reading(path), pa.OSFile(path) as opened, pa.parquet.ParquetFile(opened, **options) as file:
        written = file.schema_arrow.names
        names = ["" if name.startswith("__index_level_") else column_name(name) for name in written]
        lists = [name for name, field in zip(names, file.schema_arrow, strict=True) if is_list(field.type)]
        columns = match_columns(path, names, request, lists)
        yield lambda: 0
        used = columns.used
        done, total, size = 0, file.metadata.num_rows, opened.size()
        rows = _rows_per_batch(file.metadata, len(used), request.block_bytes)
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


def _rows_per_batch(metadata: pa.parquet.FileMetaData, columns: int, block_bytes: int) -> int:
    """Few enough for both many columns and long cells to stay within a few blocks' worth of memory."""
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    row_bytes = max(8 * columns, stored // max(metadata.num_rows, 1), 64)
    return int(max(block_bytes // row_bytes, 1))
