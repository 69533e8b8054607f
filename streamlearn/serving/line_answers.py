"""An answer for each line of a connection, which doesn't depend on the lines that arrived with it."""

import itertools

from streamlearn.errors import DataError
from streamlearn.jobs.scoring.responder import Responder

BAD_ANSWER = b"nan\n"


class LineAnswers:
    """Answers one connection's lines. A table's first line may be a header, which then holds for all its rows."""

    def __init__(self) -> None:
        # None before the first line, and empty if that was a row.
        self._header: bytes | None = None

    def of(self, responder: Responder, text: bytes) -> bytes:
        """The answers to whole lines. A blank line gets none."""
        if not responder.pipeline.layout.schema.is_table:
            answers = _attempt(responder, text)
            return self._of_each(responder, _lines_of(text)) if answers is None else answers
        lines = _lines_of(text)
        if lines and self._header is None:
            is_header = _attempt(responder, lines[0]) == b""
            self._header = lines.pop(0) + b"\n" if is_header else b""
        # The scorer goes by a text's first line, so JSON and delimited rows are given to it apart.
        runs = itertools.groupby(lines, lambda line: line.lstrip().startswith(b"{"))
        return b"".join(self._of_each(responder, list(run)) for _, run in runs)

    def _of_each(self, responder: Responder, lines: list[bytes]) -> bytes:
        """Halve the lines until any that spoils a whole text, such as one with an open quote, is alone."""
        if not lines:
            return b""
        text = b"\n".join(lines) + b"\n"
        # A table's reader may take a lone CR for the end of a row.
        has_lone_return = text.count(b"\r") > text.count(b"\r\n")
        answers = None if has_lone_return else _attempt(responder, (self._header or b"") + text)
        if answers is not None and answers.count(b"\n") == len(lines):
            return answers
        if len(lines) == 1:
            return BAD_ANSWER
        middle = len(lines) // 2
        return self._of_each(responder, lines[:middle]) + self._of_each(responder, lines[middle:])


def _lines_of(text: bytes) -> list[bytes]:
    return [line for line in text.split(b"\n") if line.strip()]


def _attempt(responder: Responder, text: bytes) -> bytes | None:
    try:
        return responder.lines(text, skip_bad=True)
    except DataError:
        return None
