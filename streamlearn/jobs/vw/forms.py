"""Chooses the form that fits a model."""

from streamlearn.errors import SettingsError
from streamlearn.jobs.vw.classes import OneAgainstAll
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.form import Form
from streamlearn.jobs.vw.numbers import Numbers
from streamlearn.models.base import Linked
from streamlearn.pipeline.pipeline import Pipeline


def form_of(line: CommandLine, pipeline: Pipeline) -> Form:
    """`line` has recalled the model's flags."""
    schema, name = pipeline.layout.schema, pipeline.source
    if not isinstance(pipeline.model, Linked) or schema.is_table or schema.positive is not None:
        raise SettingsError(f"{name} was not trained online on VW's labels and lines, so use 'streamlearn predict'")
    if pipeline.model.classes:
        if "binary" in line:
            raise SettingsError("--binary is for one score, and --oaa gives one for each class")
        return OneAgainstAll(line, pipeline)
    if "oaa" in line:
        raise SettingsError(f"--oaa conflicts with {name}, which was trained without it")
    if "named_labels" in line:
        raise SettingsError("--named_labels needs --oaa")
    return Numbers(line, pipeline)
