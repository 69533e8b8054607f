"""From the options of `evaluate` to its job's objects, and from its figures to the report."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from streamlearn.cli.given import Given
from streamlearn.cli.inputs import dask_of, policy_of, recipe_of, rows_of, shared_model
from streamlearn.cli.outputs import check_endings, check_names, check_report
from streamlearn.files.listing import list_sources
from streamlearn.files.sources import display_name
from streamlearn.jobs.evaluate import evaluate
from streamlearn.jobs.judging.accumulate import Accumulation
from streamlearn.jobs.judging.subjects import Judging, PredictionsFile
from streamlearn.losses.protocol import loss_of
from streamlearn.metrics.requirements import Requirement
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import Learning
from streamlearn.settings.lists import LOSS_SHAPES


def evaluate_as_given(given: Given) -> dict[str, Any]:
    """Evaluate, write any report, and return the figures of --json."""
    check_endings(given)
    requirements = [Requirement.parse(text) for text in given.get("require", ())]
    judging, rows = _judging(given)
    summary, evaluation = evaluate(judging, rows, given.settings(Reading), requirements, _way_to_run(given))
    if "report" in given:
        from streamlearn.report.evaluation_page import write_page

        names = [given[name] for name in ("model_in", "predictions_in", "baseline") if name in given]
        write_page(given["report"], summary, evaluation.tallies, names, rows.name, judging.by)
    return summary


def _judging(given: Given) -> tuple[Judging, Files]:
    recipe, by = recipe_of(given), given.get("by")
    if "model_in" in given:
        stored = shared_model(given, "model_in")
        rows = rows_of(given, stored)
        _check_report(given, rows.paths)
        judging = Judging.of_model(stored, recipe, rows, by)
    else:
        rows, file = rows_of(given, None), _predictions_file(given)
        _check_report(given, [*rows.paths, *(source.path for source in file.sources)])
        judging = Judging.of_file(file, recipe, rows, given.settings(Reading), by)
    if "baseline" in given:
        judging = judging.against(shared_model(given, "baseline"), recipe.schema, rows)
    if "group" in given:
        judging = judging.grouped_by(given["group"])
    charts, importance = "report" in given, "importance" in given
    judging = dataclasses.replace(
        judging, charts=charts, importance=importance, allows_learned="allow_learned" in given
    )
    return dataclasses.replace(judging, policy=policy_of(given)), rows


def _predictions_file(given: Given) -> PredictionsFile:
    path = given["predictions_in"]
    loss = loss_of(given.settings(Learning).complete()) if given.keys() & {"loss", *LOSS_SHAPES} else None
    return PredictionsFile(
        display_name(path), list_sources([path]), given.get("prediction_column"), loss, "link" in given
    )


def _check_report(given: Given, inputs: list[str]) -> None:
    check_names(given, inputs)
    check_report(given)


def _way_to_run(given: Given) -> Callable[[Accumulation], object]:
    if "dask" not in given:
        return Accumulation.run
    from streamlearn.cluster.evaluate import evaluate_in_shares

    return functools.partial(evaluate_in_shares, dask_of(given))
