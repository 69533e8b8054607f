"""Writes a table as CSV or TSV."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamlearn.files.outputs import Sink
from streamlearn.files.terminal import write_text

_CELLS_AT_ONCE = 2**20
_LIKE_A_FORMULA = r"^[-+=@\t\r]"
# A number, or an id such as -Ab3_x or @ann, which lacks the brackets, bars and quotes that it takes to call anything.
_HARMLESS = r"^[-+][0-9.]+[eE]\+[0-9]+$|^[-+@][-\pL\pM\pN_.@/: ]*=*$"
# Readers of TSV take a quote as a plain character, unless it opens the cell.
_NEEDS_QUOTES = r'^ *"|[\t\r\n]'


def write_delimited(sink: Sink, table: pa.Table, form: str, *, header: bool) -> None:
    """Write a table's rows, after its column names if `header`. `form` is "csv" or "tsv"."""
    if header:
        _write_rows(sink, [pa.array([name]) for name in table.column_names], form)
    for rows in table.to_batches(max(_CELLS_AT_ONCE // table.num_columns, 1)):
        if len(rows):
            _write_rows(sink, rows.columns, form)


def _write_rows(sink: Sink, columns: list[pa.Array], form: str) -> None:
    columns = [_as_spreadsheet_text(column) if column.type == pa.string() else column for column in columns]
    text = _tsv_lines(columns) if form == "tsv" else _csv_lines(columns)
    write_text(sink, memoryview(text))


def _as_spreadsheet_text(texts: pa.Array) -> pa.Array:
    """A cell that a spreadsheet could run as a formula gets the apostrophe that marks it as text."""
    is_formula = pc.match_substring_regex(texts, _LIKE_A_FORMULA)
    # Arrow compiles a pattern at each call, which for Unicode's letters takes a while.
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(texts, _HARMLESS))
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def _csv_lines(columns: list[pa.Array]) -> pa.Buffer:
    text = pa.BufferOutputStream()
    pa.csv.write_csv(pa.table(columns, [""] * len(columns)), text, pa.csv.WriteOptions(include_header=False))
    return text.getvalue()


def _tsv_lines(columns: list[pa.Array]) -> pa.Buffer:
    """Rows with quotes only where needed. Arrow's own writer quotes either all text or none."""
    cells = [_quoted(column) if column.type == pa.string() else column.cast(pa.string()) for column in columns]
    lines = pc.binary_join_element_wise(*cells, "\t", null_handling="replace")
    lines = pc.binary_join_element_wise(lines, "\n", "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _quoted(texts: pa.Array) -> pa.Array:
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, _NEEDS_QUOTES), quoted, texts)
