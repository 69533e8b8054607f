"""Training: rows in, a model file and a summary out."""

import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.jobs.fit import Contender, Fit
from streamlearn.jobs.outcome import check_outcome, check_rows, counts, figures, summary
from streamlearn.jobs.setup import Setup
from streamlearn.jobs.spot_check import SpotCheck
from streamlearn.models.gradient.model import GradientModel
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.readers.stream import Stream
from streamlearn.report.figure import check_plot
from streamlearn.report.learning_curve import draw_learning_curve
from streamlearn.report.predictions import open_predictions

_log = logging.getLogger(__name__)


def train(
    inputs: Sequence[str],
    options: Mapping[str, Any],
    model_in: str | None = None,
    model_out: str | None = None,
    predictions_out: str | None = None,
) -> dict[str, Any]:
    """Learn from every row, and return the figures of `--json`. A run that fails changes no output file."""
    started = time.monotonic()
    if predictions_out is not None and options.get("shuffle"):
        raise SettingsError("-p writes in the input's order, which --shuffle doesn't keep; use predict afterwards")
    if predictions_out is not None and options.get("resume"):
        raise SettingsError("-p can't give the rows before a checkpoint, so it can't be used with --resume")
    setup = Setup(inputs, options, model_in)
    setup.check_outputs(model_out, predictions_out)
    if (plot := options.get("plot")) is not None:
        check_plot(plot)
    model = setup.continued(GradientModel) or GradientModel.create(
        GradientSettings.from_options(options), setup.schema, setup.features
    )
    contender = Contender(setup.features, model)

    def check(stream: Stream, spot_check: SpotCheck) -> None:
        # One batch of many, as `partial_fit` gives, says nothing of the labels or the model as a whole.
        if options.get("partial"):
            check_rows(stream, setup.schema, contender.progressive.rows)
        else:
            check_outcome(stream, setup.schema, contender, spot_check)

    with contextlib.ExitStack() as files:
        if "dask" in options:
            from streamlearn.cluster.rounds import Rounds

            rounds = Rounds(setup, contender)
            saved, stream, more = rounds.run(), rounds.stream, {"rounds": rounds.figures}
            check(stream, rounds.spot_check)
        else:
            fit, write = Fit(setup, [contender], files), None
            if predictions_out is not None:
                write = files.enter_context(open_predictions(predictions_out, setup.schema.tag_header, model))
            fit.run(lambda: check(fit.rows.stream, fit.spot_check), write)
            saved, stream, more = fit.result(contender), fit.rows.stream, {}
        setup.save(saved)
    if plot is not None:
        draw_learning_curve(plot, contender.progressive, contender.training_losses, contender.validation_losses)
    _log.info(summary(contender, time.monotonic() - started, model_out))
    return counts(stream, contender) | figures(contender) | more
