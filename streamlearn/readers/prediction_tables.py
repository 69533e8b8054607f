"""Reads predictions from a table, with the splitters and the decoder that read the input's rows."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from streamlearn.batch import Batch
from streamlearn.errors import DataError, quote
from streamlearn.features.layout import Layout, no_such_column
from streamlearn.files.sources import Source
from streamlearn.labels.target import Target
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import TextSource
from streamlearn.readers.piece import UnreadableError
from streamlearn.readers.prediction_blocks import make_block, text_blocks
from streamlearn.readers.rows import Files
from streamlearn.readers.tables.decoding import decode, open_parquet
from streamlearn.readers.tables.delimited import Records, dialect_of, whole_records
from streamlearn.readers.tables.grid import GridPiece
from streamlearn.readers.tables.header import DELIMITERS, HeaderLine, check_quotes, parse_header, read_record
from streamlearn.readers.tables.nesting import Leaf, leaf_array, leaves_of
from streamlearn.settings.input import BLOCK_BYTES, Features, Reading, Schema
from streamlearn.settings.spelling import column_name

# The apostrophe with which our CSV keeps a spreadsheet from running text.
_ESCAPED = r"^'([-+=@\t\r])"
_DECIMAL_COMMA = r"^([-+]?[0-9]*),([0-9]+(?:[eE][-+]?[0-9]+)?)$"
_MOST_TITLE_LINES = 20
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


def _find_header(
    text: TextSource, kind: str, first_records: Sequence[bytes], column: str | None, schema: Schema
) -> HeaderLine:
    """The first record that names a column of predictions, below any title, or else the first of all."""
    delimiters = (schema.delimiter or "") + DELIMITERS[kind]
    tag = column_name(schema.tag_header or "")

    def is_prediction(name: str) -> bool:
        return name == column_name(column or "prediction") or (not column and name.startswith("p_"))

    records = list(first_records)
    headers: list[HeaderLine] = []
    while records[-1] and len(headers) < _MOST_TITLE_LINES:
        lines = sum(record.count(b"\n") for record in records)
        headers.append(parse_header(records[-1], lines, delimiters, lambda name: is_prediction(name) or name == tag))
        if any(map(is_prediction, map(column_name, headers[-1].names))):
            return headers[-1]
        records.append(read_record(text, kind, delimiters))
    text.unread(b"".join(records[len(first_records) :]))
    return headers[0]


def read_delimited(
    name: str, text: TextSource, kind: str, first_records: Sequence[bytes], column: str | None, schema: Schema
) -> Iterator[pa.Table]:
    """Read blocks of predictions from CSV or TSV. `first_records` have been read already, and the last isn't blank."""
    lines_before = 0
    try:
        header = _find_header(text, kind, first_records, column, schema)
        check_quotes(header, kind)
        lines_before = header.lines
        names = [re.sub(_ESCAPED, r"\1", each) for each in header.names]
        chosen = _choose(name, names, column, schema.tag_header)
        # `predict` quotes a tag that has a line break even in TSV, and writes an empty row for one that it skips.
        if _is_layout_of_predict(names):
            kind, schema = "csv", schema.replace(backslash=False)
        dialect = dialect_of(header, kind, schema, keeps_empty_rows=True)
        for block in text_blocks(text, functools.partial(whole_records, dialect)):
            records = Records(block, dialect, names)
            _refuse_bad_rows(records)
            if records.rows:
                cells = {place: _cells(records, place) for place in chosen.places}
                for place in chosen.values.values() if schema.decimal == "," else ():
                    cells[place] = pc.replace_substring_regex(cells[place], _DECIMAL_COMMA, r"\1.\2")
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
    with source.open_for_arrow() as (opened, check):
        reader = functools.partial(open_parquet, opened, source.buffer_bytes)
        file = reader()
        names = file.schema_arrow.names
        leaves = leaves_of(file.schema_arrow)
        chosen = _choose_in_parquet(source.name, leaves, column, tag)
        used = {place: leaves[place] for place in chosen.places}
        wanted = list({names[leaf.column] for leaf in used.values()})
        most_rows = max(2**16 // len(wanted), 256)
        rows_before = 0
        for rows, by_name in decode(reader, wanted, range(file.num_row_groups), most_rows, BLOCK_BYTES):
            check()
            cells = {place: leaf_array(by_name[names[leaf.column]], leaf.path) for place, leaf in used.items()}
            yield chosen.block(source.name, "row", rows_before + 1 + np.arange(rows), cells)
            rows_before += rows


def read_json(source: Source, column: str | None, schema: Schema) -> Iterator[pa.Table]:
    """Read blocks of predictions from JSON Lines, as a table whose chosen columns are text."""
    rows = Files([source], ["jsonl"])
    layout = Layout(Schema(format="jsonl", encoding=schema.encoding).complete(), Features())
    header = rows.header(layout, Reading())
    if header is None:
        return
    names = header.columns
    chosen = _choose(source.name, names, column, schema.tag_header)
    wanted = [names[place] for place in chosen.places]
    layout = layout.with_schema(layout.schema.replace(columns=wanted, categorical=wanted))
    for batch in rows.batches(layout, Target.UNUSED, Reading()):
        assert isinstance(batch.origin, GridPiece)
        tagged = {place: batch.origin.tagged_by(names[place], batch) for place in chosen.places}
        cells = {place: _tags(each) for place, each in tagged.items()}
        yield chosen.block(source.name, "line", batch.lines.copy(), cells)


def _tags(batch: Batch) -> pa.Array:
    return pa.LargeStringArray.from_buffers(batch.rows, pa.py_buffer(batch.tag_offsets), pa.py_buffer(batch.tags))


def _choose_in_parquet(file_name: str, leaves: Sequence[Leaf], column: str | None, tag: str | None) -> _Chosen:
    """Choose the columns, and refuse any that can't be read as one value a row."""
    names, types = [leaf.name for leaf in leaves], [leaf.item_type for leaf in leaves]
    chosen = _choose(file_name, names, column, tag)
    if chosen.tags is not None and (leaves[chosen.tags].is_list or not _TAG_TYPES.fullmatch(str(types[chosen.tags]))):
        chosen = chosen._replace(tags=None)
    for place in chosen.places:
        name = names[place]
        if names.count(name) > 1:
            raise DataError(f"{file_name} has several columns named {quote(name)}")
        if leaves[place].is_list:
            raise DataError(f"{file_name}: the column {quote(name)} holds lists, not numbers or classes")
    return chosen
