"""Predictions as a CSV or Parquet table with a header."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from streamlearn.batch import Batch
from streamlearn.errors import OutputError, writing
from streamlearn.native.primitives import Array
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
def table_writer(sink: Sink, tag: str | None, *, parquet: bool) -> Iterator[Callable[[Batch, Array], None]]:
    """`tag` names the column of tags, if there is to be one. A skipped row's cells are null."""
    names = ["tag" if tag == "prediction" else tag] * (tag is not None) + ["prediction"]
    if not parquet:
        names = as_spreadsheet_text(pa.array(names)).to_pylist()
    schema = pa.schema(zip(names, [pa.string()] * (tag is not None) + [pa.float64()], strict=True))
    pending: list[pa.RecordBatch] = []

    def flush() -> None:
        with writing(sink.name):
            writer.write_table(pa.Table.from_batches(pending, schema))
        pending.clear()

    def write(batch: Batch, predictions: Array) -> None:
        skipped = np.isnan(batch.initials)
        columns = [pa.array(predictions, mask=skipped)]
        if tag is not None:
            tags = _tags(batch, sink.name)
            columns.insert(0, tags if parquet else as_spreadsheet_text(tags))
        pending.append(pa.record_batch(columns, schema=schema))
        if not parquet or sum(map(len, pending)) >= _ROW_GROUP_ROWS or len(pending) > 1000:
            flush()

    with writing(sink.name), (pa.parquet.ParquetWriter if parquet else pa.csv.CSVWriter)(sink.file, schema) as writer:
        yield write
        flush()


def _tags(batch: Batch, output: str) -> pa.Array:
    """A copy, since the batch's buffers are reused. An empty tag is null."""
    offsets, first = batch.tag_offsets, batch.tag_offsets[0]
    present = np.packbits(np.diff(offsets) > 0, bitorder="little")
    buffers = (present, (offsets - first).astype(np.int32), batch.tags[first : offsets[-1]].copy())
    try:
        return pa.Array.from_buffers(pa.binary(), batch.rows, list(map(pa.py_buffer, buffers))).cast(pa.string())
    except pa.ArrowInvalid:
        problem = f"a tag at or after {batch.place(0)} is not UTF-8"
        raise OutputError(f"can't write {output}: {problem}; name the input's --encoding") from None
