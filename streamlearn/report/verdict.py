"""What an evaluation comes to, in a sentence and a few findings."""

from collections.abc import Iterator
from typing import NamedTuple

from streamlearn.errors import counted
from streamlearn.metrics.intervals import figure_intervals
from streamlearn.report.evaluation_tables import OWN_LOSSES, Summary, difference_verdict, shown, title_of

_MOST_COLUMNS = 5
# A smaller miss in the calibration is of no concern, however sure it is.
_CALIBRATION_MARGIN = 0.05


class Verdict(NamedTuple):
    """`tone` is good, doubtful or bad."""

    tone: str
    sentence: str
    findings: list[str]


def verdict(summary: Summary) -> Verdict:
    """The gates decide it. Without any, the comparison with a baseline does, or else that with a constant."""
    doubts = list(_doubts(summary))
    judgements = [*_by_gates(summary), *_by_baseline(summary), *_by_constant(summary)]
    (tone, sentence), *others = judgements or [("doubtful", "Nothing here shows whether the predictions are good.")]
    if tone == "good" and (doubts or any(its_tone == "bad" for its_tone, _ in others)):
        tone = "doubtful"
    return Verdict(tone, sentence, [*doubts, *(text for _, text in others)])


def _by_gates(summary: Summary) -> Iterator[tuple[str, str]]:
    gates = summary.get("requirements", ())
    unmet = sum(not gate["met"] for gate in gates)
    if unmet:
        yield "bad", f"Fails {unmet} of {len(gates)} gates." if len(gates) > 1 else "Fails its gate."
    elif gates:
        yield "good", f"Passes all {len(gates)} gates." if len(gates) > 1 else "Passes its gate."


def _by_baseline(summary: Summary) -> Iterator[tuple[str, str]]:
    comparison = summary.get("comparison", {})
    for name in (*OWN_LOSSES, "log_loss", "rmse", "auc", "accuracy"):
        if comparison.get(name):
            words = difference_verdict(name, comparison[name])
            tone = {"better": "good", "worse": "bad"}.get(words, "doubtful")
            sentence = f"{words.capitalize()} {'from' if tone == 'doubtful' else 'than'} the baseline"
            yield tone, f"{sentence}: the {title_of(name)} differs by {comparison[name]['difference']:+.3g}."
            return


def _by_constant(summary: Summary) -> Iterator[tuple[str, str]]:
    if summary.get("d2") is not None:
        gain = summary["d2"]
        title = title_of(next(name for name in OWN_LOSSES if name in summary))
    elif summary.get("normalized_entropy") is not None:
        gain = 1 - summary["normalized_entropy"]
        title = "log loss"
    elif summary.get("constant_rmse"):
        gain = 1 - summary["rmse"] / summary["constant_rmse"]
        title = "RMSE"
    elif summary.get("auc") is not None:
        is_clear = figure_intervals(summary)["auc"][0] > 0.5
        words = "better than" if is_clear else "no better than"
        yield "good" if is_clear else "bad", f"Ranks {words} chance, with an AUC of {summary['auc']:.3f}."
        return
    else:
        return
    if gain > 0:
        yield "good", f"Better than a constant, with a {title} that is {gain:.1%} lower."
    else:
        yield "bad", f"No better than a constant, with a {title} that is {-gain:.1%} higher."


def _doubts(summary: Summary) -> Iterator[str]:
    if summary.get("already_learned_files"):
        files = counted(summary["already_learned_files"], "file")
        yield f"The model has learned rows of {files} here, which flatters it."
    problems = [(name, each["problem"]) for name, each in summary.get("columns", {}).items() if each.get("problem")]
    yield from (f"The column {shown(name)} {problem}." for name, problem in problems[:_MOST_COLUMNS])
    if len(problems) > _MOST_COLUMNS:
        yield f"{counted(len(problems) - _MOST_COLUMNS, 'more column')} look broken."
    low, high = figure_intervals(summary).get("calibration", (1, 1))
    if low > 1 + _CALIBRATION_MARGIN or high < 1 - _CALIBRATION_MARGIN:
        yield f"It predicts {summary['calibration']:.2f} times as many positives as there were."
