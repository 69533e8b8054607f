"""A model's parameters with their features' names: all of them, or the strongest."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn.errors import ModelError, SettingsError, quote
from streamlearn.features.groups import PAIRED
from streamlearn.features.layout import no_such_column
from streamlearn.features.names import Named, Names
from streamlearn.models.online import OnlineModel
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.settings.learning import CompactSettings
from streamlearn.settings.spelling import column_name

_log = logging.getLogger(__name__)


def exported(pipeline: Pipeline, column: str | None) -> dict[str, Array]:
    """The columns of `model export`."""
    if column is None and not pipeline.model.is_exportable:
        raise ModelError(
            f"{pipeline.source} has a network, which a table of weights can't hold, so an export would score rows "
            "wrongly; --column still gives one column's weights and factors"
        )
    columns = _named_parameters(pipeline, column)
    columns.pop("shared_with", None)
    return columns


def top(pipeline: Pipeline, column: str | None, count: int) -> list[dict[str, Any]]:
    """The features of `model top --json`, strongest first."""
    columns = _named_parameters(pipeline, column)
    path, command = pipeline.source, pipeline.model.settings.command
    is_online = isinstance(pipeline.model, OnlineModel)
    measure = "weight" if is_online and "strength" not in columns else "strength"
    if measure not in columns:
        raise ModelError(f"{path} was made by 'streamlearn {command}', which doesn't rank features; try 'model export'")
    sizes = np.nan_to_num(abs(columns[measure]))
    if is_online:
        sizes[columns["index"] < 0] = 0
    rows = np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]
    if "index" in columns:
        if not pipeline.names and (columns["index"][rows] >= 0).any():
            _log.warning(_no_names(pipeline))
        columns["index"] = np.where(columns["index"] < 0, np.array(None), columns["index"])
    measures = ("weight", "strength") if is_online else (measure,)
    shown = [name for name in (*measures, "index", "class", "name", "times", "shared_with") if name in columns]
    return [
        dict(zip(shown, row, strict=True))
        for row in zip(*(columns[name][rows].tolist() for name in shown), strict=True)
    ]


def _no_names(pipeline: Pipeline) -> str:
    if isinstance(pipeline.model.settings, CompactSettings):
        return f"{pipeline.source} holds no feature names; to keep them, give --names to 'train' and to 'model compact'"
    command = f"'streamlearn {pipeline.model.settings.command}'"
    return f"{pipeline.source} holds no feature names; to keep them, give --names to {command}, with or without -i"


def _named_parameters(pipeline: Pipeline, column: str | None) -> dict[str, Array]:
    """With `column`, a row for each of its named features, so features that share a bucket repeat its numbers."""
    columns = pipeline.model.parameters()
    if column is None:
        return _with_bucket_names(pipeline, columns) if "index" in columns else columns
    if "index" not in columns:
        raise SettingsError(f"--column is for models of hashed features, and {pipeline.source} is not one")
    if not pipeline.names:
        raise ModelError(_no_names(pipeline))
    named = _in_column(pipeline, pipeline.names.named(), column)
    classes, features, rows = zip(*_matches(pipeline, named, columns["index"]), strict=True)
    found = {"name": named.texts[np.concatenate(features)]}
    if pipeline.model.class_offsets:
        found["class"] = np.repeat(np.array(classes, object), list(map(len, rows)))
    taken = np.concatenate(rows)
    return found | {name: values[taken] for name, values in columns.items() if name not in found}


def _in_column(pipeline: Pipeline, named: Named, column: str) -> Named:
    """The most frequent first."""
    if pipeline.layout.schema.is_table:
        column = column_name(column)
        if column not in pipeline.layout.kinds:
            raise SettingsError(f"--column: {no_such_column(column, pipeline.layout.kinds)}")
    layout = pipeline.layout
    chosen = np.flatnonzero(named.namespaces & layout.name_bits | PAIRED == layout.namespace_of(column))[::-1]
    if not chosen.size:
        raise SettingsError(f"--column: the model names no feature of a column or namespace {quote(column)}")
    return Named._make(array[chosen] for array in named)


def _with_bucket_names(pipeline: Pipeline, columns: dict[str, Array]) -> dict[str, Array]:
    """A bucket goes by its most frequent feature."""
    named = (pipeline.names or Names()).named()
    indices = columns["index"]
    names = np.array(columns.get("name", np.full(len(indices), None)), object)
    classes = np.array(columns.get("class", np.full(len(indices), None)), object)
    leaders, sharers = np.full(len(indices), -1), np.zeros(len(indices), np.int64)
    for class_name, features, rows in _matches(pipeline, named, indices):
        np.add.at(sharers, rows, 1)
        np.maximum.at(leaders, rows, features)
        leads = leaders[rows] == features
        names[rows[leads]], classes[rows[leads]] = named.texts[features[leads]], class_name
    found = {"name": names} | ({"class": classes} if pipeline.model.class_offsets else {})
    rest = {name: values for name, values in columns.items() if name not in found}
    return found | rest | {"shared_with": np.maximum(sharers - 1, 0)}


def _matches(pipeline: Pipeline, named: Named, indices: Array) -> Iterator[tuple[str | None, Array, Array]]:
    """For each class that has buckets of its own, or else once: the named features that have a row, and their rows."""
    order = indices.argsort(kind="stable")
    rising = np.append(indices[order], 2**32)
    offsets = pipeline.model.class_offsets
    hashes = named.hashes.astype(np.int64) * pipeline.model.hash_factor
    for class_name, offset in offsets.items() if offsets else [(None, 0)]:
        buckets = hashes + offset & (2 ** pipeline.settings_json()["bits"] - 1)
        places = rising.searchsorted(buckets)
        features = np.flatnonzero(rising[places] == buckets)
        yield class_name, features, order[places[features]]
