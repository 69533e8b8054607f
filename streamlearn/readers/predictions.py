"""Reads a file of predictions: lines as Vowpal Wabbit and `predict` write them, or a table."""

import re
from collections.abc import Generator, Iterator, Sequence

import pyarrow as pa

from streamlearn.errors import SettingsError
from streamlearn.files.sources import Source
from streamlearn.readers.blocks import TextSource
from streamlearn.readers.formats import format_of
from streamlearn.readers.piece import UnreadableError
from streamlearn.readers.prediction_blocks import NUMBER, place_of
from streamlearn.readers.prediction_lines import read_lines
from streamlearn.readers.prediction_tables import read_delimited, read_json, read_parquet
from streamlearn.readers.tables.header import DELIMITERS, check_utf8, read_record
from streamlearn.settings.input import BLOCK_BYTES, Schema
from streamlearn.settings.lists import FORMATS

__all__ = ["NUMBER", "place_of", "read_predictions"]

# One column with no header is the same as lines.
_NOT_A_HEADER = re.compile(rf"\s*({NUMBER}|nan)?\s*".encode())
_MOST_LINES_TO_HEADER = 20
_SAMPLE_BYTES = 2**20


def read_predictions(sources: Sequence[Source], column: str | None, schema: Schema) -> Generator[pa.Table, None, None]:
    """Read blocks with the columns `source`, `place`, `tag`, and `prediction` or else `p_CLASS` for each class.

    A prediction is text or a number, and null where there is none. `column` names a table's column of predictions.
    The input's `schema` names that of tags, and says how a table is saved.
    """
    for source in sources:
        kind = format_of(source.path, "csv" if column else "vw")
        if kind == "parquet":
            yield from read_parquet(source, column, schema.tag_header)
        elif kind == "jsonl":
            yield from read_json(source, column, schema)
        else:
            yield from _read_text(source, kind, column, schema)


def _read_text(source: Source, kind: str, column: str | None, schema: Schema) -> Iterator[pa.Table]:
    is_table = FORMATS[kind].is_table
    # Lines are short, and take many times their size once they are split.
    block_bytes = BLOCK_BYTES if is_table else BLOCK_BYTES // 4
    encoding = "utf-8" if not is_table or _is_as_predict_writes(source, schema) else schema.encoding
    with source.open() as (stream, file):
        text = TextSource(stream, file, encoding, block_bytes)
        records = _first_records(source.name, text, kind if is_table else "tsv")
        if is_table and not _NOT_A_HEADER.fullmatch(records[-1]):
            yield from read_delimited(source.name, text, kind, records, column, schema)
        elif column:
            raise SettingsError(f"--prediction-column is for a table with a header, and {source.path} has none")
        else:
            text.unread(b"".join(records))
            yield from read_lines(source.name, text)


def _is_as_predict_writes(source: Source, schema: Schema) -> bool:
    """`predict` writes UTF-8 whatever the input's --encoding is."""
    if schema.encoding == "utf-8" or source.size is None:
        return True
    with source.open() as (stream, _):
        start = stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES)
    return check_utf8(start) is None


def _first_records(name: str, text: TextSource, kind: str) -> list[bytes]:
    """Read up to and including the first record that isn't blank."""
    records: list[bytes] = []
    try:
        text.allow_lone_returns()
        while not records or (records[-1].isspace() and len(records) < _MOST_LINES_TO_HEADER):
            records.append(read_record(text, kind, DELIMITERS[kind]))
    except UnreadableError as error:
        raise error.placed(name, len(records)) from None
    return records
