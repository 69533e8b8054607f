"""Reads predictions from a CSV, TSV or Parquet table, with the splitter and the decoder that read the input's rows."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from streamlearn.errors import DataError, quote
from streamlearn.features.layout import no_such_column
from streamlearn.files.sources import Source
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import TextSource
from streamlearn.readers.piece import UnreadableError
from streamlearn.readers.prediction_blocks import make_block, text_blocks
from streamlearn.readers.tables.decoding import decode, open_parquet
from streamlearn.readers.tables.delimited import Records, dialect_of, whole_records
from streamlearn.readers.tables.header import parse_header
from streamlearn.settings.input import BLOCK_BYTES
from streamlearn.settings.spelling import column_name

# The apostrophe with which our CSV keeps a spreadsheet from running text.
_ESCAPED = r"^'([-+=@\t\r])"
# Only these Parquet types print the same here as they do from the input.
_TAG_TYPES = re.compile(r"(large_)?string|u?int\d+")


class _Chosen(NamedTuple):
    """The places of the columns to read."""

    tags: int | None
    values: dict[str, int]  # by their names in a block

    @property
    def places(self) -> list[int]:
        return [place for place in {*self.values.values(), self.tags} if place is not None]

    def block(self, name: str, unit: str, row_places: Array, cells: Mapping[int, pa.Array]) -> pa.Table:
        """Make a block from the cells of these columns."""
        tags = None if self.tags is None else cells[self.tags]
        values = {column: cells[place] for column, place in self.values.items()}
        return make_block(name, unit, row_places, tags, values)


def _choose(file_name: str, names: Sequence[str], column: str | None, tag: str | None) -> _Chosen:
    """Choose `column`, or else each `p_CLASS`, or else the only column beside the tags, or else `prediction`."""
    places = {column_name(name): place for place, name in enumerate(names) if not name.startswith("__index_level_")}
    tags = places.get(column_name(tag)) if tag else None
    if column:
        wanted = column_name(column)
    else:
        classes = {name: place for place, name in enumerate(names) if name.startswith("p_") and place != tags}
        if len(classes) > 1:
            return _Chosen(tags, classes)
        others = [name for name, place in places.items() if name and place != tags]
        wanted = others[0] if len(others) == 1 else "prediction"
    if wanted not in places:
        way_out = "" if column else "\n--prediction-column names the one that holds the predictions."
        raise DataError(f"{file_name}: {no_such_column(wanted, places)}{way_out}")
    return _Chosen(tags, {"prediction": places[wanted]})


def read_delimited(
    name: str, text: TextSource, kind: str, first_lines: Sequence[bytes], column: str | None, tag: str | None
) -> Iterator[pa.Table]:
    """Read blocks of predictions from CSV or TSV. `first_lines` have been read already, and end with the header."""
    wanted = {column_name(each) for each in (column or "prediction", tag) if each}

    def is_wanted(each: str) -> bool:
        return each in wanted or each.startswith("p_")

    lines_before = 0
    try:
        header = parse_header(first_lines[-1], len(first_lines), kind, is_wanted)
        lines_before = header.lines
        names = [re.sub(_ESCAPED, r"\1", each) for each in header.names]
        chosen = _choose(name, names, column, tag)
        # `predict` quotes a tag that has a line break even in TSV, and writes an empty row for one that it skips.
        quoting = "csv" if _is_layout_of_predict(names) else kind
        dialect = dialect_of(header, quoting, keeps_empty_rows=True)
        for block in text_blocks(text, functools.partial(whole_records, dialect)):
            records = Records(block, dialect, names)
            _refuse_bad_rows(records)
            if records.rows:
                cells = {place: _cells(records, place) for place in chosen.places}
                yield chosen.block(name, "line", lines_before + records.lines, cells)
            lines_before += records.line_count
    except UnreadableError as error:
        raise error.placed(name, lines_before) from None


def _is_layout_of_predict(names: Sequence[str]) -> bool:
    """Whether the columns are tags, `prediction` and any `p_CLASS`, and no others."""
    return list(names[1:2]) == ["prediction"] and all(name.startswith("p_") for name in names[2:])


def _refuse_bad_rows(records: Records) -> None:
    if records.faults.any():
        row = int(np.flatnonzero(records.faults)[0])
        raise UnreadableError(str(records.explain(row)), int(records.lines[row]))
    if records.fatal:
        raise records.fatal


def _cells(records: Records, column: int) -> pa.Array:
    """Copy a column's cells, without the spaces around them or a spreadsheet's apostrophe."""
    spans = records.cells[records.row_starts[: records.rows] + column]
    # As Arrow's offsets, the starts and ends mark out the cells and the gaps between them in turn.
    offsets = spans.view(np.int32)
    cells_and_gaps = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(records.text))
    cells = pc.ascii_trim_whitespace(cells_and_gaps.take(np.arange(0, len(offsets), 2)))
    if pc.starts_with(cells, "'").true_count:
        return pc.replace_substring_regex(cells, _ESCAPED, r"\1")
    return cells


def read_parquet(source: Source, column: str | None, tag: str | None) -> Iterator[pa.Table]:
    """Read blocks of predictions from Parquet."""
    if source.size is None:
        raise DataError(f"{source.path} is not a file, which Parquet must be")
    with open_parquet(source) as (opened, watch):
        file = pa.parquet.ParquetFile(opened)
        names = file.schema_arrow.names
        chosen = _choose_in_parquet(source.name, file.schema_arrow, column, tag)
        wanted = [names[place] for place in chosen.places]
        groups = range(file.num_row_groups)
        most_rows = max(2**16 // len(wanted), 256)
        rows_before = 0
        for rows, by_name in decode(opened, file.metadata, wanted, groups, most_rows, BLOCK_BYTES):
            watch.check()
            cells = {place: by_name[names[place]] for place in chosen.places}
            yield chosen.block(source.name, "row", rows_before + 1 + np.arange(rows), cells)
            rows_before += rows


def _choose_in_parquet(file_name: str, schema: pa.Schema, column: str | None, tag: str | None) -> _Chosen:
    """Choose the columns, and refuse any that can't be read as one value a row."""
    names, types = schema.names, schema.types
    chosen = _choose(file_name, names, column, tag)
    if chosen.tags is not None and not _TAG_TYPES.fullmatch(str(types[chosen.tags])):
        chosen = chosen._replace(tags=None)
    for place in chosen.places:
        name = names[place]
        if names.count(name) > 1:
            raise DataError(f"{file_name} has several columns named {quote(name)}")
        if pa.types.is_nested(types[place]):
            raise DataError(f"{file_name}: the column {quote(name)} holds {types[place]}, not numbers or classes")
    return chosen
