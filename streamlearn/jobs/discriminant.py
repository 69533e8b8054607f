"""Trains a discriminant, chooses its regularization, and says when it needs more."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.features.schema import Kind
from streamlearn.jobs.classifiers import class_labels
from streamlearn.jobs.dense import column_remarks, dense_setup, listed
from streamlearn.jobs.one_pass import OnePass
from streamlearn.models.discriminant.model import Discriminant

_log = logging.getLogger(__name__)


def discriminant(
    inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None, model_out: str | None
) -> dict[str, Any]:
    """Returns the figures of `--json`."""
    if "bits" in options:
        raise SettingsError("-b is for hashed models; discriminant gives each feature a column of its own")
    if "validate" in options and model_in is None:
        options = {"kind": "rda", **options}
    setup = dense_setup(inputs, options, model_in)
    job = OnePass(Discriminant, setup, class_labels(setup.schema), model_out)
    job.learn()
    model = job.model
    best = model.validate(job.held_out()) if "validate" in options else None
    summary = model.derived()[0]
    shrinkage = f", alpha {model.alpha:g}" * (model.settings.kind == "rda")
    shrinkage += f", gamma {model.gamma:g}" * (model.gamma < 1)
    remarks = [f"{model.settings.kind} on {len(model.columns):,} columns{shrinkage}"]
    remarks += column_remarks(model.columns.names, summary.variances() == 0, summary.missing)
    figures = {"missing": int(summary.missing.sum()), "alpha": model.alpha, "gamma": model.gamma}
    if best is not None:
        remarks.append(f"validation accuracy {1 - best.error:.2%}, log loss {best.log_loss:.6f}")
        figures |= {"validation_accuracy": 1 - best.error, "validation_log_loss": best.log_loss}
    _advise(
        model, sum(kind in (Kind.CATEGORICAL, Kind.BIN) for kind in setup.schema.kinds(setup.features.bin).values())
    )
    return job.finish(remarks, figures)


def _advise(model: Discriminant, categories: int) -> None:
    """The indicators of a categorical column sum to 1, which is no reason for a warning."""
    rule, switch = model.derived()[1], "--kind rda --alpha 0.9"
    if rule.sphere.singular > categories:
        _log.warning(
            f"the pooled covariance is singular in {rule.sphere.singular:,} of {len(model.columns):,} directions: "
            "columns are constant or depend on others, or the rows are too few. "
            f"Regularize it with {f'{switch} ' * (model.settings.kind == 'qda')}--gamma 0.9, or with --validate"
        )
    if rule.singular.any():
        _log.warning(
            f"the covariance is singular within the class {listed(model.classes.names, rule.singular[0])}, "
            f"so the probabilities are unreliable. Regularize it with {switch}, or with --kind rda --validate"
        )
