"""All the working memory that it takes to answer one request at a time."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.errors import DataError
from streamlearn.features.context import with_context
from streamlearn.jobs.scoring.quick_lines import QuickLines
from streamlearn.jobs.scoring.spelling import with_members
from streamlearn.models.base import Bindable
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.messages import Messages
from streamlearn.settings.spelling import column_name

_NAME = "rows"
# Of candidates with their context, at a time.
_JOINED_FEATURES = 2**20


class Desk:
    """Turns each form of request into runs of rows with their predictions. A run is valid until the next."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._scorer = pipeline.scorer()
        self._messages = functools.cache(functools.partial(_open_messages, pipeline))
        model = pipeline.model
        self.quick = None
        if isinstance(model, Bindable) and model.can_bind and not pipeline.layout.schema.is_table:
            self.quick = QuickLines(pipeline, model)

    def of_lines(self, text: bytes, context: bytes | None, *, skip_bad: bool) -> Iterator[tuple[Batch, Array]]:
        """Score lines, each with any context, for a model of lines."""
        name = self._pipeline.layout.schema.format
        batches = self._messages(name, _NAME).of_text(_NAME, text, skip_bad=skip_bad)
        if context is None:
            return self._scored(batches)
        # It has buffers of its own, so that it outlasts the rows' batches.
        shared = next(self._messages(name, "shared").of_text("shared", context, skip_bad=False), None)
        return self._scored(_each_with(shared, batches) if shared else batches)

    def of_objects(
        self, text: bytes, context: Mapping[Any, Any] | None, *, skip_bad: bool
    ) -> Iterator[tuple[Batch, Array]]:
        """Score JSON Lines, for a model of tables."""
        text = with_members(text, context or {})
        return self._scored(self._messages("jsonl", "tagged").of_text(_NAME, text, skip_bad=skip_bad))

    def of_delimited(self, text: bytes, *, skip_bad: bool) -> Iterator[tuple[Batch, Array]]:
        """Score rows under a header, or else with the cells of the model's own table."""
        schema = self._pipeline.layout.schema
        line = text.lstrip().partition(b"\n")[0].decode("utf-8-sig", "replace")
        cells = line.split(schema.delimiter) if schema.delimiter else re.split("[,;|\t]", line)
        first = {column_name(cell.strip('" \r')) for cell in cells}
        named = [column for column in self._pipeline.layout.kinds if not column.isdigit()]
        has_header = 2 * sum(column in first for column in named) > len(named)
        use = "tagged" if schema.tag and (column_name(schema.tag) in first or not has_header) else _NAME
        messages = self._messages("tsv" if schema.format == "tsv" else "csv", use)
        return self._scored(messages.of_text(_NAME, text, skip_bad=skip_bad))

    def of_frame(self, frame: Any, *, skip_bad: bool) -> Iterator[tuple[Batch, Array]]:
        """Score a pandas frame or an Arrow table."""
        return self._scored(self._messages("parquet", _NAME).of_frame(_NAME, frame, skip_bad=skip_bad))

    def _scored(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Array]]:
        for batch in batches:
            yield from self._scorer.scores(batch)


def _open_messages(pipeline: Pipeline, name: str, use: str) -> Messages:
    layout = pipeline.layout if use == "tagged" else pipeline.layout.without_tags()
    schema = layout.schema.replace(format=name, encoding="utf-8", no_header=name in ("csv", "tsv"))
    return Messages(layout.with_schema(schema), pipeline.unused_target)


def _each_with(context: Batch, batches: Iterable[Batch]) -> Iterator[Batch]:
    step = max(_JOINED_FEATURES // max(int(context.offsets[1] - context.offsets[0]), 1), 1)
    for batch in batches:
        for start in range(0, batch.rows, step):
            joined = with_context(context, batch.slice(start, start + step))
            if joined is None:
                raise DataError(f"with the shared context, a row exceeds the limit of {MAX_ROW_FEATURES:,} features")
            yield joined
