"""Finds a delimited file's header and its delimiter, from the column names that the job expects."""

import codecs
import functools
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from streamlearn.features.layout import no_such_column
from streamlearn.readers.blocks import Block, TextSource
from streamlearn.readers.marks import is_plain_ascii
from streamlearn.readers.piece import Request, UnreadableError
from streamlearn.readers.tables.columns import positional_names
from streamlearn.settings.spelling import column_name

DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
_MOST_TITLE_LINES = 20
_MOST_HEADER_LINES = 200


class HeaderLine(NamedTuple):
    names: list[str]
    delimiter: str
    written: bytes  # empty where the file has no header
    lines: int  # up to the first row
    has_title: bool = False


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


def check_block(block: Block) -> tuple[int, str] | None:
    """The same for a block, of which the usual one needs no copy."""
    text = block.workspace.text
    return None if is_plain_ascii(np.frombuffer(text, np.uint8), block.size) else check_utf8(text[: block.size])


def find_header(source: TextSource, kind: str, request: Request, keys: Collection[str]) -> HeaderLine | None:
    """The first record that has an expected column, below any title. None for a file with nothing in it.

    `keys` are the columns that its folders give.
    """
    first = source.read_line()
    if request.parsed[0] == (first, kind):
        known: HeaderLine = request.parsed[1]
        return known
    source.unread(first)
    header = _search(source, kind, request, keys)
    if header and header.written and header.lines == 1:
        request.parsed = (first, kind), header
    return header


def _search(source: TextSource, kind: str, request: Request, keys: Collection[str]) -> HeaderLine | None:
    schema = request.layout.schema
    wanted = {*schema.roles.values(), *schema.columns} - {"", *keys}
    named = {name for name in schema.columns if name and not name.isdigit() and name not in keys}
    delimiters = (schema.delimiter or "") + DELIMITERS[kind]
    above: list[list[str]] = []
    lines, read = 0, []
    lone: tuple[HeaderLine, int] | None = None
    while len(above) < _MOST_TITLE_LINES:
        record = read_record(source, kind, delimiters)
        if not record:
            break
        readings = _readings(record, delimiters, lines + 1)
        before = lines
        lines = lines + record.count(b"\n")
        read.append(record)
        if not all(map(any, readings.values())):
            continue
        if schema.no_header and not any(len(named & set(cells)) > len(named) / 2 for cells in readings.values()):
            splitting = (each for each in delimiters if len(readings[each]) > 1)
            delimiter = schema.delimiter or next(splitting, delimiters[0])
            source.unread(record)
            return HeaderLine(positional_names(len(readings[delimiter]), request, keys), delimiter, b"", before)
        delimiter = _best_delimiter(readings, lambda name: name in wanted)
        names = readings[delimiter]
        header = HeaderLine(names, delimiter, record.rstrip(b"\r\n"), lines, bool(above))
        if wanted & set(names):
            check_quotes(header, kind)
        if not above and names == [schema.label] and not names[0].isdigit():
            lone = header, len(read)
        elif _is_header(names, wanted, above):
            return header
        above.append([name for name in names if name])
    # The label's name alone could have been a title. With no header below it, it heads a table of one column.
    if lone:
        source.unread(b"".join(read[lone[1] :]))
        return lone[0]
    if above:
        widest = max(above[:5], key=len)
        cause = no_such_column(schema.label or min(wanted), widest) if wanted else "no header was found"
        raise UnreadableError(
            f"{cause}\nIf the file has no header or another delimiter, give --no-header or --delimiter.", 0
        )
    return None


def read_record(source: TextSource, kind: str, delimiters: str) -> bytes:
    """The next line with no byte order mark, and in CSV any others that it takes to close a quoted cell."""
    lines = [source.read_line().removeprefix(codecs.BOM_UTF8)]
    while kind == "csv" and _is_open(b"".join(lines), delimiters):
        lines.append(source.read_line())
        if not lines[-1] or len(lines) > _MOST_HEADER_LINES:
            source.unread(b"".join(lines[1:]))
            return lines[0]
    return b"".join(lines)


def parse_header(record: bytes, number: int, delimiters: str, is_wanted: Callable[[str], bool]) -> HeaderLine:
    """Split a record that ends on this line, as `find_header` would. The names keep their letter case.

    >>> parse_header(b'"A, b"; Score', 1, ",;", lambda name: name == "score").names
    ['A, b', 'Score']
    """
    delimiter = _best_delimiter(_readings(record, delimiters, number), is_wanted)
    return HeaderLine(_cells(record, delimiter, number), delimiter, record.rstrip(b"\r\n"), number)


def _readings(line: bytes, delimiters: str, number: int) -> dict[str, list[str]]:
    """The column names that each delimiter would give."""
    return {each: [column_name(cell) for cell in _cells(line, each, number)] for each in delimiters}


def _best_delimiter(readings: dict[str, list[str]], is_wanted: Callable[[str], bool]) -> str:
    """The delimiter that gives the most wanted names, and among equals the first that splits the line."""

    def merit(delimiter: str) -> tuple[int, bool]:
        names = readings[delimiter]
        return sum(map(is_wanted, set(names))), len(names) > 1

    return max(readings, key=merit)


def check_quotes(header: HeaderLine, kind: str) -> None:
    """Refuse a header that opens a quoted cell and never closes it."""
    if kind == "csv" and _is_open(header.written, header.delimiter):
        raise UnreadableError("the header has a quote that isn't closed", header.lines)


def _is_open(record: bytes, delimiters: str) -> bool:
    """Whether a record ends inside a quoted cell."""
    if b'"' not in record:
        return False
    quoted = rb'(?:^|(?<=[%s])) *+"(?:[^"]|"")*+("?)' % re.escape(delimiters).encode()
    return not all(re.findall(quoted, record))


@functools.cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    """A cell with its delimiter. A quote counts only in a pair around a whole cell."""
    mark = re.escape(delimiter)
    spaces = "" if delimiter == " " else " *+"
    return re.compile(rf'(?:{spaces}"((?:[^"]|"")*+)"{spaces}|([^{mark}]*+)){mark}')


def _cells(record: bytes, delimiter: str, number: int) -> list[str]:
    """A name that wraps has a space for each line break."""
    problem = check_utf8(record)
    if problem:
        raise UnreadableError(problem[1], number)
    text = record.decode().rstrip("\r\n")
    cells = _cell_pattern(delimiter).findall(text + delimiter) if text else []
    return [" ".join(re.split(r"\r?\n", quoted.replace('""', '"') or plain)).strip() for quoted, plain in cells]


def _is_header(names: list[str], wanted: set[str], above: list[list[str]]) -> bool:
    """A row of data can hold a wanted name too: below rows that are as wide, or as a column's number."""
    filled = [name for name in names if name]
    if any(len(title) >= len(filled) for title in above) or (len(filled) < 2 and len(wanted) < 2):
        return False
    found = wanted & set(filled)
    if found and all(name.isdigit() for name in found):
        return len(set(filled)) == len(filled) and (len(found) > 1 or all(name.isdigit() for name in filled))
    return bool(found) or not wanted
