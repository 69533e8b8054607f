"""Scores a short text of lines with kernels that are bound to fixed buffers, so that a call costs next to nothing."""

import functools
import math
from collections.abc import Callable

from streamlearn.batch import SLACK, Batch
from streamlearn.features.context import LEADING_ROWS, Joined, join_context, lone_letters
from streamlearn.features.derive import Deriver
from streamlearn.models.base import Bindable
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import VARYING, bind
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.lines import LineBuffer

# Beyond these, a call's own cost no longer shows.
MOST_BYTES = 2**19
_MOST_ROWS, _MOST_JOINED_FEATURES, _MOST_SCORES = 2**12, 2**19, 2**20
_PADDING = b"x" * SLACK


class QuickLines:
    """The working memory of one caller at a time."""

    def __init__(self, pipeline: Pipeline, model: Bindable) -> None:
        self._layout = pipeline.layout
        self._model = model
        self._lines = LineBuffer(pipeline.layout, pipeline.unused_target, MOST_BYTES)
        self._text = memoryview(self._lines.text)
        self._scratch = Scratch()
        classes = pipeline.model.classes
        self._most_rows = min(_MOST_ROWS, _MOST_SCORES // (len(classes.names) if classes else 1))
        self._link = model.link
        self._plain_scores = self._chain(self._lines.batch.slice(0, self._most_rows))

    def predict(self, text: bytes, *, has_context: bool, skip_bad: bool) -> Array | None:
        """The predictions for lines, of which the first may be the others' context. The text ends in LF.

        It gives None for whatever is unusual: too many rows or features, or a bad row that has to be explained.
        """
        size = len(text)
        if size > MOST_BYTES:
            return None
        self._text[:size], self._text[size : size + SLACK] = text, _PADDING
        rows = self._lines.parse(size)
        # Were the context's line no row, the first candidate would be taken for it.
        lacks_context = has_context and self._lines.batch.lines[0] != 1
        least_rows = 2 if has_context else 1
        if lacks_context or not least_rows <= rows <= self._most_rows - LEADING_ROWS:
            return None
        scores = self._with_context(rows) if has_context else self._plain_scores(rows)
        if scores is None or (not skip_bad and math.isnan(scores.sum() if rows > 1 else scores[0, 0])):
            return None
        return self._link(scores)

    def rows(self, count: int, *, has_context: bool) -> Batch:
        """The rows of the latest predictions, for their tags."""
        first = 1 if has_context else 0
        return self._lines.batch.slice(first, first + count)

    def _with_context(self, rows: int) -> Array | None:
        join, joined_scores = self._joining
        if math.isnan(self._lines.batch.initials[0]) or not join(rows):
            return None
        scores = joined_scores(rows - 1 + LEADING_ROWS)
        return None if scores is None else scores[LEADING_ROWS:] + (scores[0] - scores[1])

    @functools.cached_property
    def _joining(self) -> tuple[Callable[[int], int], Callable[[int], Array | None]]:
        batch = self._lines.batch
        is_lone = lone_letters(self._layout, is_additive=self._model.is_additive)
        joined = Joined.allocate(self._most_rows, _MOST_JOINED_FEATURES, is_lone)
        return bind(join_context, batch, batch, 1, VARYING, joined), self._chain(joined.as_batch(batch))

    def _chain(self, batch: Batch) -> Callable[[int], Array | None]:
        """From a count of the batch's first rows to their scores, or to None if their interactions don't fit."""
        derived, derive = Deriver(self._layout).bound(batch)
        scores = self._model.bound(derived, self._scratch)
        if derived is batch:
            return scores
        return lambda rows: scores(rows) if derive(rows) else None
