"""From --by, --require, --baseline and --report to the backtest of a run that learns."""

from streamlearn.cli.given import Given
from streamlearn.errors import SettingsError
from streamlearn.jobs.backtest import Backtest
from streamlearn.jobs.judging.predictors import ModelPredictor, Predictor, baseline_predictor
from streamlearn.jobs.judging.slices import Slicer
from streamlearn.jobs.runner import Training
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.pipeline.storage import load
from streamlearn.readers.rows import Files
from streamlearn.settings.base import flag
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import ModelSettings

_WAY_OUT = "--require can still test rows, the loss, normalized_entropy, r2 and the columns"


def backtest_of(given: Given, pipeline: Pipeline, training: Training, *, needs_baseline: bool) -> Backtest:
    """The backtest of `train`. Without --baseline, the baseline is the model of -i as it was before the run."""
    for name in ("dask", "checkpoint"):
        if name in given:
            raise SettingsError(
                f"a backtest needs one process to see every row, which {flag(name)} doesn't promise; {_WAY_OUT}"
            )
    baseline: Predictor | None = None
    if "baseline" in given:
        baseline = _named_baseline(given, pipeline, training)
    elif needs_baseline and pipeline.model.rows:
        frozen = pipeline.with_arrays(pipeline.model.arrays())
        baseline = ModelPredictor(frozen.replace(source=given["model_in"]))
    if baseline and training.plan.shuffle and "baseline" in given:
        raise SettingsError("--baseline reads the rows in their order, so it can't be used with --shuffle")
    slicer = Slicer(given["by"], pipeline.layout, training.rows) if "by" in given else None
    return Backtest(slicer, baseline, charts="report" in given)


def _named_baseline(given: Given, pipeline: Pipeline, training: Training) -> Predictor:
    assert isinstance(training.rows, Files)
    asked = given.settings(Schema)
    of_the_file = asked.without(*(name for name in asked.given if not Schema.declared[name].per_run))
    recipe = Recipe(of_the_file.replace(tag=None), Features(), ModelSettings())
    baseline = recipe.adapt(load(given["baseline"]), training.rows)
    return baseline_predictor(baseline, pipeline.layout, training.rows, training.reading)
