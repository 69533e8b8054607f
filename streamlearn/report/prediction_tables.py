"""Predictions as a CSV, TSV or Parquet table with a header."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamlearn.batch import Batch
from streamlearn.errors import OutputError, writing
from streamlearn.files.outputs import Sink
from streamlearn.native.primitives import Array
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.report.delimited import write_delimited
from streamlearn.settings.lists import MAX_CLASSES

_ROW_GROUP_ROWS = 2**18
_ROW_GROUP_CELLS = 2**23


@contextlib.contextmanager
def table_writer(
    sink: Sink, tag: str | None, label: str | None, columns: Mapping[str, type], form: str
) -> Iterator[Callable[[Batch, Sequence[Array]], None]]:
    """Gives a function that appends a batch's rows, from an array for each of `columns`.

    `tag` and `label` name their columns, if there are to be any. `columns` hold str or float, or null if skipped.
    An array of Arrow's brings its own nulls.
    """
    types = [pa.string() if kind is str else pa.float64() for kind in columns.values()]
    fields = []
    if tag is not None:
        fields.append(("tag" if tag in columns or tag == label else tag, pa.string()))
    if label is not None:
        fields.append(("label" if label in columns else label, pa.string()))
    schema = pa.schema([*fields, *zip(columns, types, strict=True)])
    labels = _WrittenLabels()

    def rows_of(batch: Batch, values: Sequence[Array]) -> pa.Table:
        arrays = []
        if tag is not None:
            arrays.append(_tags(batch, sink.name))
        if label is not None:
            arrays.append(labels.of(batch))
        skipped = np.isnan(batch.initials)
        for column, kind in zip(values, types, strict=True):
            arrays.append(column if isinstance(column, pa.Array) else pa.array(column, kind, mask=skipped))
        return pa.table(arrays, schema=schema)

    if form == "parquet":
        with _parquet_writer(sink, schema) as append:
            yield lambda batch, values: append(rows_of(batch, values))
    else:
        write_delimited(sink, schema.empty_table(), form, header=True)
        yield lambda batch, values: write_delimited(sink, rows_of(batch, values), form, header=False)


@contextlib.contextmanager
def _parquet_writer(sink: Sink, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """Gathers rows into row groups, which are shorter where there are many columns."""
    group_rows = min(_ROW_GROUP_ROWS, _ROW_GROUP_CELLS // len(schema))
    pending: list[pa.Table] = []

    def flush() -> None:
        with writing(sink.name):
            writer.write_table(pa.concat_tables(pending or [schema.empty_table()]))
        pending.clear()

    def append(rows: pa.Table) -> None:
        pending.append(rows)
        if sum(map(len, pending)) >= group_rows or len(pending) > 1000:
            flush()

    with writing(sink.name), pa.parquet.ParquetWriter(sink.file, schema) as writer:
        yield append
        flush()


class _WrittenLabels:
    """Each label as it was first written. Once there are too many for classes, a new number takes its shortest form."""

    def __init__(self) -> None:
        self._spellings: dict[float, str] = {}

    def of(self, batch: Batch) -> pa.Array:
        keys, rows, inverse = np.unique(batch.labels, return_index=True, return_inverse=True)
        new = np.sort(rows[~np.isnan(keys) & ~np.isin(keys, list(self._spellings))])
        for row in new[: MAX_CLASSES - len(self._spellings)].tolist():
            self._spellings[float(batch.labels[row])] = batch.label_name(row)
        texts = pa.array(keys, from_pandas=True).cast(pa.string()).to_numpy(zero_copy_only=False)
        for at in np.flatnonzero(np.isin(keys, list(self._spellings)) | (keys > FLOAT32_MAX)).tolist():
            texts[at] = self._spellings.get(keys[at]) or batch.label_name(rows[at])
        return pa.array(texts, pa.string()).take(inverse)


def tag_bytes(batch: Batch) -> pa.Array:
    """The batch's tags as a binary array, with null for an empty one. It is a copy, since buffers are reused."""
    offsets = batch.tag_offsets
    first = offsets[0]
    present = np.packbits(np.diff(offsets) > 0, bitorder="little")
    buffers = (present, (offsets - first).astype(np.int32), batch.tags[first : offsets[-1]].copy())
    return pa.Array.from_buffers(pa.binary(), batch.rows, list(map(pa.py_buffer, buffers)))


def _tags(batch: Batch, output: str) -> pa.Array:
    try:
        return tag_bytes(batch).cast(pa.string())
    except pa.ArrowInvalid:
        problem = f"a tag at or after {batch.place(0)} is not UTF-8"
        raise OutputError(f"can't write {output}: {problem}; name the input's --encoding") from None
