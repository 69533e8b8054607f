"""A model's parameters as a Parquet, CSV or TSV table."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from streamlearn.errors import writing
from streamlearn.files.outputs import open_output
from streamlearn.native.primitives import Array
from streamlearn.readers.formats import format_of
from streamlearn.report.delimited import write_delimited


def write_parameters(path: str, columns: Mapping[str, Array], info: Mapping[str, Any]) -> None:
    """Write columns as a table, in the format that the file's ending names. Parquet keeps `info` as its metadata."""
    form = format_of(Path(path).name, "csv")
    arrays = [pa.array(column, pa.string() if column.dtype.kind in "OU" else None) for column in columns.values()]
    with open_output(path) as sink, writing(sink.name):
        if form == "parquet":
            table = pa.table(arrays, list(columns), metadata={"streamlearn": json.dumps(info)})
            pa.parquet.write_table(table, sink.file)
            return
        if form == "tsv":
            arrays = [_in_one_cell(array) if array.type == pa.string() else array for array in arrays]
        write_delimited(sink, pa.table(arrays, list(columns)), form, header=True)


def _in_one_cell(names: pa.Array) -> pa.Array:
    """Names without what would end a cell for `cut` and the like. Unlike a tag, a name is only for people."""
    return pc.replace_substring_regex(names, r"[\t\r\n]", "\N{REPLACEMENT CHARACTER}")
