"""Trains the classifiers that learn in one pass, and completes them: validation, a graph, and advice."""

import logging
from collections.abc import Iterator
from typing import Any

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.features.derive import Deriver
from streamlearn.features.layout import Kind, Layout
from streamlearn.jobs.columns import column_remarks, some_names
from streamlearn.jobs.learn import Outcome, learn
from streamlearn.jobs.runner import Runner, Training
from streamlearn.models.bayes.model import NaiveBayes
from streamlearn.models.discriminant.model import Discriminant
from streamlearn.models.neighbors.graph import TARGET_RECALL, index_class
from streamlearn.models.neighbors.model import Neighbors
from streamlearn.pipeline.pipeline import Pipeline

_MOST_NEIGHBORS_TRIED = 50
_log = logging.getLogger(__name__)


def train_bayes(pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
    """Train naive Bayes."""
    assert isinstance(pipeline.model, NaiveBayes)
    outcome = learn([pipeline], training, runner)
    for doubt in pipeline.model.doubts():
        _log.warning(doubt)
    return outcome


def train_discriminant(pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
    """Train a discriminant, choose its regularization on any held-out rows, and say when it needs more."""
    model = pipeline.model
    assert isinstance(model, Discriminant)
    outcome = learn([pipeline], training, runner)
    best = model.validate(_held_out(pipeline, training)) if training.held_out else None
    summary = model.derived()[0]
    method = [f"{model.settings.kind} on {len(model.columns):,} columns"]
    if model.settings.kind == "rda":
        method.append(f"alpha {model.alpha:g}")
    if model.gamma < 1:
        method.append(f"gamma {model.gamma:g}")
    remarks = [", ".join(method), *column_remarks(model.columns.names, summary.variances() == 0, summary.missing)]
    figures = {"missing": int(summary.missing.sum()), "alpha": model.alpha, "gamma": model.gamma}
    if best:
        remarks.append(f"validation accuracy {1 - best.error:.2%}, log loss {best.log_loss:.6f}")
        figures |= {"validation_accuracy": 1 - best.error, "validation_log_loss": best.log_loss}
    _warn_if_singular(model, pipeline.layout)
    return outcome.extended(remarks, figures)


def train_neighbors(pipeline: Pipeline, training: Training, runner: Runner, *, chooses_k: bool = False) -> Outcome:
    """Train k nearest neighbors, and score or choose k on any held-out rows."""
    model = pipeline.model
    assert isinstance(model, Neighbors)
    if model.settings.approximate:
        index_class()
    outcome = learn([pipeline], training, runner)
    remarks: list[str] = []
    figures: dict[str, Any] = {}
    if training.held_out:
        error = _validate_neighbors(model, _held_out(pipeline, training), chooses_k=chooses_k)
        figures = {"validation_rmse": error} if model.settings.regression else {"validation_accuracy": 1 - error}
        shown = f"RMSE {error:.6f}" if model.settings.regression else f"accuracy {1 - error:.2%}"
        remarks.append(f"--neighbors {model.settings.neighbors}, validation {shown}")
    if model.rows < model.settings.neighbors:
        _log.warning(f"the model has fewer rows than its {model.settings.neighbors} neighbors, so all of them vote")
    if model.settings.approximate:
        _log.info("building the graph")
        model.build_graph()
        figures["recall"] = recall = model.graph.recall if model.graph else 1.0
        remarks.append(f"search finds {recall:.1%} of the true neighbors")
        if recall < TARGET_RECALL:
            _log.warning(f"search finds only {recall:.1%} of the true neighbors; leave out --approximate")
    return outcome.extended(remarks, {"neighbors": model.settings.neighbors, **figures})


def _held_out(pipeline: Pipeline, training: Training) -> Iterator[Batch]:
    assert training.held_out
    layout = pipeline.layout.without_tags()
    return Deriver(layout).all(training.held_out.batches(layout, pipeline.model.target, training.reading))


def _validate_neighbors(model: Neighbors, batches: Iterator[Batch], *, chooses_k: bool) -> float:
    """The error of the model's k, or if k is to be chosen, of the least one that has the lowest."""
    errors = model.errors(batches, _MOST_NEIGHBORS_TRIED if chooses_k else model.settings.neighbors)
    if errors is None:
        raise DataError("no row of --validate has a label and a weight above 0")
    if not chooses_k:
        return float(errors[-1])
    model.set_neighbors(int(errors.argmin()) + 1)
    return float(errors.min())


def _warn_if_singular(model: Discriminant, layout: Layout) -> None:
    rule = model.derived()[1]
    to_rda = "--kind rda --alpha 0.9"
    # The indicators of a categorical column sum to 1, which is no reason for a warning.
    categories = sum(kind in (Kind.CATEGORICAL, Kind.BIN) for kind in layout.kinds.values())
    if rule.sphere.singular > categories:
        options = f"{to_rda} --gamma 0.9" if model.settings.kind == "qda" else "--gamma 0.9"
        _log.warning(
            f"the pooled covariance is singular in {rule.sphere.singular:,} of {len(model.columns):,} directions: "
            "columns are constant or depend on others, or the rows are too few. "
            f"Regularize it with {options}, or with --validate"
        )
    if rule.singular.any():
        _log.warning(
            f"the covariance is singular within the class {some_names(model.classes.names, rule.singular[0])}, "
            f"so the probabilities are unreliable. Regularize it with {to_rda}, or with --kind rda --validate"
        )
