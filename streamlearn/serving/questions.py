"""What a request to /predict asks for, and its answer as text or JSON."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlearn.errors import DataError, quote
from streamlearn.jobs.scoring.responder import Responder
from streamlearn.native.primitives import Array

_SWITCHES = {"true": True, "1": True, "false": False, "0": False}


class Answer(NamedTuple):
    """A response's body, and how many rows it is for."""

    body: bytes
    rows: int


class Question(NamedTuple):
    """A text of lines or a list of rows, with the request's options."""

    rows: bytes | list[Any]
    shared: str | dict[str, Any] | None = None
    probabilities: bool = False
    skip_bad: bool = False

    def answer(self, responder: Responder) -> Answer:
        """Score the rows, and answer in the form that they came in."""
        if isinstance(self.rows, bytes):
            lines = responder.lines(self.rows, shared=self.shared, skip_bad=self.skip_bad)
            return Answer(lines, lines.count(b"\n"))
        members: dict[str, Any] = {"predictions": self._scores(responder, probabilities=False)}
        if self.probabilities:
            members["classes"] = responder.classes
            members["probabilities"] = self._scores(responder, probabilities=True)
        members["model"] = responder.pipeline.checksum
        return Answer(json.dumps(members, separators=(",", ":")).encode(), len(members["predictions"]))

    def _scores(self, responder: Responder, *, probabilities: bool) -> Any:
        return _with_nulls(
            responder.score(self.rows, shared=self.shared, probabilities=probabilities, skip_bad=self.skip_bad)
        )


def text_question(body: bytes, query: Mapping[str, str]) -> Question:
    """Lines, with their options in the URL.

    >>> text_question(b"|ad a1", {"shared": "|user u7", "skip_bad": "true"})
    Question(rows=b'|ad a1', shared='|user u7', probabilities=False, skip_bad=True)
    """
    question = _checked({"rows": body} | _options_in(query))
    if question.probabilities:
        raise DataError("probabilities are given only in JSON; send the rows as application/json")
    return question


def json_question(body: bytes, query: Mapping[str, str]) -> Question:
    """An object with the rows and their options, or only a list of rows."""
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise DataError(f"the body is not valid JSON: {error}") from None
    members = content if isinstance(content, dict) else {"rows": content}
    if not isinstance(members.get("rows"), list):
        raise DataError('the body must be {"rows": [...]} or a list, in which each row is a line or an object')
    return _checked(_options_in(query) | members)


def _options_in(query: Mapping[str, str]) -> dict[str, Any]:
    if "rows" in query:
        raise DataError("the rows belong in the body, and not in the URL")
    return {name: text if name == "shared" else _SWITCHES.get(text.lower(), text) for name, text in query.items()}


def _checked(members: dict[str, Any]) -> Question:
    for name, value in members.items():
        if name not in Question._fields:
            raise DataError(f"{quote(name)} is not one of {', '.join(Question._fields)}")
        if name in ("probabilities", "skip_bad") and not isinstance(value, bool):
            raise DataError(f"{name} is true or false")
    if not isinstance(members.get("shared"), str | dict | None):
        raise DataError("shared is one line or one object")
    return Question(**members)


def _with_nulls(values: Array) -> Any:
    """Lists, with None where JSON has no number.

    >>> _with_nulls(np.array([[0.5, np.nan]]))
    [[0.5, None]]
    """
    # Among classes, only NaN differs from itself.
    is_missing = ~np.isfinite(values) if values.dtype.kind == "f" else values != values
    if is_missing.any():
        values = values.astype(object)
        values[is_missing] = None
    return values.tolist()
