"""Predictions as a CSV, TSV or Parquet table with a header."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from streamlearn.batch import Batch
from streamlearn.errors import OutputError, writing
from streamlearn.models.classes import MAX_CLASSES
from streamlearn.native.primitives import Array
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.storage.atomic import Sink

_ROW_GROUP_ROWS = 2**18
_PLAIN_NUMBER = r"^[-+]?[0-9.]+([eE][-+]?[0-9]+)?$"


def as_spreadsheet_text(texts: pa.Array) -> pa.Array:
    """A spreadsheet runs a cell that begins like a formula, so such text gets the apostrophe that marks it as text."""
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, r"^[-+=@\t\r]"), pc.match_substring_regex(texts, _PLAIN_NUMBER)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


@contextlib.contextmanager
def table_writer(
    sink: Sink, tag: str | None, label: str | None, columns: Mapping[str, type], ending: str
) -> Iterator[Callable[[Batch, Sequence[Array]], None]]:
    """`tag` and `label` name their columns, if there are to be any; `columns` hold str or float, or null if skipped."""
    parquet = ending == ".parquet"
    types = [pa.string() if kind is str else pa.float64() for kind in columns.values()]
    names = [] if tag is None else ["tag" if tag in columns or tag == label else tag]
    names += [] if label is None else ["label" if label in columns else label]
    kept, names, labels = len(names), [*names, *columns], _WrittenLabels()
    if not parquet:
        names = as_spreadsheet_text(pa.array(names)).to_pylist()
    schema = pa.schema(zip(names, [pa.string()] * kept + types, strict=True))
    pending: list[pa.RecordBatch] = []

    def flush() -> None:
        with writing(sink.name):
            writer.write_table(pa.Table.from_batches(pending, schema))
        pending.clear()

    def write(batch: Batch, values: Sequence[Array]) -> None:
        skipped = np.isnan(batch.initials)
        arrays = [_tags(batch, sink.name)] if tag is not None else []
        arrays += [labels.of(batch)] if label is not None else []
        arrays += [pa.array(column, kind, mask=skipped) for column, kind in zip(values, types, strict=True)]
        if not parquet:
            arrays = [as_spreadsheet_text(array) if array.type == pa.string() else array for array in arrays]
        pending.append(pa.record_batch(arrays, schema=schema))
        if not parquet or sum(map(len, pending)) >= _ROW_GROUP_ROWS or len(pending) > 1000:
            flush()

    dialect = pa.csv.WriteOptions(delimiter="\t" if ending == ".tsv" else ",")
    opening = pa.parquet.ParquetWriter if parquet else functools.partial(pa.csv.CSVWriter, write_options=dialect)
    with writing(sink.name), opening(sink.file, schema) as writer:
        yield write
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
    """A copy, since the batch's buffers are reused. An empty tag is null."""
    offsets, first = batch.tag_offsets, batch.tag_offsets[0]
    present = np.packbits(np.diff(offsets) > 0, bitorder="little")
    buffers = (present, (offsets - first).astype(np.int32), batch.tags[first : offsets[-1]].copy())
    return pa.Array.from_buffers(pa.binary(), batch.rows, list(map(pa.py_buffer, buffers)))


def _tags(batch: Batch, output: str) -> pa.Array:
    try:
        return tag_bytes(batch).cast(pa.string())
    except pa.ArrowInvalid:
        problem = f"a tag at or after {batch.place(0)} is not UTF-8"
        raise OutputError(f"can't write {output}: {problem}; name the input's --encoding") from None
