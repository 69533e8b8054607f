"""Prediction: rows in, a prediction for each out."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.files.outputs import is_stdout
from streamlearn.jobs.policy import Policy
from streamlearn.labels.decisions import Decision, positive_class, same_class
from streamlearn.labels.target import Output, Target
from streamlearn.models.base import Linked, Model, Uncertain
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.profiles.watch import Watch
from streamlearn.readers.rows import Files, Rows
from streamlearn.readers.stream import Stream
from streamlearn.report.predictions import Write, is_table, open_predictions, open_scores
from streamlearn.report.progress import progress
from streamlearn.settings.input import Reading

_log = logging.getLogger(__name__)


class Presentation(NamedTuple):
    """What is written for a row."""

    policy: Policy = Policy()
    positive: str | None = None
    probabilities: bool = False
    uncertainty: bool = False
    # How many of the largest contributions to list.
    reasons: int = 0
    # How many of the likeliest classes to list.
    top: int = 0


def for_predicting(stored: Pipeline, recipe: Recipe, rows: Rows) -> tuple[Pipeline, str | None]:
    """The pipeline for these rows, and the positive class. A model that knows its classes leaves that to each run."""
    held, given = stored.layout.schema.positive, recipe.schema.positive
    is_open = stored.model.output is Output.CLASSES
    if is_open or (given is not None and same_class(given, held or "1")):
        recipe = recipe._replace(schema=recipe.schema.without("positive"))
    return recipe.adapt(stored, rows), given if is_open and given is not None else held


def predict(
    pipeline: Pipeline,
    rows: Rows,
    reading: Reading,
    presentation: Presentation,
    path: str,
    raw_path: str | None = None,
) -> Stream:
    """Write each batch's predictions at once, so that a service can send a line and wait for its answer.

    `raw_path` is for the scores before the link, and beside it `path` may be empty. Returns the stream, for its counts.
    """
    model, schema = pipeline.model, pipeline.layout.schema
    decision = _decision(presentation.policy, model, presentation.positive)
    keeps_labels = model.output is Output.COORDINATES and is_table(path) and schema.label_header is not None
    target = Target.ANY if keeps_labels else pipeline.unused_target
    reading = reading.for_scoring()
    stream = rows.batches(pipeline.layout, target, reading, named=presentation.reasons > 0)
    score = _scoring(pipeline, presentation, decision, reading.parsers)
    watch = Watch(pipeline.profile, pipeline.layout, finds_leaks=False)
    may_never_end = isinstance(rows, Files) and rows.has_pipe
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(_open_raw(pipeline, raw_path))] if raw_path else []
        if path:
            label = schema.label_header if keeps_labels else None
            writers.append(stack.enter_context(_open(pipeline, presentation, decision, path, label)))
        is_on_screen = any(each and is_stdout(each) for each in (path, raw_path)) and os.isatty(1)
        update: Callable[[], object] = str if is_on_screen else stack.enter_context(progress(stream.counts))
        for batch in stream:
            for scored in score(batch):
                for write in writers:
                    write(*scored)
            watch.add(batch)
            for warning in watch.news() if may_never_end else ():
                _log.warning(warning)
            update()
    for warning in watch.warnings():
        _log.warning(warning)
    return stream


def _open(
    pipeline: Pipeline, presentation: Presentation, decision: Decision | None, path: str, label: str | None
) -> contextlib.AbstractContextManager[Write]:
    return open_predictions(
        path,
        pipeline.layout.schema.tag_header,
        pipeline.model,
        label=label,
        probabilities=presentation.probabilities,
        top=presentation.top,
        decision=decision,
        positive=None if decision else _positive_of_pair(pipeline.model, presentation.positive),
        uncertainty=_uncertainty(pipeline) if presentation.uncertainty else None,
        reason_count=presentation.reasons,
    )


@contextlib.contextmanager
def _open_raw(pipeline: Pipeline, path: str) -> Iterator[Write]:
    model = pipeline.model
    scratch = Scratch()
    if not isinstance(model, Linked):
        raise SettingsError(f"-r needs a model of 'streamlearn train', and {pipeline.source} is not one")
    with open_scores(path, pipeline.layout.schema.tag_header, pipeline.model.classes) as write:
        yield lambda batch, predictions, reasons=None: write(batch, model.raw_scores(batch, scratch))


def _scoring(
    pipeline: Pipeline, presentation: Presentation, decision: Decision | None, threads: int
) -> Callable[[Batch], Iterator[tuple[Any, ...]]]:
    """What gives runs of a batch's rows with their predictions, and under --explain their reasons."""
    if not presentation.reasons:
        return pipeline.scorer(threads).scores
    # It needs pyarrow, which is slow to load.
    from streamlearn.jobs.reasons.explainer import Explainer

    positive = _positive_of_pair(pipeline.model, presentation.positive)
    return Explainer(pipeline, presentation.reasons, decision, positive).explained


def _uncertainty(pipeline: Pipeline) -> Callable[[Batch], Array]:
    if not isinstance(pipeline.model, Uncertain):
        raise SettingsError(
            f"--uncertainty needs a model of --optimizer bayes that isn't compact, and {pipeline.source} is not one"
        )
    return functools.partial(pipeline.model.deviations, scratch=Scratch())


def _positive_of_pair(model: Model, positive: str | None) -> int | None:
    """Two classes give the positive one's probability, whatever their names."""
    names = model.classes.names if model.classes and model.output is Output.CLASSES else []
    return positive_class(names, positive) if len(names) == 2 else None


def _decision(policy: Policy, model: Model, positive: str | None) -> Decision | None:
    if not policy.flags:
        return None
    if policy.costs and policy.threshold is not None:
        raise SettingsError("--costs and --threshold each choose the class; give one of them")
    if model.output is Output.PROBABILITY:
        return policy.for_probability(positive)
    if model.output is not Output.CLASSES:
        policy.refuse("the model predicts numbers")
    assert model.classes
    return policy.for_classes(model.classes.names, positive)
