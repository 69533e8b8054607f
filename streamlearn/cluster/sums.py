"""The jobs whose shares add up exactly: the models that learn in one pass, and evaluation."""

import functools
from collections.abc import Mapping
from typing import Any

from streamlearn.batch import Batch
from streamlearn.cluster.job import files_of, open_job
from streamlearn.cluster.worker import Report, Rows, Share
from streamlearn.features.names import Names
from streamlearn.jobs.judging.accumulate import Accumulation
from streamlearn.jobs.setup import Setup
from streamlearn.models.base import Model
from streamlearn.models.classes import SeenClasses
from streamlearn.readers.stream import Stream
from streamlearn.settings import Settings


def learn_in_shares(setup: Setup, rows: Rows, stream: Stream, model: Model, names: Names | None) -> Names | None:
    """Add the input's rows to the model. Returns the names with the input's added."""
    work = functools.partial(_learn, rows, type(model), model.settings, names is not None)
    with open_job(setup) as job:
        for arrays, named, lone_places in filter(None, job.values(work, job.shares(), stream)):
            part = type(model).create(model.settings, rows.schema, rows.features)
            part.restore(arrays)
            if isinstance(part.classes, SeenClasses):
                part.classes.lone_places = lone_places
            model.merge([part])
            names = names and Names.merged([names, Names.restored(named)])
    return names


def evaluate_in_shares(whole: Accumulation, options: Mapping[str, Any]) -> None:
    """Fill the evaluation of `whole`, which has checked the options and has read no rows."""
    files = files_of(options)
    with open_job(whole.setup, list(files.values())) as job:
        for evaluation in job.values(functools.partial(_evaluate, {**options, **files}), job.shares(), whole.stream):
            whole.evaluation.merge(evaluation)


def _learn(rows: Rows, kind: type[Model], settings: Settings, has_names: bool, share: Share) -> Report:
    model, names = kind.create(settings, rows.schema, rows.features), Names() if has_names else None

    def learn(batch: Batch) -> None:
        model.learn(batch)
        if names:
            names.add(batch)

    report = rows.feed(share, learn)
    # A worker doesn't know how many lines came before its share.
    lone = dict.fromkeys(model.classes.lone_places, share.paths[0]) if isinstance(model.classes, SeenClasses) else {}
    report.value = (model.arrays(), names and names.arrays(), lone) if model.rows else None
    return report


def _evaluate(options: Mapping[str, Any], share: Share) -> Report:
    accumulation = Accumulation(share.paths, {**options, "span": share.span})
    evaluation = accumulation.run()
    return Report.of(accumulation.stream, evaluation)
