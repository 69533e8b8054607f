"""Prediction: rows in, a prediction for each out."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.jobs.decisions import Policy, model_setup
from streamlearn.models.base import Model, Output
from streamlearn.models.decision import Decision, positive_class
from streamlearn.readers.labels import Labels
from streamlearn.readers.stream import Stream
from streamlearn.report.endings import TABLE_ENDINGS, check_ending
from streamlearn.report.predictions import is_table, label_header, open_predictions
from streamlearn.report.progress import progress
from streamlearn.storage.atomic import STDOUT_NAMES, refuse_overwrite
from streamlearn.storage.models import SavedModel


def predict(
    inputs: Sequence[str],
    options: Mapping[str, Any],
    model_in: str,
    predictions_out: str,
    *,
    probabilities: bool = False,
) -> Stream:
    """Each batch's predictions are written at once, so a service can send a line and wait for its answer.

    Returns the stream, for its counts.
    """
    check_ending("-p", predictions_out, TABLE_ENDINGS)
    setup, positive = model_setup(inputs, options, model_in)
    assert setup.saved
    setup.check_outputs(None, predictions_out)
    refuse_overwrite("-p", predictions_out, [options.get("costs")])
    model = setup.saved.model
    decision = _decision(Policy.from_options(options), model, positive)
    is_projection = model.output is Output.COORDINATES
    label = label_header(setup.schema) if is_projection and is_table(predictions_out) else None
    stream, batches = setup.open(Labels.ANY if label else unused_labels(setup.saved))
    on_screen = predictions_out in STDOUT_NAMES and os.isatty(1)
    with (
        open_predictions(
            predictions_out,
            setup.schema.tag_header,
            model,
            label=label,
            probabilities=probabilities,
            decision=decision,
            positive=None if decision else _positive_of_pair(model, positive),
        ) as write,
        contextlib.nullcontext(str) if on_screen else progress(stream) as update,
    ):
        for batch in batches:
            for part in model.parts(batch):
                write(part, model.predict(part))
            update()
    return stream


def unused_labels(saved: SavedModel) -> Labels:
    """How to read labels that predictions ignore. A line can't be parsed without them, and they may be words."""
    may_be_words = saved.model.classes or saved.model.output is Output.COORDINATES
    return Labels.ANY if may_be_words and not saved.schema.is_table else Labels.UNUSED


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
