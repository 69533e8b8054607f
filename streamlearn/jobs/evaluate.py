"""Evaluation: accumulate over the input, and then summarize and check the requirements."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from streamlearn.errors import DataError, counted, quote
from streamlearn.jobs.judging.accumulate import Accumulation
from streamlearn.jobs.judging.positives import check_positive
from streamlearn.jobs.judging.slices import in_time_order, require_values
from streamlearn.jobs.judging.subjects import Judging
from streamlearn.jobs.repeats import repeats_in
from streamlearn.metrics.evaluation import Evaluation
from streamlearn.metrics.ranking import Ranking
from streamlearn.metrics.requirements import Requirement
from streamlearn.metrics.scored import Problem
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading

_PROMISED_ERROR = 1e-5
_log = logging.getLogger(__name__)


def evaluate(
    judging: Judging,
    rows: Files,
    reading: Reading,
    requirements: Sequence[Requirement],
    run: Callable[[Accumulation], object] = Accumulation.run,
) -> tuple[dict[str, Any], Evaluation]:
    """The figures of --json, and the tallies behind them. `run` fills the evaluation, by default in this process."""
    accumulation = Accumulation(judging, rows, reading)
    evaluation = accumulation.evaluation
    for requirement in requirements:
        requirement.check_names(accumulation.summary() | {"already_learned_files": 0})
    run(accumulation)
    summary = accumulation.summary()
    _check(judging, evaluation, summary, rows.name)
    for warning in accumulation.watch.warnings() if accumulation.watch else ():
        _log.warning(warning)
    learned, learned_by_baseline = _learned(judging.subject, rows), _learned(judging.baseline, rows)
    if isinstance(judging.subject, Pipeline):
        summary["already_learned_files"] = len(learned)
    if requirements:
        summary["requirements"] = []
    for requirement in requirements:
        flattered = learned or (learned_by_baseline if requirement.uses_baseline else [])
        unless = f"{flattered[0]}, which only --allow-learned allows" if flattered else None
        summary["requirements"].append(requirement.outcome(summary, None if judging.allows_learned else unless))
    return summary, evaluation


def _learned(subject: object, rows: Files) -> list[str]:
    """A finding for each of the files that a model has learned, of which it also warns."""
    if not isinstance(subject, Pipeline):
        return []
    findings = [f"{repeat} by {subject.source}" for repeat in repeats_in(rows, subject.record, subject.layout)]
    if findings:
        more = f", as have {counted(len(findings) - 1, 'more file')}" if len(findings) > 1 else ""
        _log.warning(f"{findings[0]}{more}, so its figures are better than they would be on new rows")
    return findings


def _check(judging: Judging, evaluation: Evaluation, summary: dict[str, Any], input_name: str) -> None:
    if not summary["rows"]:
        raise DataError(f"no row of {input_name} has a label, a weight above 0 and a prediction")
    if evaluation.ignored:
        were = "was" if evaluation.ignored == 1 else "were"
        _log.warning(f"{counted(evaluation.ignored, 'row')} had no label or a weight of 0 and {were} not judged")
    if judging.by:
        require_values(judging.by, judging.layout, summary["slices"], input_name)
        summary["slices"] = in_time_order(summary["slices"])
    if judging.group:
        _check_groups(judging.group, summary, input_name)
    if judging.positive is not None:
        check_positive(judging.positive, evaluation.labels_seen, input_name, is_given=judging.is_positive_given)
    if evaluation.problem is Problem.BINARY and summary["auc"] is not None:
        doubt = max(Ranking(tally.table).auc_doubt() for tally in evaluation.tallies)
        if doubt > _PROMISED_ERROR:
            _log.warning(f"many scores are too close together to be told apart, so the AUC may be off by {doubt:.1g}")


def _check_groups(name: str, summary: dict[str, Any], input_name: str) -> None:
    if not summary["groups"]:
        raise DataError(f"no row of {input_name} has a value for {quote(name)}, which --group names")
    if summary["ungrouped_rows"]:
        rows = counted(summary["ungrouped_rows"], "row")
        _log.warning(f"the grouped figures leave out {rows} with no value for {quote(name)}")
