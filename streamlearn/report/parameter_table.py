"""A model's parameters as a Parquet, CSV or TSV table."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from streamlearn.errors import writing
from streamlearn.native.primitives import Array
from streamlearn.readers.sources import format_of
from streamlearn.report.prediction_tables import as_spreadsheet_text
from streamlearn.storage.atomic import open_output


def write_parameters(path: str, columns: Mapping[str, Array], info: Mapping[str, Any]) -> None:
    """The file's ending picks the form. Parquet keeps `info` as its metadata."""
    form = format_of(Path(path).name, "csv")
    arrays = [pa.array(column, pa.string() if column.dtype.kind in "OU" else None) for column in columns.values()]
    with open_output(path) as sink, writing(sink.name):
        if form == "parquet":
            table = pa.table(arrays, list(columns), metadata={"streamlearn": json.dumps(info)})
            pa.parquet.write_table(table, sink.file)
            return

        def as_text(texts: pa.Array) -> pa.Array:
            # A terminal would obey control characters, and in TSV they would end the cell.
            if form == "tsv" or sink.file.isatty():
                texts = pc.replace_substring_regex(texts, r"\p{Cc}", "\N{REPLACEMENT CHARACTER}")
            return as_spreadsheet_text(texts)

        arrays = [as_text(array) if array.type == pa.string() else array for array in arrays]
        table = pa.table(arrays, as_text(pa.array(list(columns))).to_pylist())
        pa.csv.write_csv(table, sink.file, pa.csv.WriteOptions(delimiter="\t" if form == "tsv" else ","))
