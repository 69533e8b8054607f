"""Evaluation: accumulate over the input, and then summarize, report and check the requirements."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.jobs.judging.accumulate import Accumulation
from streamlearn.jobs.judging.positives import check_positive
from streamlearn.metrics.ranking import Ranking
from streamlearn.metrics.requirements import Requirement
from streamlearn.metrics.scored import Problem
from streamlearn.readers.sources import expand
from streamlearn.report.endings import check_ending
from streamlearn.storage.atomic import STDOUT_NAMES, check_writable, open_output, refuse_overwrite
from streamlearn.storage.occupants import require_results_or_nothing

_PROMISED_ERROR = 1e-5
_log = logging.getLogger(__name__)


def evaluate(inputs: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """The figures of `--json`. For `options`, see `Accumulation`."""
    requirements = [Requirement.parse(text) for text in options.get("require", ())]
    if (report := options.get("report")) is not None:
        if report in STDOUT_NAMES:
            raise SettingsError("--report takes a file, since the figures go to stdout")
        check_ending("--report", report, (".html", ".htm"))
        files = [options[name] for name in ("model_in", "predictions_in", "baseline", "costs") if name in options]
        refuse_overwrite("--report", report, expand(inputs) + (expand(files) if files else []))
        require_results_or_nothing("--report", report)
        check_writable(report)
    accumulation = Accumulation(inputs, options)
    for requirement in requirements:
        requirement.check_names(accumulation.evaluation.summary())
    if "dask" in options:
        from streamlearn.cluster.sums import evaluate_in_shares

        evaluate_in_shares(accumulation, options)
    else:
        accumulation.run()
    evaluation, input_name = accumulation.evaluation, accumulation.stream.name
    summary = evaluation.summary()
    _check(accumulation, summary, options)
    if "require" in options:
        summary["requirements"] = [requirement.outcome(summary) for requirement in requirements]
    if report is not None:
        from streamlearn.report.evaluation_page import evaluation_page

        names = [options[name] for name in ("model_in", "predictions_in", "baseline") if name in options]
        page = evaluation_page(summary, evaluation.tallies, names, input_name, options.get("by"))
        with open_output(report) as sink:
            sink.write(page.encode(errors="backslashreplace"))
        _log.info(f"report saved to {report}")
    return summary


def _check(accumulation: Accumulation, summary: Mapping[str, Any], options: Mapping[str, Any]) -> None:
    evaluation, input_name = accumulation.evaluation, accumulation.stream.name
    if not summary["rows"]:
        raise DataError(f"no row of {input_name} has a label, a weight above 0 and a prediction")
    if evaluation.ignored:
        _log.warning(f"{evaluation.ignored:,} rows had no label or a weight of 0 and were not judged")
    if list(summary.get("slices", ())) == [""] and not accumulation.setup.schema.is_table:
        raise DataError(f"no row of {input_name} has the namespace {quote(options['by'])}, which --by names")
    if accumulation.positive is not None:
        check_positive(accumulation.positive, evaluation.labels_seen, input_name, is_given="positive" in options)
    if evaluation.problem is Problem.BINARY and summary["auc"] is not None:
        doubt = max(Ranking(tally.table).auc_doubt() for tally in evaluation.tallies)
        if doubt > _PROMISED_ERROR:
            _log.warning(f"many scores are too close together to be told apart, so the AUC may be off by {doubt:.1g}")
