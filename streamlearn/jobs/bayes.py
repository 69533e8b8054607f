"""Trains naive Bayes."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.jobs.classifiers import class_labels
from streamlearn.jobs.one_pass import OnePass
from streamlearn.jobs.setup import Setup
from streamlearn.models.bayes.model import NaiveBayes
from streamlearn.models.bayes.settings import CELLS, BayesSettings

_log = logging.getLogger(__name__)


def train_bayes(
    inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None, model_out: str | None
) -> dict[str, Any]:
    if model_in is None:
        options = {**options, "cells": CELLS[BayesSettings.from_options(options).kind], "noconstant": True}
    setup = Setup(inputs, options, model_in)
    job = OnePass(NaiveBayes, setup, class_labels(setup.schema), model_out)
    job.learn()
    for doubt in job.model.doubts():
        _log.warning(doubt)
    return job.finish()
