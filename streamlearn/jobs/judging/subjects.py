"""What `evaluate` judges, and by which layout it reads the rows for that."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from streamlearn.errors import SettingsError, quote
from streamlearn.features.layout import Kind, Layout
from streamlearn.files.sources import STDIN, Source
from streamlearn.jobs.judging.slice_keys import with_slice_keys
from streamlearn.jobs.policy import Policy
from streamlearn.jobs.predict import for_predicting
from streamlearn.losses.protocol import Loss
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Features, Reading, Schema
from streamlearn.settings.learning import ModelSettings
from streamlearn.settings.spelling import column_name


class PredictionsFile(NamedTuple):
    """Any tool's predictions."""

    name: str
    sources: Sequence[Source]
    column: str | None = None
    # What they are, if --loss says so, and whether they are log-odds.
    loss: Loss | None = None
    are_log_odds: bool = False


@dataclasses.dataclass(frozen=True)
class _LabelsOnly(Layout):
    """A table whose other columns, but for the keys, don't matter and needn't exist."""

    @functools.cached_property
    def kinds(self) -> dict[str, Kind]:
        return {self.schema.label: Kind.TEXT} if self.schema.label else {}

    def unknown(self, columns: Iterable[str]) -> list[str]:
        return []


@dataclasses.dataclass(frozen=True)
class Judging:
    """A model or a file of predictions, with how it is to be judged."""

    subject: Pipeline | PredictionsFile
    layout: Layout
    by: str | None
    # The label that --positive or the model names.
    positive: str | None
    is_positive_given: bool
    baseline: Pipeline | None = None
    policy: Policy = Policy()  # noqa: RUF009
    # Whether to keep what only the report's charts need.
    charts: bool = False
    # Whether a gate may pass on rows that a model has learned.
    allows_learned: bool = False
    # The name that --group gives, and whether --importance is wanted.
    group: str | None = None
    importance: bool = False

    @classmethod
    def of_model(cls, stored: Pipeline, recipe: Recipe, rows: Files, by: str | None) -> Self:
        """The judging of a model. Its rows may have weights of their own, and need no tags."""
        weight = recipe.schema.weight
        unweighted = recipe._replace(schema=recipe.schema.without("weight"))
        pipeline, positive = for_predicting(stored, unweighted, rows)
        schema = pipeline.layout.schema.replace(tag=None)
        if weight is not None:
            if column_name(weight) in pipeline.layout.kinds:
                raise SettingsError(f"--weight {quote(weight)} names a column that {stored.source} uses as a feature")
            schema = schema.replace(weight=weight, unused=(*schema.unused, schema.weight or "")).complete()
        layout = with_slice_keys(pipeline.layout.with_schema(schema), by)
        return cls(pipeline.replace(layout=layout), layout, by, positive, recipe.schema.positive is not None)

    @classmethod
    def of_file(cls, file: PredictionsFile, recipe: Recipe, rows: Files, reading: Reading, by: str | None) -> Self:
        """The judging of a file of predictions."""
        layout = recipe.blank_layout(rows)
        if file.sources[0].path == STDIN and STDIN in rows.paths:
            raise SettingsError("stdin can't be both the input and --predictions")
        if file.sources[0].path in rows.paths and not layout.schema.is_table:
            raise SettingsError("--predictions names the input, whose labels would pass for perfect predictions")
        if layout.schema.is_table:
            layout.require_label()
            layout = with_slice_keys(rows.completed(_LabelsOnly(layout.schema, layout.features), reading), by)
        positive = layout.schema.positive
        return cls(file, layout, by, positive, positive is not None)

    def grouped_by(self, name: str) -> Self:
        """The same, with figures within the groups of a column, a namespace or the tag."""
        schema = self.layout.schema
        if schema.format in ("libsvm", "libffm"):
            raise SettingsError(f"--group needs a table or VW lines, and the input is {schema.format}")
        if not name.strip():
            raise SettingsError("--group needs the name of a column or a namespace, or 'tag'")
        layout = self.layout.with_keys([column_name(name)]) if schema.is_table else self.layout
        return dataclasses.replace(self, layout=layout, group=name)

    def against(self, baseline: Pipeline, asked: Schema, rows: Files) -> Self:
        """The same, with a model to compare with. Of the options `asked`, those that describe a file apply to it."""
        own = [name for name in asked.given if not Schema.declared[name].per_run]
        recipe = Recipe(asked.without(*own).replace(tag=None), Features(), ModelSettings())
        baseline = recipe.adapt(baseline, rows)
        ours, theirs = self.layout.schema, baseline.layout.schema
        if ours.is_table and ours.label and theirs.label != ours.label and not ours.no_header:
            columns = f"{quote(theirs.label or '')}, not {quote(ours.label)}"
            raise SettingsError(f"--baseline {baseline.source} predicts the column {columns}")
        return dataclasses.replace(self, baseline=baseline)
