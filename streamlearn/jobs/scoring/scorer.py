"""`streamlearn.Scorer`, which scores a caller's rows within its own process."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.jobs.scoring import spelling
from streamlearn.jobs.scoring.desk import Desk
from streamlearn.labels.decisions import TWO_CLASSES, Decision, by_class, positive_class
from streamlearn.labels.target import Output
from streamlearn.native.primitives import Array
from streamlearn.native.threads import working_alone
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.storage import load
from streamlearn.settings.spelling import column_name

Shared: TypeAlias = str | bytes | Mapping[str, Any] | None
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
# A row that has only missing cells, or one feature.
_BLANK_LINES = {"vw": "|", "libsvm": "0 1:1", "libffm": "0 0:1:1"}
# Numbers beyond those that were learned, and text that is quoted and not ASCII.
_UNUSUAL_CELLS = ("999999.5", "-999999.5", '"a\xa0b"')


class Scorer:
    """Scores a few rows at a time with a model of any kind. It starts no thread, and many may call it at once.

    >>> scorer = Scorer("clicks.model")  # doctest: +SKIP
    >>> scorer.score(["|ad a1", "|ad a2"], shared="|user u7")  # doctest: +SKIP
    array([0.21, 0.08])
    """

    # The names of the columns of `probabilities`, or None for a model that predicts numbers.
    classes: list[str] | None

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Load the model whole, and compile any kernel that it lacks."""
        with working_alone():
            self._open(load(os.fspath(path)))

    def score(
        self, rows: Any, *, shared: Shared = None, probabilities: bool = False, skip_bad: bool = False
    ) -> NDArray[Any]:
        """The value that `predict` gives each row. Rows are lines, dicts or a frame; `shared` is a part of every one.

        With `probabilities` a row gets one for each class. A bad row raises a DataError, or with `skip_bad` gets NaN.
        """
        if isinstance(rows, dict):
            rows = [rows]
        elif not isinstance(rows, list | tuple | str | bytes):
            rows = _as_rows(rows)
        desk = self._take_desk()
        try:
            predictions = self._predict(desk, rows, shared, skip_bad)
        finally:
            self._desks.append(desk)
        if isinstance(rows, list | tuple) and len(predictions) != len(rows):
            self._check_count(rows, len(predictions))
        return self._by_class(predictions) if probabilities else self._values(predictions)

    def _open(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        model = pipeline.model
        schema = pipeline.layout.schema
        self._output = model.output
        self._is_table = schema.is_table
        self._desks: list[Desk] = []
        self.classes = list(TWO_CLASSES) if model.output is Output.PROBABILITY else None
        # Two classes give the positive one's probability, whatever their names.
        self._positive = None
        if model.classes and model.output is Output.CLASSES:
            self.classes = names = list(model.classes.names)
            self._positive = positive_class(names, schema.positive) if len(names) == 2 else None
            self._labels: Array = np.array(list(map(int, names)) if all(map(_WHOLE.fullmatch, names)) else names)
        self._rehearse()

    def _rehearse(self) -> None:
        """Make requests that need each kernel that a caller's might, so that none is compiled while a caller waits."""
        schema = self._pipeline.layout.schema
        columns = list(self._pipeline.layout.kinds)
        if not schema.is_table:
            for shared in (None, _BLANK_LINES[schema.format]):
                self.score([_BLANK_LINES[schema.format]], shared=shared, skip_bad=True)
            return
        self.score([{}], skip_bad=True)
        delimiter = schema.delimiter or ("\t" if schema.format == "tsv" else ",")
        for cell in _UNUSUAL_CELLS:
            objects = [dict.fromkeys([*columns, "another column"], cell)]
            for rows in (objects, f"{delimiter.join(columns)}\n{delimiter.join([cell] * len(columns))}"):
                with contextlib.suppress(DataError):
                    self.score(rows, skip_bad=True)

    def _take_desk(self) -> Desk:
        try:
            return self._desks.pop()
        except IndexError:
            return Desk(self._pipeline)

    def _predict(self, desk: Desk, rows: Any, shared: Shared, skip_bad: bool) -> Array:
        """As the model gives them."""
        if not isinstance(rows, list | tuple | str | bytes):
            return self._gathered(desk.of_frame(self._frame_with(rows, shared), skip_bad=skip_bad))
        text = self._text(rows)
        predictions = self._quickly(desk, text, shared, skip_bad)
        return self._gathered(self._runs(desk, text, shared, skip_bad)) if predictions is None else predictions

    def _quickly(self, desk: Desk, text: bytes, shared: Shared, skip_bad: bool) -> Array | None:
        if desk.quick is None:
            return None
        if shared is None:
            return desk.quick.predict(text, has_context=False, skip_bad=skip_bad)
        return desk.quick.predict(self._context(shared) + text, has_context=True, skip_bad=skip_bad)

    def _text(self, rows: Sequence[Any]) -> bytes:
        """Whole lines."""
        if isinstance(rows, str | bytes):
            return (rows if isinstance(rows, bytes) else spelling.encoded(rows)) + b"\n"
        if not rows:
            return b""
        if isinstance(rows[0], str | bytes):
            return spelling.text_of(rows)
        if self._is_table:
            if not isinstance(rows[0], Mapping):
                raise DataError(f"a row is a dict or a line, and not {quote(repr(rows[0]))}")
            return spelling.objects_of(rows)
        self._require_vw()
        return spelling.text_of(list(map(spelling.vw_line, rows)))

    def _context(self, shared: Shared) -> bytes:
        if isinstance(shared, Mapping):
            self._require_vw()
        return spelling.context_line(shared)

    def _runs(self, desk: Desk, text: bytes, shared: Shared, skip_bad: bool) -> Iterator[tuple[Batch, Array]]:
        if not self._is_table:
            return desk.of_lines(text, None if shared is None else self._context(shared), skip_bad=skip_bad)
        is_json = _OBJECT.match(text) or not text.strip()
        if shared is not None and not (is_json and isinstance(shared, Mapping)):
            raise DataError(
                f"{self._pipeline.source} was trained on a table, so with shared, it and the rows are dicts"
            )
        if is_json:
            return desk.of_objects(text, shared if isinstance(shared, Mapping) else None, skip_bad=skip_bad)
        if text.lstrip().startswith(b"|") and self._pipeline.layout.schema.delimiter != "|":
            raise DataError(f"{self._pipeline.source} was trained on a table, so it can't score VW lines; give dicts")
        return desk.of_delimited(text, skip_bad=skip_bad)

    def _gathered(self, runs: Iterator[tuple[Batch, Array]]) -> Array:
        with working_alone():
            parts = [predictions for _, predictions in runs]
        if parts:
            return parts[0] if len(parts) == 1 else np.concatenate(parts)
        names = self.classes if self._output is Output.CLASSES else self._pipeline.model.coordinate_names
        return np.empty((0, len(names)) if names else 0)

    def _frame_with(self, frame: Any, shared: Shared) -> Any:
        if not self._is_table:
            raise DataError(f"{self._pipeline.source} was trained on lines, whose features differ from a frame's")
        if shared is None:
            return frame
        if not isinstance(shared, Mapping):
            raise DataError("beside a frame, shared is a dict")
        from streamlearn.readers.tables.frames import frame_names, with_constants

        both = set(map(column_name, frame_names(frame) or ())) & {column_name(str(name)) for name in shared}
        if both:
            raise DataError(f"the column {quote(min(both))} is both in the frame and in shared")
        return with_constants(frame, shared)

    def _require_vw(self) -> None:
        name = self._pipeline.layout.schema.format
        if name != "vw":
            raise DataError(f"{self._pipeline.source} was trained on {name} lines, so give such lines")

    def _check_count(self, rows: Sequence[Any], count: int) -> None:
        """Each item has to be one row, or the scores wouldn't line up with them. Only a header may be none."""
        blank = [number for number, row in enumerate(rows, 1) if isinstance(row, str | bytes) and not row.strip()]
        if blank:
            raise DataError(f"rows, line {blank[0]}: it is blank")
        if not (self._is_table and count == len(rows) - 1):
            raise DataError(f"the {len(rows):,} items of rows hold {count:,} rows")

    def _values(self, predictions: Array) -> Array:
        if self._output is not Output.CLASSES:
            return predictions
        if self._positive is not None:
            return np.ascontiguousarray(predictions[:, self._positive])
        labels: Array = self._labels[Decision().choose(predictions)]
        is_bad = np.isnan(predictions[:, 0])
        return np.where(is_bad, np.nan, labels.astype(object)) if is_bad.any() else labels

    def _by_class(self, predictions: Array) -> Array:
        if self.classes is None:
            raise SettingsError("probabilities are for classes, and the model predicts numbers")
        return by_class(predictions)


def _as_rows(rows: Any) -> Any:
    """A frame as Arrow or pandas has it, or any other rows as a list."""
    if isinstance(rows, Mapping):
        return [rows]
    if hasattr(rows, "columns"):
        from streamlearn.readers.tables.frames import as_frame

        return as_frame(rows)
    try:
        return list(rows)
    except TypeError:
        raise DataError(f"rows are lines, dicts or a frame, and not {quote(repr(rows))}") from None
