"""Trains every combination of some settings over one read of the data, and keeps the best."""

import contextlib
import itertools
import logging
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.features.spec import FeatureSpec
from streamlearn.jobs.fit import Contender, Fit
from streamlearn.jobs.outcome import check_outcome, counts, figures, summary
from streamlearn.jobs.setup import Setup
from streamlearn.models.gradient.model import GradientModel
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.models.memory import require_memory

MAX_TRIALS = 256
_log = logging.getLogger(__name__)

# For each option that is tried: each value as the user wrote it, and the settings that it stands for.
Grid = Mapping[str, Mapping[str, Mapping[str, Any]]]


def tune(inputs: Sequence[str], options: Mapping[str, Any], grid: Grid, model_out: str | None) -> dict[str, Any]:
    """The figures of `--json`, with the trials from best to worst."""
    started = time.monotonic()
    if (count := math.prod(map(len, grid.values()))) > MAX_TRIALS:
        raise SettingsError(f"--try gives {count:,} combinations, and the limit is {MAX_TRIALS}")
    setup = Setup(inputs, options, None)
    setup.check_outputs(model_out)
    if options.get("passes", 1) > 1 and not options.get("validate"):
        _log.warning(
            "without --validate, trials are ranked by their first pass, so overfitting in later ones is unseen"
        )
    trials = {
        Contender(features, GradientModel(settings, has_baseline=not features.noconstant)): tried
        for (features, settings), tried in _combinations(setup, grid).items()
    }
    with contextlib.ExitStack() as files:
        fit = Fit(setup, list(trials), files)
        require_memory(sum(each.model.memory_bytes for each in trials), "try fewer settings at once, or a smaller -b")
        fit.run(lambda: None)
        ranked = sorted(trials, key=_rank)
        best = ranked[0]
        if best.failure:
            raise best.failure
        saved = fit.result(best)
        check_outcome(fit.rows.stream, setup.schema, best, fit.spot_check)
        setup.save(saved)
    _log.info(summary(best, time.monotonic() - started, model_out))
    table = [{"options": trials[each], **figures(each)} for each in ranked]
    return counts(fit.rows.stream, best) | figures(best) | {"trials": table}


def _rank(trial: Contender) -> tuple[bool, float]:
    return bool(trial.failure), trial.progressive.value if trial.validation is None else trial.validation


def _combinations(setup: Setup, grid: Grid) -> dict[tuple[FeatureSpec, GradientSettings], dict[str, str]]:
    """A setting that only some combinations take, such as factors beside model=linear,fm, is left out of the rest."""
    everything = []
    for chosen in itertools.product(*grid.values()):
        options = dict(setup.options)
        for option, text in zip(grid, chosen, strict=True):
            for name, value in setup.normalized(grid[option][text]).items():
                options[name] = [*options.get(name, ()), *value] if isinstance(value, list | tuple) else value
        everything.append((dict(zip(grid, chosen, strict=True)), options))
    usable = {name for _, options in everything for name in options if GradientSettings.applies(name, options)}
    combinations: dict[tuple[FeatureSpec, GradientSettings], dict[str, str]] = {}
    for tried, options in everything:
        idle = {name for name in usable if not GradientSettings.applies(name, options)}
        kept = {name: value for name, value in options.items() if name not in idle}
        shown = {option: text for option, text in tried.items() if not idle & grid[option][text].keys()}
        combinations.setdefault((FeatureSpec.from_options(kept), GradientSettings.from_options(kept)), shown)
    return combinations
