"""Finds the few crosses worth having, in three reads: one screens all pairs, one tries the best, and one trains."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from streamlearn.errors import counted
from streamlearn.features.layout import Layout
from streamlearn.jobs.learn import Outcome
from streamlearn.jobs.online_trial import OnlineTrial
from streamlearn.jobs.passes import Passes
from streamlearn.jobs.runner import Runner, Training
from streamlearn.jobs.search.namespaces import Namespaces
from streamlearn.jobs.search.residuals import ResidualSample
from streamlearn.jobs.search.screen import Pair, best_pairs
from streamlearn.jobs.steps import Steps
from streamlearn.jobs.tune import Grid, Tuner, Variant, Variants, combinations, rereadable
from streamlearn.models.base import new_model
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.report.progress import progress
from streamlearn.settings.base import Settings
from streamlearn.settings.learning import WHOLE_PASS

MOST_CROSSES = 8
# The share of the ranking's figure by which a cross must improve it, to be worth its time and its buckets.
LEAST_GAIN = 0.0002
Group = TypeVar("Group", bound=Settings)
_log = logging.getLogger(__name__)


def search_crosses(
    recipe: Recipe, grid: Grid, training: Training, runner: Runner, files: contextlib.ExitStack, *, names: bool
) -> Outcome:
    """As `tune`, with each variant also trained with the crosses found. Those of the best model are its `crosses`."""
    variants = combinations(recipe, grid, training.rows)
    tuner = Tuner(recipe, variants, rereadable(training, files), runner)
    # A mistake in any variant is refused before the first read.
    layouts = {variant: tuner.layout(variant) for variant in variants}
    scout = _scout(recipe, variants)

    candidates = _screen(scout, tuner)
    gains = _confirm(candidates, scout, tuner) if candidates else {}
    found = [pair for pair, gain in gains.items() if gain is not None and gain >= LEAST_GAIN]

    finalists = {variant: {**shown, "crosses": "none"} for variant, shown in variants.items()}
    added: dict[Variant, list[Pair]] = {}
    for variant, shown in variants.items():
        pairs = [pair for pair in found if _can_add(pair, layouts[variant])]
        crossed = _crossed(variant, pairs)
        if crossed not in finalists:
            finalists[crossed], added[crossed] = {**shown, "crosses": "found"}, pairs
    _log.info(f"read {tuner.reads + 1}: training {counted(len(finalists), 'model')}")
    comparison = tuner.compare(finalists, names=names)
    figures: dict[str, Any] = {
        "crosses": list(map(list, added.get(comparison.results[0].variant, []))),
        "candidates": [{"cross": list(pair), "gain": gain, "kept": pair in found} for pair, gain in gains.items()],
    }
    return tuner.tabulated(comparison, finalists).extended([], figures)


def _scout(recipe: Recipe, variants: Variants) -> Variant:
    """The linear model that judges the pairs. It has the settings that all variants share, and defaults for others."""
    features = _shared([variant.features for variant in variants])
    learning = _shared([variant.learning for variant in variants]).without("model")
    if learning.batch_size == WHOLE_PASS:
        # It would learn nothing until the rows had ended.
        learning = learning.without("batch_size")
    learning = learning.without(*(name for name in learning.given if not learning.takes(name)))
    return Variant(recipe.schema, features if features.ngram else features.without("skips"), learning.complete())


def _shared(groups: Sequence[Group]) -> Group:
    first = groups[0]
    differing = [name for name in first.given if any(getattr(each, name) != getattr(first, name) for each in groups)]
    return first.without(*differing)


def _screen(scout: Variant, tuner: Tuner) -> list[Pair]:
    """Read the input, and give the pairs that best explain the scout's errors."""
    # The sample sees a row's final features, among which those that are only for interactions have to be.
    layout = tuner.layout(scout._replace(features=scout.features.without("ignore_linear")))
    namespaces = Namespaces(layout)
    tuner.reads += 1
    _log.info(f"read {tuner.reads}: screening every pair")
    sample = _sample_errors(Pipeline(layout, new_model(scout.learning, layout)), tuner.training, namespaces)
    if not sample.rows:
        return []
    columns = {name: sample.column(namespace) for name, namespace in namespaces.ids.items()}
    errors = sample.errors()
    pairs = namespaces.pairs()
    del sample
    candidates = best_pairs(pairs, columns, errors, MOST_CROSSES, tuner.training.reading.parsers)
    _log.info(f"screened {counted(len(pairs), 'pair')} on {counted(len(errors.residuals), 'row')}")
    return candidates


def _sample_errors(pipeline: Pipeline, training: Training, namespaces: Namespaces) -> ResidualSample:
    """Have a new model learn the rows once."""
    trial = OnlineTrial(pipeline)
    model = trial.model
    shuffles = training.plan.shuffle
    sample = ResidualSample(model, pipeline.layout.name_bits)
    stream = training.rows.batches(pipeline.layout, model.target, training.reading)
    with contextlib.ExitStack() as files:
        passes = Passes(map(namespaces.note, stream), stream.counts, model.target, files, repeats=shuffles)
        trial.start_pass(1)
        with progress(passes.progress, trial.status) as update:
            for rows in passes.shuffled(model.settings.seed, 1) if shuffles else passes.batches():
                trial.learn(rows, Steps(), [sample])
                update()
    return sample


def _confirm(candidates: Sequence[Pair], scout: Variant, tuner: Tuner) -> Mapping[Pair, float | None]:
    """Read the input, and give the share by which each cross improves the scout's figure, or None if it diverges."""
    _log.info(f"read {tuner.reads + 1}: trying {counted(len(candidates), 'pair')}")
    crossed = {pair: _crossed(scout, [pair]) for pair in candidates}
    ranks = {result.variant: result.rank for result in tuner.compare([scout, *crossed.values()]).results}
    _, before = ranks[scout]
    gains: dict[Pair, float | None] = {}
    for pair, variant in crossed.items():
        has_failed, after = ranks[variant]
        gains[pair] = None if has_failed else (before - after) / (abs(before) or 1)
    return gains


def _crossed(variant: Variant, pairs: Sequence[Pair]) -> Variant:
    return variant._replace(features=variant.features.replace(cross=[*variant.features.cross, *pairs]).complete())


def _can_add(pair: Pair, layout: Layout) -> bool:
    """Whether a variant has both namespaces, and not yet their cross."""
    return all(map(layout.can_cross, pair)) and pair not in layout.features.cross
