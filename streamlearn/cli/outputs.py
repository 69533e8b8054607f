"""Refuses now, not after hours of work, an output that can't be written or would replace another file."""

from collections.abc import Sequence

from streamlearn.cli.given import Given
from streamlearn.errors import SettingsError
from streamlearn.files.endings import TABLE_ENDINGS, check_ending
from streamlearn.files.outputs import check_writable, is_stdout, refuse_overwrite
from streamlearn.labels.classes import Classes
from streamlearn.report.occupants import require_results_or_nothing

_READ = ("model_in", "baseline", "costs")
_WRITTEN = {
    "model_out": "-f",
    "predictions_out": "-p",
    "raw_out": "-r",
    "cache": "--cache",
    "plot": "--plot",
    "report": "--report",
    "checkpoint": "--checkpoint",
}
# These may replace the model that the run continues.
_MODELS = ("model_out", "checkpoint")


def check_endings(given: Given) -> None:
    """Refuse an output whose ending promises another format. This needs no file, so it comes first."""
    check_ending("-p", given.get("predictions_out"), TABLE_ENDINGS)
    check_ending("-r", given.get("raw_out"), TABLE_ENDINGS)
    check_ending("--report", given.get("report"), (".html", ".htm"))


def check_names(given: Given, inputs: Sequence[str]) -> None:
    """Refuse an output that names one of the inputs, or another output."""
    read = [given[name] for name in _READ if name in given]
    written: list[str] = []
    for name, option in _WRITTEN.items():
        if name in given:
            refuse_overwrite(option, given[name], [*inputs, *written, *([] if name in _MODELS else read)])
            written.append(given[name])
    if "plot" in given:
        from streamlearn.report.figure import check_plot

        check_plot(given["plot"])


def check_results(option: str, path: str, classes: Classes | None = None) -> None:
    """Refuse an output of results, which may be `classes`, if it holds anything else or can't be written."""
    require_results_or_nothing(option, path, classes.names if classes else ())
    check_writable(path)


def check_report(given: Given) -> None:
    """Refuse a --report that can't be written."""
    if "report" not in given:
        return
    if is_stdout(given["report"]):
        raise SettingsError("--report takes a file, since the figures go to stdout")
    check_results("--report", given["report"])


def saved_line(path: str | None) -> str:
    """The last line of a summary."""
    return "no model saved; -f FILE saves one" if path is None else f"model saved to {path}"
