"""Decodes Parquet in batches of bounded memory. Long cells can encode to almost nothing, so they are measured."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamlearn.native.primitives import Array
from streamlearn.readers.tables.arrow_types import buffer_values
from streamlearn.readers.tables.nesting import is_list

Cells: TypeAlias = dict[str, pa.Array]  # some rows, by column name

# Long cells that follow short ones come without notice, and at most this many are then decoded at once.
_MOST_STEP_ROWS = 4096
_STEP_GROWTH = 16
_ITEM_BYTES = 8
_SHORT_BYTES = 64
_OFFSET_TYPES = {pa.StringArray: "int32", pa.BinaryArray: "int32"}
_OFFSET_TYPES |= {pa.LargeStringArray: "int64", pa.LargeBinaryArray: "int64"}


def open_parquet(opened: pa.NativeFile, buffer_bytes: int, **options: Any) -> pa.parquet.ParquetFile:
    """A reader that streams. In nanoseconds, the INT96 of a date such as 9999-12-31 would overflow."""
    return pa.parquet.ParquetFile(
        opened,
        pre_buffer=False,
        buffer_size=buffer_bytes,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",
        **options,
    )


def decode(
    reader: Callable[[], pa.parquet.ParquetFile],
    names: Sequence[str],
    groups: Sequence[int],
    most_rows: int,
    most_bytes: int,
) -> Iterator[tuple[int, Cells]]:
    """These columns of these row groups, with each batch's number of rows. `most_bytes` is for texts and lists."""
    file = reader()
    fixed = {field.name for field in file.schema_arrow if _has_fixed_width(field.type)}
    unsized = [name for name in names if name not in fixed]
    steps = _Steps(reader(), groups, unsized, most_bytes) if unsized else None
    for batch in file.iter_batches(most_rows, groups, [name for name in names if name in fixed], use_threads=False):
        done = 0
        while done < batch.num_rows:
            rows, cells = steps.take(batch.num_rows - done) if steps else (batch.num_rows, {})
            cells |= _cells(batch.slice(done, rows))
            yield from _cut(rows, cells, most_bytes)
            done += rows


def sliced(cells: Cells, start: int, stop: int) -> Cells:
    """The rows from `start` to `stop` of every column."""
    return {name: array.slice(start, stop - start) for name, array in cells.items()}


def _has_fixed_width(kind: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(kind) or pa.types.is_dictionary(kind))


def _cells(batch: pa.RecordBatch) -> Cells:
    return dict(zip(batch.schema.names, batch.columns, strict=True))


class _Steps:
    """Reads columns whose cells can be of any size. The size of each step's rows sets the length of the next."""

    def __init__(self, file: pa.parquet.ParquetFile, groups: Sequence[int], names: list[str], most_bytes: int) -> None:
        self._file = file
        self._most_bytes = most_bytes
        self._step = 1
        self._batches = file.iter_batches(self._step, groups, names, use_threads=False)

    def take(self, most_rows: int) -> tuple[int, Cells]:
        parts: list[pa.RecordBatch] = []
        rows = size = 0
        while rows < most_rows and size < self._most_bytes:
            # Arrow looks the batch size up anew for each batch.
            self._file.reader.set_batch_size(min(self._step, most_rows - rows))
            part = next(self._batches, None)
            if part is None:
                raise EOFError("a column has too few rows")
            part_size = max(part.get_total_buffer_size(), 1)
            fitting = max(part.num_rows * self._most_bytes // part_size, 1)
            self._step = min(fitting, self._step * _STEP_GROWTH, _MOST_STEP_ROWS)
            parts.append(part)
            rows += part.num_rows
            size += part_size
        [joined] = pa.Table.from_batches(parts).combine_chunks().to_batches()
        return rows, _cells(joined)


def _cut(rows: int, cells: Cells, most_bytes: int) -> Iterator[tuple[int, Cells]]:
    """Cut rows into parts of about `most_bytes` once parsed.

    Parsing writes a dictionary's entries out and widens a list's items, so a small batch may still be too much.
    """
    sizes = np.full(rows, sum(map(_cell_bytes, cells.values())))
    if sizes.sum() <= most_bytes:
        yield rows, cells
        return
    part_of_row = sizes.cumsum() // most_bytes
    starts = np.flatnonzero(np.diff(part_of_row, prepend=-1)).tolist()
    for start, stop in itertools.pairwise([*starts, rows]):
        yield stop - start, sliced(cells, start, stop)


def _cell_bytes(array: pa.Array) -> Array | int:
    """The bytes of text and list items in each cell, or one number for all. Short texts count as none."""
    if not len(array) or pa.types.is_primitive(array.type):
        return 0
    if isinstance(array, pa.ExtensionArray):
        return _cell_bytes(array.storage)
    if type(array) in _OFFSET_TYPES:
        offsets = buffer_values(array, _OFFSET_TYPES[type(array)], 1)
        sizes: Array = offsets[1:] - offsets[:-1]
        return sizes.astype(np.int64) if sizes.max() > _SHORT_BYTES else 0
    if isinstance(array, pa.DictionaryArray):
        entries = _cell_bytes(array.dictionary)
        if isinstance(entries, int):
            return entries
        # The index of a null cell may be anything.
        chosen: Array = entries.take(buffer_values(array.indices, str(array.indices.type)), mode="clip")
        return chosen
    if pa.types.is_struct(array.type):
        return sum(map(_cell_bytes, array.flatten()))
    if is_list(array.type) and not pa.types.is_map(array.type):
        return _list_bytes(array)
    return int(array.get_total_buffer_size() // len(array))


def _list_bytes(array: pa.Array) -> Array:
    lengths: Array = array.value_lengths().fill_null(0).to_numpy().astype(np.int64)
    items = _cell_bytes(array.flatten()) + _ITEM_BYTES
    if isinstance(items, int):
        return lengths * items
    totals = np.append(0, items.cumsum())
    ends = lengths.cumsum()
    sizes: Array = totals[ends] - totals[ends - lengths]
    return sizes
