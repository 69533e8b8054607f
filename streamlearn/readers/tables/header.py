"""Finds a delimited file's header and its delimiter, from the column names that the job expects."""

import codecs
import csv
import logging
from collections.abc import Callable
from typing import NamedTuple

from streamlearn.features.layout import no_such_column
from streamlearn.readers.blocks import TextSource
from streamlearn.readers.piece import Request, UnreadableError
from streamlearn.readers.tables.columns import positional_names
from streamlearn.settings.spelling import column_name

DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
_MOST_TITLE_LINES = 20
_log = logging.getLogger(__name__)


class HeaderLine(NamedTuple):
    names: list[str]
    delimiter: str
    written: bytes  # empty where the file has no header
    lines: int  # up to the first row


def check_utf8(text: bytes | bytearray) -> tuple[int, str] | None:
    """Where text stops being UTF-8, and why. Reading on would hash one word in two ways."""
    if (at := text.find(0)) >= 0:
        return at, "there is a NUL byte, so this is binary data, or text that needs --encoding utf-16"
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        return error.start, "the text is not UTF-8; name its encoding, for example --encoding cp1252"
    return None


def find_header(file_name: str, source: TextSource, kind: str, request: Request) -> HeaderLine | None:
    """The first line that has an expected column, below any title. None for a file with nothing in it."""
    schema = request.layout.schema
    wanted = {*schema.roles.values(), *schema.columns} - {""}
    delimiters = (schema.delimiter or "") + DELIMITERS[kind]
    above: list[list[str]] = []
    lines, read = 0, []
    lone: HeaderLine | None = None
    while len(above) < _MOST_TITLE_LINES and (line := source.read_line().removeprefix(codecs.BOM_UTF8)):
        lines += 1
        read.append(line)
        readings = _readings(line, delimiters, lines)
        if not all(map(any, readings.values())):
            continue
        named = {name for name in schema.columns if name and not name.isdigit()}
        if schema.no_header and not any(len(named & set(cells)) > len(named) / 2 for cells in readings.values()):
            delimiter = schema.delimiter or next(
                (each for each in delimiters if len(readings[each]) > 1), delimiters[0]
            )
            source.unread(line)
            return HeaderLine(positional_names(len(readings[delimiter]), request), delimiter, b"", lines - 1)
        delimiter = _best_delimiter(readings, lambda name: name in wanted)
        names = readings[delimiter]
        if wanted & set(names):
            _check_quotes(line, kind, lines)
        if _is_header(names, wanted, above):
            if above:
                _log.warning(f"{file_name}: the header is on line {lines}; what is above it is not read")
            return HeaderLine(names, delimiter, line.rstrip(b"\r\n"), lines)
        if not above and names == [schema.label] and not names[0].isdigit():
            lone = HeaderLine(names, delimiter, line.rstrip(b"\r\n"), lines)
        above.append([name for name in names if name])
    # The label's name alone could have been a title. With no header below it, it heads a table of one column.
    if lone:
        source.unread(b"".join(read[lone.lines :]))
        return lone
    if above:
        widest = max(above[:5], key=len)
        cause = no_such_column(schema.label or min(wanted), widest) if wanted else "no header was found"
        raise UnreadableError(
            f"{cause}\nIf the file has no header or another delimiter, give --no-header or --delimiter.", 0
        )
    return None


def parse_header(line: bytes, number: int, kind: str, is_wanted: Callable[[str], bool]) -> HeaderLine:
    """Split a line that is known to be the header, as `find_header` would. The names keep their letter case.

    >>> parse_header(b'"A, b"; Score', 1, "csv", lambda name: name == "score").names
    ['A, b', 'Score']
    """
    delimiter = _best_delimiter(_readings(line, DELIMITERS[kind], number), is_wanted)
    _check_quotes(line, kind, number)
    return HeaderLine(_cells(line, delimiter, number), delimiter, line.rstrip(b"\r\n"), number)


def _readings(line: bytes, delimiters: str, number: int) -> dict[str, list[str]]:
    """The column names that each delimiter would give."""
    return {each: [column_name(cell) for cell in _cells(line, each, number)] for each in delimiters}


def _best_delimiter(readings: dict[str, list[str]], is_wanted: Callable[[str], bool]) -> str:
    """The delimiter that gives the most wanted names, and among equals the first that splits the line."""

    def merit(delimiter: str) -> tuple[int, bool]:
        names = readings[delimiter]
        return sum(map(is_wanted, set(names))), len(names) > 1

    return max(readings, key=merit)


def _check_quotes(line: bytes, kind: str, number: int) -> None:
    if kind == "csv" and line.count(b'"') % 2:
        raise UnreadableError("the header has a quote that isn't closed on its line; a name can't span lines", number)


def _cells(line: bytes, delimiter: str, number: int) -> list[str]:
    problem = check_utf8(line)
    if problem:
        raise UnreadableError(problem[1], number)
    if b"\r" in line.rstrip():
        raise UnreadableError("there is a carriage return inside the line; lines must end in LF or CR LF", number)
    csv.field_size_limit(max(csv.field_size_limit(), len(line)))
    reader = csv.reader([line.decode().rstrip("\r\n")], delimiter=delimiter, skipinitialspace=delimiter != " ")
    return [cell.strip() for cell in next(reader)]


def _is_header(names: list[str], wanted: set[str], above: list[list[str]]) -> bool:
    """A row of data can hold a wanted name too: below rows that are as wide, or as a column's number."""
    filled = [name for name in names if name]
    if any(len(title) >= len(filled) for title in above) or (len(filled) < 2 and len(wanted) < 2):
        return False
    found = wanted & set(filled)
    if found and all(name.isdigit() for name in found):
        return len(set(filled)) == len(filled) and (len(found) > 1 or all(name.isdigit() for name in filled))
    return bool(found) or not wanted
