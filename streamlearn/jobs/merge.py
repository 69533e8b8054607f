"""Joins pipelines that were trained apart."""

import logging
from collections.abc import Sequence

from streamlearn.errors import SettingsError
from streamlearn.features.names import Names
from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import require_trainable
from streamlearn.pipeline.record import Record
from streamlearn.profiles.profile import Profile
from streamlearn.settings.input import Schema
from streamlearn.settings.models import shown_name

# These describe a file. What they come to for the features is compared as the columns' kinds.
_MAY_DIFFER = {name for name, setting in Schema.declared.items() if setting.per_run or not setting.help}
# This changes only how later rows are learned.
_MAY_DIFFER.add("plain_steps")
_log = logging.getLogger(__name__)


def merge(pipelines: Sequence[Pipeline]) -> Pipeline:
    """The first pipeline, whose model has taken in the others'."""
    for pipeline in pipelines:
        require_trainable(pipeline)
    first, *others = pipelines
    for other in others:
        difference = _difference(first, other)
        if difference:
            raise SettingsError(f"{first.source} and {other.source} can't be merged: {difference}")
    if others:
        first.model.merge([other.model for other in others])
    if isinstance(first.model.classes, SeenClasses):
        first.model.classes.check(first.model.rows, first.layout.schema.positive, "the models")
    if others and first.settings_json().get("factors"):
        _log.warning("factors average well only after a short run from one shared model; compare the result with -i")
    names = [each.names for each in pipelines if each.names]
    record = Record.merged([each.record for each in pipelines])
    profile = Profile.merged([each.profile for each in pipelines])
    return first.replace(names=Names.merged(names) if names else None, checkpoint=None, record=record, profile=profile)


def _difference(first: Pipeline, second: Pipeline) -> str | None:
    commands = first.model.settings.command, second.model.settings.command
    if commands[0] != commands[1]:
        return f"'streamlearn {commands[0]}' and 'streamlearn {commands[1]}' made them"
    schemas = first.layout.schema, second.layout.schema
    if first.model.settings.family != second.model.settings.family:
        return "only one of them was imported from VW"
    if schemas[0].is_table != schemas[1].is_table:
        return f"{schemas[0].format} and {schemas[1].format} input give different features"
    theirs = second.settings_json()
    for name, ours in first.settings_json().items():
        if name not in _MAY_DIFFER and ours != theirs[name]:
            return f"one has {shown_name(name)} {ours!r}, and the other {theirs[name]!r}"
    if first.layout.is_fine != second.layout.is_fine:
        return "one has the fine rule for cells, and the other the coarse one"
    if schemas[0].is_table and schemas[0].plain_cells != schemas[1].plain_cells:
        return "one was begun by release 0.1.0, which reads some cells otherwise"
    if first.layout.is_fine and schemas[0].adopted != schemas[1].adopted:
        return "they have adopted different columns, or the same ones at different times"
    odd = first.layout.kinds.items() ^ second.layout.kinds.items()
    return f"they don't both use the column {min(odd)[0]!r} in the same way" if odd else None
