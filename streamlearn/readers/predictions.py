"""Reads a file of predictions: lines as Vowpal Wabbit and `predict` write them, or a table."""

import codecs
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
from streamlearn.readers.prediction_tables import read_delimited, read_parquet
from streamlearn.settings.input import BLOCK_BYTES
from streamlearn.settings.lists import FORMATS

__all__ = ["NUMBER", "place_of", "read_predictions"]

# One column with no header is the same as lines.
_NOT_A_HEADER = re.compile(rf"\s*({NUMBER}|nan)?\s*".encode())
_MOST_LINES_TO_HEADER = 20


def read_predictions(sources: Sequence[Source], column: str | None, tag: str | None) -> Generator[pa.Table, None, None]:
    """Read blocks with the columns `source`, `place`, `tag`, and `prediction` or else `p_CLASS` for each class.

    A prediction is text or a number, and null where there is none. `column` and `tag` name a table's columns of
    predictions and of tags.
    """
    for source in sources:
        kind = format_of(source.path, "csv" if column else "vw")
        if kind == "parquet":
            yield from read_parquet(source, column, tag)
        else:
            yield from _read_text(source, kind, column, tag)


def _read_text(source: Source, kind: str, column: str | None, tag: str | None) -> Iterator[pa.Table]:
    is_table = FORMATS[kind].is_table
    # Lines are short, and take many times their size once they are split.
    block_bytes = BLOCK_BYTES if is_table else BLOCK_BYTES // 4
    with source.open() as (stream, file):
        text = TextSource(stream, file, "utf-8", block_bytes)
        lines = _first_lines(source.name, text)
        if is_table and not _NOT_A_HEADER.fullmatch(lines[-1]):
            yield from read_delimited(source.name, text, kind, lines, column, tag)
        elif column:
            raise SettingsError(f"--prediction-column is for a table with a header, and {source.path} has none")
        else:
            text.unread(b"".join(lines))
            yield from read_lines(source.name, text)


def _first_lines(name: str, text: TextSource) -> list[bytes]:
    """Read up to and including the first line that isn't blank, and drop any byte order mark."""
    lines: list[bytes] = []
    try:
        lines.append(text.read_line().removeprefix(codecs.BOM_UTF8))
        while lines[-1].isspace() and len(lines) < _MOST_LINES_TO_HEADER:
            lines.append(text.read_line())
    except UnreadableError as error:
        raise error.placed(name, len(lines)) from None
    return lines
