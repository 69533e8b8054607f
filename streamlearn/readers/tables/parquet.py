"""Reads Parquet."""

import functools
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from streamlearn.errors import DataError
from streamlearn.features.schema import column_name
from streamlearn.readers.piece import Request, Tasks
from streamlearn.readers.sources import STDIN, reading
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
        plan = columns.plan
        used = sorted({*plan.columns.tolist(), *columns.numbers.tolist(), plan.label, plan.weight, plan.tag} - {-1})
        done, total, size = 0, file.metadata.num_rows, opened.size()
        rows = _rows_per_batch(file.metadata, len(used), request.block_bytes)
        for batch in file.iter_batches(rows, columns=[written[column] for column in used], use_threads=False):
            done += batch.num_rows
            arrays = {column: batch.column(written[column]) for column in used}
            yield functools.partial(
                ArrowRows, path, arrays, columns, request, request.workspace(), size * done // total
            )


def _rows_per_batch(metadata: pa.parquet.FileMetaData, columns: int, block_bytes: int) -> int:
    """Few enough for both many columns and long cells to stay within a few blocks' worth of memory."""
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    row_bytes = max(8 * columns, stored // max(metadata.num_rows, 1), 64)
    return int(max(block_bytes // row_bytes, 1))
