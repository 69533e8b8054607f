"""Trains k nearest neighbors, and chooses k on held-out rows."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.classifiers import class_labels
from streamlearn.jobs.dense import dense_setup
from streamlearn.jobs.one_pass import OnePass
from streamlearn.models.neighbors.graph import TARGET_RECALL, index_class
from streamlearn.models.neighbors.model import Neighbors
from streamlearn.models.neighbors.settings import NeighborSettings
from streamlearn.readers.labels import Labels

_MOST_TRIED = 50
_log = logging.getLogger(__name__)


def train_neighbors(
    inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None, model_out: str | None
) -> dict[str, Any]:
    if "bits" in options:
        raise SettingsError("-b is for hashed models; knn gives each feature a column of its own")
    setup = dense_setup(inputs, options, model_in)
    continued = setup.continued(Neighbors)
    settings = continued.settings if continued else NeighborSettings.from_options(options)
    if settings.approximate:
        index_class()
    job = OnePass(Neighbors, setup, Labels.NUMBER if settings.regression else class_labels(setup.schema), model_out)
    job.learn()
    model, remarks = job.model, []
    figures: dict[str, Any] = {}
    if options.get("validate"):
        error = _validate(job, options.get("neighbors"))
        shown = f"RMSE {error:.6f}" if settings.regression else f"accuracy {1 - error:.2%}"
        remarks.append(f"--neighbors {model.settings.neighbors}, validation {shown}")
        figures |= {"validation_rmse": error} if settings.regression else {"validation_accuracy": 1 - error}
    if model.rows < model.settings.neighbors:
        _log.warning(f"the model has fewer rows than its {model.settings.neighbors} neighbors, so all of them vote")
    if settings.approximate:
        _log.info("building the graph")
        model.build_graph()
        figures["recall"] = recall = model.graph.recall if model.graph else 1.0
        remarks.append(f"search finds {recall:.1%} of the true neighbors")
        if recall < TARGET_RECALL:
            _log.warning(f"search finds only {recall:.1%} of the true neighbors; leave out --approximate")
    return job.finish(remarks, {"neighbors": model.settings.neighbors, **figures})


def _validate(job: OnePass[Neighbors], given: int | None) -> float:
    """Unless k is given, keep the least k that has the lowest error. Returns the error."""
    errors = job.model.errors(job.held_out(), given or _MOST_TRIED)
    if errors is None:
        raise DataError("no row of --validate has a label and a weight above 0")
    if given:
        return float(errors[-1])
    job.model.set_neighbors(int(errors.argmin()) + 1)
    return float(errors.min())
