"""Writes the rows that a caller holds as the text that a reader takes."""

import json
import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.errors import DataError, quote

_SPECIAL = re.compile(r"[\s|:\0]")
_OBJECT_START = rb"\n(?:\xef\xbb\xbf)?[ \t\r]*\{"
_FILLED_START = re.compile(_OBJECT_START + rb"(?![ \t\r]*\})")
_EMPTY_START = re.compile(_OBJECT_START + rb"(?=[ \t\r]*\})")
_CONTEXT_WORD = b"shared "


def _plain(value: Any) -> Any:
    """What JSON has no form for: NumPy's values, other mappings and sets, times, decimals and pandas' missing ones."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", "") != "M":
        return value.tolist()
    return None if str(value) in ("<NA>", "NaT") else str(value)


_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"), default=_plain).encode


def text_of(lines: Sequence[Any]) -> bytes:
    r"""Strings or bytes as a text with a line for each.

    >>> text_of(["|a x\n", "|a y"])
    b'|a x\n|a y\n'
    """
    try:
        text = b"\n".join(lines) if isinstance(lines[0], bytes) else encoded("\n".join(lines))
    except TypeError:
        raise DataError("the rows must all be of one sort: strings, bytes or dicts") from None
    if text.count(b"\n") < len(lines):
        return text + b"\n"
    stripped = [(line if isinstance(line, bytes) else encoded(line)).rstrip(b"\r\n") for line in lines]
    text = b"\n".join(stripped)
    if text.count(b"\n") >= len(lines):
        row = next(number for number, line in enumerate(stripped, 1) if b"\n" in line)
        raise DataError(f"rows, line {row}: it has a line break within it")
    return text + b"\n"


def encoded(text: str) -> bytes:
    """The text as a file would hold it."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise DataError(f"the rows are not valid Unicode: {error}") from None


def objects_of(rows: Sequence[Any]) -> bytes:
    r"""Dicts as JSON Lines.

    >>> objects_of([{"site": "a", "bid": 1.5}])
    b'{"site":"a","bid":1.5}\n'
    """
    try:
        return encoded("\n".join(map(_to_json, rows)) + "\n")
    except (TypeError, ValueError, RecursionError) as error:
        raise DataError(f"the rows can't be read as cells: {error}") from None


def with_members(objects: bytes, context: Mapping[Any, Any]) -> bytes:
    r"""JSON Lines in which each object also has the context's members.

    >>> with_members(b'{"ad":1}\n{}\n', {"user": 7})
    b'{"user":7,"ad":1}\n{"user":7}\n'
    """
    if not context:
        return objects
    opening = b"\n" + objects_of([context])[:-2]
    joined = (opening + b",").join(_FILLED_START.split(b"\n" + objects))
    return opening.join(_EMPTY_START.split(joined))[1:]


def context_line(context: Any) -> bytes:
    r"""A shared context as one line. It may begin with `shared`, as in VW's contextual bandits.

    >>> context_line("shared |user u7")
    b'|user u7\n'
    """
    if not isinstance(context, str | bytes | Mapping):
        raise DataError("shared is one line or one dict")
    line = text_of([vw_line(context) if isinstance(context, Mapping) else context])
    return line.removeprefix(_CONTEXT_WORD)


def vw_line(row: Any) -> str:
    """The line for a dict from each namespace to a feature, a list of them, or a dict of their values.

    >>> vw_line({"user": "u7", "ad": {"a1": 1, "price": 2.5, "size": "big"}, "age": 30})
    '|user u7 |ad a1:1 price:2.5 size=big | age:30'
    """
    if not isinstance(row, Mapping):
        raise DataError("the rows must all be of one sort: strings, bytes or dicts")
    sections = []
    for name, held in row.items():
        if isinstance(held, numbers.Real):
            name, held = "", {name: held}
        sections.append(" ".join([f"|{_word(str(name).strip())}", *_features(held)]))
    return " ".join(sections) or "|"


def _features(held: Any) -> Iterator[str]:
    if held is None:
        return
    items = held.items() if isinstance(held, Mapping) else held if isinstance(held, list | tuple) else [held]
    for item in items:
        if not (isinstance(item, tuple | list) and len(item) == 2):
            yield _word(item)
        elif isinstance(item[1], numbers.Real | np.bool_):
            yield f"{_word(item[0])}:{float(item[1]):.17g}"
        elif item[1] is not None:
            yield _word(f"{item[0]}={item[1]}")


def _word(name: Any) -> str:
    if not isinstance(name, str | numbers.Integral) or _SPECIAL.search(str(name)):
        raise DataError(f"{quote(str(name))} can't be a name in a VW line, which has no blank, ':' or '|' in one")
    return str(name)
