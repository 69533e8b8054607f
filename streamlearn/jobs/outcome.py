"""What a finished training run says about itself."""

import logging
from typing import Any

from streamlearn.errors import DataError, quote
from streamlearn.features.schema import Schema
from streamlearn.jobs.fit import Contender
from streamlearn.readers.stream import Stream

# On fewer rows than this, a sound model can lose to a constant that was chosen with hindsight.
_ROWS_TO_JUDGE = 1000
_log = logging.getLogger(__name__)


def check_rows(stream: Stream, schema: Schema, learned: int) -> None:
    """Refuse a run that learned nothing, and warn of rows that it passed over."""
    hint = "; a label needs a space after it, as in '1 |a x'" * (schema.format == "vw")
    if not stream.rows:
        raise DataError(f"{stream.name} has no rows to learn from")
    if not learned:
        raise DataError(f"no row of {stream.name} has a label and a weight above 0{hint}")
    if learned < stream.rows:
        _log.warning(f"{stream.rows - learned:,} rows had no label or a weight of 0 and were not learned{hint}")


def check_outcome(stream: Stream, schema: Schema, contender: Contender) -> None:
    """Also warn of a result that looks wrong."""
    loss, settings = contender.progressive, contender.model.settings
    check_rows(stream, schema, loss.rows)
    if isinstance(settings.batch_size, int) and settings.batch_size > loss.rows * contender.passes:
        _log.warning(f"--batch-size {settings.batch_size} is more than the rows read; 'all' makes a pass one step")
    if schema.positive is not None and not loss.class_weights[1]:
        _log.warning(f"no label in {stream.name} is {quote(schema.positive)}, which --positive names")
    elif not loss.constant:
        _log.warning(f"every label in {stream.name} is the same")
    elif loss.rows >= _ROWS_TO_JUDGE and contender.latest.value > 1.25 * loss.constant:
        advice = "; -l may be too high" if settings.learning_rate else ""
        _log.warning(
            f"the {loss.name} {contender.latest.value:.4g} is well above a constant's {loss.constant:.4g}{advice}"
        )


def figures(contender: Contender) -> dict[str, Any]:
    """A contender's part of `--json`."""
    loss = contender.progressive
    found = {loss.key: None if contender.failure else loss.value, "passes": contender.passes}
    if contender.validation is not None:
        found |= {"best_pass": contender.best_pass, f"validation_{loss.key}": contender.validation}
    return found


def counts(stream: Stream, contender: Contender) -> dict[str, Any]:
    return {"rows": stream.rows, "skipped": stream.skipped, "learned": contender.progressive.rows}


def summary(contender: Contender, seconds: float, model_out: str | None) -> str:
    loss, model = contender.progressive, contender.model
    labels = f", {len(model.classes.names)} classes" if model.classes else ""
    if model.settings.loss == "logistic":
        labels = f", {loss.class_weights[1] / loss.class_weights.sum():.2%} positive"
    lines = [
        f"learned from {loss.rows:,} rows in {seconds:.1f} s{labels}",
        f"progressive {loss.name} {loss.value:.6f} (a constant scores {loss.constant:.6f})",
        f"learning rate {model.rate:.3g}{'' if model.settings.learning_rate else ' (self-tuned)'}",
    ]
    if contender.validation is not None:
        lines.append(
            f"kept pass {contender.best_pass} of {contender.passes}, validation {loss.name} {contender.validation:.6f}"
        )
    return "\n".join([*lines, saved_line(model_out)])


def saved_line(model_out: str | None) -> str:
    return f"model saved to {model_out}" if model_out is not None else "no model saved; -f FILE saves one"
