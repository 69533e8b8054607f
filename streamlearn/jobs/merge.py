"""Joins model files that were trained apart."""

import logging
from collections.abc import Sequence
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.features.names import Names
from streamlearn.features.schema import OVERRIDABLE
from streamlearn.jobs.classifiers import check_classes
from streamlearn.jobs.outcome import saved_line
from streamlearn.models.classes import SeenClasses
from streamlearn.models.kinds import command_of
from streamlearn.report.endings import MODEL_ENDINGS, check_ending
from streamlearn.settings import flag
from streamlearn.storage.atomic import check_writable, same_file
from streamlearn.storage.live_model import LiveModel
from streamlearn.storage.models import SavedModel, load_model, save_model
from streamlearn.storage.occupants import require_model_or_nothing

_log = logging.getLogger(__name__)


def merge(paths: Sequence[str], model_out: str) -> dict[str, Any]:
    """The merged model describes its input as the first does. Returns the figures of `--json`."""
    check_ending("-f", model_out, MODEL_ENDINGS)
    require_model_or_nothing("-f", model_out)
    check_writable(model_out)
    first, others = load_model(paths[0]), []
    for path in paths[1:]:
        others.append(load_model(path))
        if difference := _difference(first, others[-1]):
            raise SettingsError(f"{paths[0]} and {path} can't be merged: {difference}")
    if others:
        first.model.merge([other.model for other in others])
    if isinstance(first.model.classes, SeenClasses):
        check_classes(first.model.classes, first.model.rows, first.schema, "the models")
    if others and first.options.get("factors"):
        _log.warning("factors average well only after a short run from one shared model; compare the result with -i")
    names = [each.names for each in (first, *others) if each.names]
    merged = first._replace(names=Names.merged(names) if names else None, checkpoint=None)
    replaced = [each for path, each in zip(paths, (first, *others), strict=True) if same_file(path, model_out)]
    if replaced:
        LiveModel(model_out, replaced[0].checksum).save(merged)
    else:
        save_model(merged, model_out)
    _log.info(f"merged {len(paths):,} models of {first.model.rows:,} rows in all\n{saved_line(model_out)}")
    return {"models": len(paths), "rows": first.model.rows}


def _difference(first: SavedModel, second: SavedModel) -> str | None:
    if first.model.kind != second.model.kind:
        return " and ".join(f"'streamlearn {command_of(each.model.kind)}'" for each in (first, second)) + " made them"
    if first.schema.is_table != second.schema.is_table:
        return f"{first.schema.format} and {second.schema.format} input give different features"
    theirs = second.options
    for name, ours in first.options.items():
        if name not in (*OVERRIDABLE, "columns", "unused", "lists", "cells") and ours != theirs[name]:
            return f"one has {flag(name)} {ours!r}, and the other {theirs[name]!r}"
    columns, other_columns = (each.schema.kinds(each.features.bin).items() for each in (first, second))
    if odd := columns ^ other_columns:
        return f"they don't both use the column {min(odd)[0]!r} in the same way"
    return None
