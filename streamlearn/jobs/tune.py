"""Trains every combination of some settings over one read of the data, and keeps the best."""

import itertools
import logging
import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias, TypeVar

from streamlearn.errors import SettingsError
from streamlearn.features.layout import Layout
from streamlearn.features.names import Names
from streamlearn.jobs.learn import Outcome, learn
from streamlearn.jobs.runner import Runner, Training
from streamlearn.models.base import new_model
from streamlearn.models.memory import require_memory
from streamlearn.models.online import OnlineModel
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.settings.base import Settings
from streamlearn.settings.input import Features
from streamlearn.settings.learning import Learning

MAX_TRIALS = 256
Group = TypeVar("Group", bound=Settings)
_log = logging.getLogger(__name__)


class Variant(NamedTuple):
    """The settings that can differ between trials."""

    features: Features
    learning: Learning

    def plus(self, more: "Variant") -> "Variant":
        """With those that `more` gives. A list is added to."""
        return Variant(_plus(self.features, more.features), _plus(self.learning, more.learning))


# For each option that is tried: each value as the user wrote it, and the settings that it stands for.
Grid: TypeAlias = Mapping[str, Mapping[str, Variant]]


def tune(recipe: Recipe, grid: Grid, training: Training, runner: Runner, *, names: bool) -> Outcome:
    """Train the grid's variants of some settings. The figures have `trials`, from the best to the worst."""
    count = math.prod(map(len, grid.values()))
    if count > MAX_TRIALS:
        raise SettingsError(f"--try gives {count:,} combinations, and the limit is {MAX_TRIALS}")
    if training.plan.passes > 1 and training.plan.holdout_off and not training.held_out:
        _log.warning("with no rows held out, trials are ranked by their first pass, so later overfitting is unseen")
    blank = recipe.blank_layout(training.rows)
    assert isinstance(recipe.model, Learning)
    variants = _combinations(Variant(blank.features, recipe.model), grid, is_table=blank.schema.is_table)
    # One read gives one rule for cells. Every model can learn from the coarse one.
    coarsest = min((variant.learning for variant in variants), key=lambda settings: settings.cells == "fine")
    layout = recipe._replace(model=coarsest).layout_to_train(training.rows, training.reading)
    shared_names = {variant.features: Names() for variant in variants if names}
    pipelines = []
    for features, settings in variants:
        its_layout = Layout(layout.schema, features)
        its_layout.check_selection()
        pipelines.append(Pipeline(its_layout, new_model(settings, its_layout), shared_names.get(features)))
    needed = sum(each.model.memory_bytes for each in pipelines if isinstance(each.model, OnlineModel))
    require_memory(needed, "try fewer settings at once, or a smaller -b")
    tried = {pipeline.model: shown for pipeline, shown in zip(pipelines, variants.values(), strict=True)}
    outcome = learn(pipelines, training, runner)
    table = [{"options": tried[trial.model], **trial.figures()} for trial in outcome.trials]
    return outcome.extended([], {"trials": table})


def _combinations(base: Variant, grid: Grid, *, is_table: bool) -> dict[Variant, dict[str, str]]:
    """Each different variant, complete, with the values that show it.

    A setting that only some combinations take, such as factors beside model=linear,fm, is left out of the rest.
    """
    everything = []
    for chosen in itertools.product(*grid.values()):
        variant = base
        for option, text in zip(grid, chosen, strict=True):
            variant = variant.plus(grid[option][text])
        everything.append((dict(zip(grid, chosen, strict=True)), variant))
    usable = {name for _, each in everything for name in each.learning.given if each.learning.takes(name)}
    combinations: dict[Variant, dict[str, str]] = {}
    for tried, (features, learning) in everything:
        idle = {name for name in usable if not learning.takes(name)}
        shown = {option: text for option, text in tried.items() if not idle & grid[option][text].learning.given}
        features = features.for_columns() if is_table else features
        combinations.setdefault(Variant(features.complete(), learning.without(*idle).complete()), shown)
    return combinations


def _plus(settings: Group, more: Group) -> Group:
    for name in more.given:
        value = getattr(more, name)
        settings = settings.replace(**{name: getattr(settings, name) + value if isinstance(value, tuple) else value})
    return settings
