"""Trains every combination of some settings side by side, and keeps the best."""

import contextlib
import itertools
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from streamlearn.errors import DivergedError, SettingsError
from streamlearn.features.layout import Layout
from streamlearn.features.names import Names
from streamlearn.files.copied import CopiedPipe
from streamlearn.jobs.learn import Outcome, learn
from streamlearn.jobs.runner import Runner, Training
from streamlearn.losses.protocol import find_loss
from streamlearn.models.base import new_model
from streamlearn.models.memory import require_memory
from streamlearn.models.online import OnlineModel
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.rows import Files, Rows
from streamlearn.settings.base import Settings
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import Learning

MAX_TRIALS = 256
Group = TypeVar("Group", bound=Settings)
_log = logging.getLogger(__name__)


class Variant(NamedTuple):
    """The settings that can differ between trials. Of the schema, only `drop` does."""

    schema: Schema
    features: Features
    learning: Learning

    def plus(self, more: "Variant") -> "Variant":
        """With those that `more` gives. A list is added to."""
        return Variant._make(map(_plus, self, more))


# For each option that is tried: each value as the user wrote it, and the settings that it stands for.
Grid: TypeAlias = Mapping[str, Mapping[str, Variant]]
# Each variant to train, with the values that show it.
Variants: TypeAlias = Mapping[Variant, Mapping[str, str]]


class Result(NamedTuple):
    """How a variant did. `rank` is its trial's."""

    variant: Variant
    rank: tuple[bool, float]
    figures: dict[str, Any]


class Comparison(NamedTuple):
    """The outcome of the best variant, and every variant's result from the best to the worst."""

    outcome: Outcome
    results: Sequence[Result]


def tune(
    recipe: Recipe, grid: Grid, training: Training, runner: Runner, files: contextlib.ExitStack, *, names: bool
) -> Outcome:
    """Train the grid's variants of some settings. The figures have `trials`, from the best to the worst."""
    variants = combinations(recipe, grid, training.rows)
    if len({variant.schema for variant in variants}) > 1:
        training = rereadable(training, files)
    tuner = Tuner(recipe, variants, training, runner)
    return tuner.tabulated(tuner.compare(variants, names=names), variants)


class Tuner:
    """Trains variants of a recipe on one input, and counts its `reads`."""

    def __init__(self, recipe: Recipe, variants: Iterable[Variant], training: Training, runner: Runner) -> None:
        """All trials get one rule for cells, which suits these variants."""
        if training.plan.passes > 1 and training.plan.holdout_off and not training.held_out:
            _log.warning("with no rows held out, trials are ranked by their first pass, so later overfitting is unseen")
        # Every model can learn from the coarse rule.
        coarsest = min((variant.learning for variant in variants), key=lambda settings: settings.cells == "fine")
        self._recipe = recipe._replace(model=coarsest)
        self._runner = runner
        self._with_columns: dict[Schema, Schema] = {}
        self.training = training._replace(is_tuning=True)
        self.reads = 0

    def layout(self, variant: Variant) -> Layout:
        """A variant's layout. For a table, the first with each --drop reads the header."""
        if variant.schema not in self._with_columns:
            recipe = self._recipe._replace(schema=variant.schema)
            layout = recipe.layout_to_train(self.training.rows, self.training.reading)
            self._with_columns[variant.schema] = layout.schema
        layout = Layout(self._with_columns[variant.schema], variant.features).with_crosses_named()
        layout.check_selection()
        return layout

    def compare(self, variants: Iterable[Variant], *, names: bool = False) -> Comparison:
        """Train the variants. Those that drop the same columns get the same rows, and so share a read."""
        reads: dict[Schema, dict[Variant, Layout]] = {}
        for variant in variants:
            reads.setdefault(variant.schema, {})[variant] = self.layout(variant)
        best: Outcome | None = None
        results: list[Result] = []
        failures = []
        for layouts in reads.values():
            try:
                outcome, its_results = self._read(layouts, names=names)
            except DivergedError as error:
                failures.append(error)
                results += map(_diverged, layouts)
                continue
            results += its_results
            if best is None or outcome.trials[0].rank() < best.trials[0].rank():
                # The other trials' models make room for those of the next read.
                best = outcome._replace(trials=outcome.trials[:1])
            del outcome
        if best is None:
            raise failures[0]
        return Comparison(best, sorted(results, key=lambda result: result.rank))

    def tabulated(self, comparison: Comparison, variants: Variants) -> Outcome:
        """The best outcome, with `trials` and `reads` among its figures."""
        table = [{"options": dict(variants[result.variant]), **result.figures} for result in comparison.results]
        return comparison.outcome.extended([], {"trials": table, "reads": self.reads})

    def _read(self, layouts: Mapping[Variant, Layout], *, names: bool) -> Comparison:
        shared_names = {layout: Names() for layout in layouts.values() if names}
        pipelines = [
            Pipeline(layout, new_model(variant.learning, layout), shared_names.get(layout))
            for variant, layout in layouts.items()
        ]
        needed = sum(each.model.memory_bytes for each in pipelines if isinstance(each.model, OnlineModel))
        require_memory(needed, "try fewer settings at once, or a smaller -b")
        variants = {pipeline.model: variant for pipeline, variant in zip(pipelines, layouts, strict=True)}
        self.reads += 1
        outcome = learn(pipelines, self.training, self._runner)
        results = [Result(variants[trial.model], trial.rank(), trial.figures()) for trial in outcome.trials]
        return Comparison(outcome, results)


def combinations(recipe: Recipe, grid: Grid, rows: Rows) -> Variants:
    """Each different variant of the grid, with complete features and learning.

    A setting that only some combinations take, such as factors beside model=linear,fm, is left out of the rest.
    """
    count = math.prod(map(len, grid.values()))
    if count > MAX_TRIALS:
        raise SettingsError(f"--try gives {count:,} combinations, and the limit is {MAX_TRIALS}")
    blank = recipe.blank_layout(rows)
    assert isinstance(recipe.model, Learning)
    everything = []
    for chosen in itertools.product(*grid.values()):
        variant = Variant(recipe.schema, blank.features, recipe.model)
        for option, text in zip(grid, chosen, strict=True):
            variant = variant.plus(grid[option][text])
        everything.append((dict(zip(grid, chosen, strict=True)), variant))
    usable = {name for _, each in everything for name in each.learning.given if each.learning.takes(name)}
    variants: dict[Variant, dict[str, str]] = {}
    for tried, (schema, features, learning) in everything:
        idle = {name for name in usable if not learning.takes(name)}
        shown = {option: text for option, text in tried.items() if not idle & grid[option][text].learning.given}
        features = features.for_columns() if blank.schema.is_table else features
        variants.setdefault(Variant(schema, features.complete(), learning.without(*idle).complete()), shown)
    return variants


def rereadable(training: Training, files: contextlib.ExitStack) -> Training:
    """The same training with each pipe copied to a temporary file, which `files` keeps open."""

    def copied(rows: Rows) -> Rows:
        if not isinstance(rows, Files) or not rows.has_pipe:
            return rows
        return Files([CopiedPipe(each, files) if each.size is None else each for each in rows.sources], rows.formats)

    return training._replace(rows=copied(training.rows), held_out=training.held_out and copied(training.held_out))


def _diverged(variant: Variant) -> Result:
    return Result(variant, (True, math.inf), {find_loss(variant.learning.loss).key: None})


def _plus(settings: Group, more: Group) -> Group:
    for name in more.given:
        value = getattr(more, name)
        settings = settings.replace(**{name: getattr(settings, name) + value if isinstance(value, tuple) else value})
    return settings
