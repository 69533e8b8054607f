"""Training: rows in, a model file and a summary out."""

import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import DataError, quote
from streamlearn.features.schema import Schema
from streamlearn.jobs.setup import Setup
from streamlearn.metrics.progressive import ProgressiveLoss
from streamlearn.models.gradient import GradientModel
from streamlearn.models.settings import GradientSettings
from streamlearn.readers.labels import Labels
from streamlearn.readers.stream import Stream
from streamlearn.report.predictions import open_predictions
from streamlearn.report.progress import progress
from streamlearn.storage.atomic import check_writable, refuse_overwrite
from streamlearn.storage.models import SavedModel, save_model

# On fewer rows than this, a sound model can lose to a constant that was chosen with hindsight.
_ROWS_TO_JUDGE = 1000
_log = logging.getLogger(__name__)


def train(
    inputs: Sequence[str],
    options: Mapping[str, Any],
    model_in: str | None = None,
    model_out: str | None = None,
    predictions_out: str | None = None,
) -> dict[str, Any]:
    """Learn from every row, and return the figures of `--json`. On any failure, no output file changes."""
    started = time.monotonic()
    setup = Setup(inputs, options, model_in)
    if setup.saved:
        model = setup.saved.model
    else:
        model = GradientModel(GradientSettings.from_options(options), has_baseline=not setup.features.noconstant)
    refuse_overwrite("-f", model_out, setup.paths)
    refuse_overwrite("-p", predictions_out, [*setup.paths, model_in, model_out])
    if model_out is not None:
        check_writable(model_out)

    loss = ProgressiveLoss(model.loss)
    stream, batches = setup.open(Labels.BINARY)
    with contextlib.ExitStack() as outputs:
        if predictions_out is not None:
            write = outputs.enter_context(open_predictions(predictions_out, setup.schema.tag_header))
        with progress(stream, lambda: f"log loss {loss.mean:.6f}" if loss.rows else "") as update:
            for batch in batches:
                predictions = model.learn(batch)
                loss.add(batch, predictions)
                if predictions_out is not None:
                    write(batch, predictions)
                update()
        _check_outcome(stream, setup.schema, loss, model)
        if model_out is not None:
            save_model(SavedModel(setup.schema, setup.features, model), model_out)

    _log.info(
        f"learned from {loss.rows:,} rows in {time.monotonic() - started:.1f} s, {loss.positive_share:.2%} positive\n"
        f"progressive log loss {loss.mean:.6f} (a constant scores {loss.constant_loss:.6f})\n"
        f"learning rate {model.rate:.3g}{'' if model.settings.learning_rate else ' (self-tuned)'}\n"
        + (f"model saved to {model_out}" if model_out is not None else "no model saved; -f FILE saves one")
    )
    return {"rows": stream.rows, "skipped": stream.skipped, "learned": loss.rows, "log_loss": loss.mean}


def _check_outcome(stream: Stream, schema: Schema, loss: ProgressiveLoss, model: GradientModel) -> None:
    hint = "; a label needs a space after it, as in '1 |a x'" * (schema.format == "vw")
    if not stream.rows:
        raise DataError(f"{stream.name} has no rows to learn from")
    if loss.mean is None:
        raise DataError(f"no row of {stream.name} has a label and a weight above 0{hint}")
    if loss.rows < stream.rows:
        _log.warning(f"{stream.rows - loss.rows:,} rows had no label or a weight of 0 and were not learned{hint}")
    if schema.positive is not None and not loss.positive_share:
        _log.warning(f"no label in {stream.name} is {quote(schema.positive)}, which --positive names")
    elif not loss.constant_loss:
        _log.warning(f"every label in {stream.name} is {'positive' if loss.positive_share else 'negative'}")
    elif loss.rows >= _ROWS_TO_JUDGE and loss.mean > 1.25 * loss.constant_loss:
        advice = "; -l may be too high" if model.settings.learning_rate else ""
        _log.warning(f"the log loss {loss.mean:.4g} is well above a constant's {loss.constant_loss:.4g}{advice}")
