"""Turns a binary model of VW 9 into a pipeline that scores and learns as VW does. docs/vw-models.md describes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.errors import SettingsError
from streamlearn.models.base import new_model
from streamlearn.models.online import FLOAT32_MAX
from streamlearn.models.vw import scoring
from streamlearn.models.vw.scoring import MEMORY
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.vw.clues import LOG_RANGE, Ftrl, evident_ftrl
from streamlearn.pipeline.vw.contents import Contents, blaming, read_contents
from streamlearn.pipeline.vw.options import Options
from streamlearn.pipeline.vw.translation import (
    Rule,
    class_weights_of,
    classes_of,
    descent_settings,
    ftrl_settings,
    layout_of,
)
from streamlearn.pipeline.vw_memory import VwMemory
from streamlearn.settings.vw_model import VW_LOSSES, VwSettings

# A model without state learns on as if each feature had had so many rows, with errors of the usual size.
_PRIOR_ROWS, _USUAL_SLOPE = 20, 0.5


def imported(path: str, *, loss: str | None = None, options: Sequence[str] = ()) -> Pipeline:
    """The pipeline for a VW model, as `vw -i PATH OPTIONS` would load it.

    `options` are words of a VW command line. Those that VW doesn't store are `options.UNSTORED_VALUES`; stored ones may
    be given too. With no loss, it is the one that the file shows, or else logistic for a range of ±50, or else squared.
    """
    words = [*options, *(["--loss_function", loss] if loss else [])]
    return pipeline_of(read_contents(path, is_sparse="--sparse_weights" in words), words)


def pipeline_of(contents: Contents, words: Sequence[str], *, is_loss_known: bool = True) -> Pipeline:
    """As `imported`, for a file that has been read. It may change the buckets of `contents`."""
    options = contents.options.plus(words)
    with blaming(contents.path):
        layout = layout_of(options)
        settings = _loss_settings(contents, options)
        settings |= _rule_settings(contents, options, settings["vw_loss"])
        complete = VwSettings(bits=contents.header.bits, is_loss_known=is_loss_known, **settings).complete()
        model = new_model(complete, layout)
        totals = _totals(contents, options, complete)
        _match_pulls(contents, complete)
    model.restore({"totals": totals, "indices": contents.indices, "buckets": contents.buckets})
    memory = VwMemory(options.kept(), float(totals[scoring.LOWEST]), float(totals[scoring.HIGHEST]))
    return Pipeline(layout, model, source=contents.path, vw=memory)


def _loss_settings(contents: Contents, options: Options) -> dict[str, Any]:
    has_log_range = (contents.header.lowest, contents.header.highest) == LOG_RANGE
    loss = options.last("loss_function") or contents.evident_loss or ("logistic" if has_log_range else "squared")
    if loss not in VW_LOSSES:
        raise SettingsError(f"the loss function {loss!r:.40} is not one of {', '.join(VW_LOSSES)}")
    classes = classes_of(options, contents.header)
    if len(classes or ()) != len(classes_of(contents.options, contents.header) or ()):
        raise SettingsError(f"it was not trained with --oaa {options.last('oaa')}")
    return {
        "loss": "softmax" if classes else loss,
        "vw_loss": loss,
        "classes": classes,
        "class_weight": class_weights_of(options),
        "quantile_tau": options.number("quantile_tau", 0.5) if loss == "quantile" else None,
        "link": options.last("link", "identity"),
        "has_fixed_range": loss in ("logistic", "poisson") or _names_range(options),
    }


def _rule_settings(contents: Contents, options: Options, loss: str) -> dict[str, Any]:
    counters = contents.counters
    # A blank model may have a weight for the constant.
    has_lost_state = not counters and len(contents.indices) > 1
    # The state is of use only to the rule that made it.
    rule = Rule.of(contents.options if counters else options)
    if rule.is_ftrl and ("ftrl_alpha" in options or not has_lost_state):
        return ftrl_settings(options, evident_ftrl(contents.buckets))
    if rule.is_ftrl:
        # Nothing tells FTRL's rate, which unlike the default rule's has to suit the size of the values.
        rule = Rule.of(Options())
    settings = descent_settings(rule, options, counters)
    if has_lost_state and rule.is_adaptive and rule.is_normalized:
        # VW takes a trained model for a blank one here, and its first steps undo much of what it knew.
        slope = (contents.header.highest - contents.header.lowest) / 3 if loss == "squared" else _USUAL_SLOPE
        settings["prior_squares"] = min(_PRIOR_ROWS * slope**2, 1e30)
    return settings


def _match_pulls(contents: Contents, settings: VwSettings) -> None:
    """Set FTRL's z so that it leads to each weight, which FTRL works out afresh at each step."""
    if settings.optimizer == "ftrl":
        ftrl = Ftrl(settings.learning_rate or 0, settings.ftrl_beta, settings.l1, settings.l2)
        contents.buckets[:, MEMORY] = ftrl.pulls(contents.buckets).clip(-FLOAT32_MAX, FLOAT32_MAX)


def _totals(contents: Contents, options: Options, settings: VwSettings) -> Array:
    header, counters = contents.header, contents.counters
    totals = np.zeros(scoring.TOTALS)
    totals[[scoring.CONTRACTION, scoring.LOWEST, scoring.HIGHEST]] = 1, header.lowest, header.highest
    counted = [scoring.TIME, scoring.NORM_WEIGHT, scoring.NORM_SUM]
    if counters:
        totals[counted] = counters.time, counters.norm_weight, counters.norm_sum
        totals[scoring.ROWS] = counters.examples
        return totals
    totals[counted] = settings.initial_t or 0
    # VW lets these options count only where the file has no counters.
    for place, name in ((scoring.LOWEST, "min_prediction"), (scoring.HIGHEST, "max_prediction")):
        totals[place] = options.number(name, float(totals[place]))
    if not -np.inf < totals[scoring.LOWEST] <= totals[scoring.HIGHEST] < np.inf:
        raise SettingsError("--min_prediction and --max_prediction leave no range")
    return totals


def _names_range(options: Options) -> bool:
    return "min_prediction" in options or "max_prediction" in options
