"""What a finished training run says about itself."""

import logging
from typing import Any

from streamlearn.errors import DataError, quote
from streamlearn.features.schema import Schema
from streamlearn.jobs.fit import Contender
from streamlearn.jobs.spot_check import SpotCheck
from streamlearn.readers.stream import Stream

# On fewer rows than this, a sound model can lose to a constant that was chosen with hindsight.
_ROWS_TO_JUDGE = 1000
# As multiples of a constant's loss.
_WORSE, _FAR_WORSE = 1.1, 1.5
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


def check_outcome(stream: Stream, schema: Schema, contender: Contender, spot_check: SpotCheck) -> None:
    """Also refuse a model that is known to be bad, and warn of one that may be."""
    loss, settings = contender.progressive, contender.model.settings
    check_rows(stream, schema, loss.rows)
    if contender.is_new and schema.positive is not None and not loss.class_weights[1]:
        raise DataError(f"no label in {stream.name} is {quote(schema.positive)}, which --positive names")
    if isinstance(settings.batch_size, int) and settings.batch_size > loss.rows * contender.passes:
        _log.warning(f"--batch-size {settings.batch_size} is more than the rows read; 'all' makes a pass one step")
    for warning in spot_check.narrow_features(contender.features, schema):
        _log.warning(warning)
    if not loss.constant:
        _log.warning(f"every label in {stream.name} is the same")
        return
    learned_badly = loss.rows >= _ROWS_TO_JUDGE and contender.latest.value > 1.25 * loss.constant
    failure = spot_check.failure(contender.model, contender.features, schema, _WORSE)
    advice = "-l may be too high" if settings.learning_rate else "aggregated rows need --shuffle and several --passes"
    # Either sign alone can come from drift, and so can both in a model that learned other rows first.
    is_judged = contender.is_new and contender.best_pass in (0, contender.passes)
    if learned_badly and is_judged and spot_check.failure(contender.model, contender.features, schema, _FAR_WORSE):
        raise DataError(f"{failure}, so it is not saved; {advice}")
    if failure:
        _log.warning(f"{failure}; unless the rows have drifted, {advice}")
    elif learned_badly:
        _log.warning(f"the {loss.name} {contender.latest.value:.4g} is well above a constant's {loss.constant:.4g}")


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
