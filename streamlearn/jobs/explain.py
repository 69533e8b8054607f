"""A model's parameters with their features' names: all of them, or the strongest."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn.errors import ModelError, SettingsError, quote
from streamlearn.features.names import Named, Names
from streamlearn.features.schema import column_name, no_such_column
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.jobs.info import describe
from streamlearn.models.kinds import command_of
from streamlearn.native.primitives import Array
from streamlearn.report.endings import TABLE_ENDINGS, check_ending
from streamlearn.storage.atomic import check_writable, refuse_overwrite
from streamlearn.storage.models import SavedModel, load_model
from streamlearn.storage.occupants import require_results_or_nothing

_NO_NAMES = "{path} holds no feature names; to keep them, give --names to 'streamlearn {command}', with or without -i"
_log = logging.getLogger(__name__)


def export(path: str, column: str | None, output: str) -> None:
    from streamlearn.report.parameter_table import write_parameters

    check_ending("-o", output, TABLE_ENDINGS)
    refuse_overwrite("-o", output, [path])
    require_results_or_nothing("-o", output)
    check_writable(output)
    saved = load_model(path)
    columns = _named_parameters(saved, path, column)
    columns.pop("shared_with", None)
    write_parameters(output, columns, describe(saved))


def top(path: str, column: str | None, count: int) -> list[dict[str, Any]]:
    """The features of `model top --json`, strongest first."""
    saved = load_model(path)
    columns, command = _named_parameters(saved, path, column), command_of(saved.model.kind)
    measure = "weight" if command == "train" else "strength"
    if measure not in columns:
        raise ModelError(f"{path} was made by 'streamlearn {command}', which doesn't rank features; try 'model export'")
    sizes = np.nan_to_num(abs(columns[measure]))
    if command == "train":
        sizes[columns["index"] < 0] = 0
    rows = np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]
    if "index" in columns:
        if not saved.names and (columns["index"][rows] >= 0).any():
            _log.warning(_NO_NAMES.format(path=path, command=command))
        columns["index"] = np.where(columns["index"] < 0, np.array(None), columns["index"])
    shown = [name for name in (measure, "index", "class", "name", "times", "shared_with") if name in columns]
    return [
        dict(zip(shown, row, strict=True))
        for row in zip(*(columns[name][rows].tolist() for name in shown), strict=True)
    ]


def _named_parameters(saved: SavedModel, path: str, column: str | None) -> dict[str, Array]:
    """With `column`, a row for each of its named features, so features that share a bucket repeat its numbers."""
    columns = saved.model.parameters()
    if column is None:
        return _with_bucket_names(saved, columns) if "index" in columns else columns
    if "index" not in columns:
        raise SettingsError(f"--column is for models of hashed features, and {path} is not one")
    if not saved.names:
        raise ModelError(_NO_NAMES.format(path=path, command=command_of(saved.model.kind)))
    named = _in_column(saved, saved.names.named(), column)
    classes, features, rows = zip(*_matches(saved, named, columns["index"]), strict=True)
    found = {"name": named.texts[np.concatenate(features)]}
    if saved.model.class_offsets:
        found["class"] = np.repeat(np.array(classes, object), list(map(len, rows)))
    taken = np.concatenate(rows)
    return found | {name: values[taken] for name, values in columns.items() if name not in found}


def _in_column(saved: SavedModel, named: Named, column: str) -> Named:
    """The most frequent first."""
    if saved.schema.is_table and (column := column_name(column)) not in (
        used := saved.schema.kinds(saved.features.bin)
    ):
        raise SettingsError(f"--column: {no_such_column(column, used)}")
    chosen = np.flatnonzero(named.namespaces == namespace_id(name_bytes(column)))[::-1]
    if not chosen.size:
        raise SettingsError(f"--column: the model names no feature of a column or namespace {quote(column)}")
    return Named._make(array[chosen] for array in named)


def _with_bucket_names(saved: SavedModel, columns: dict[str, Array]) -> dict[str, Array]:
    """A bucket goes by its most frequent feature."""
    named, indices = (saved.names or Names()).named(), columns["index"]
    names = np.array(columns.get("name", np.full(len(indices), None)), object)
    classes = np.array(columns.get("class", np.full(len(indices), None)), object)
    leaders, sharers = np.full(len(indices), -1), np.zeros(len(indices), np.int64)
    for class_name, features, rows in _matches(saved, named, indices):
        np.add.at(sharers, rows, 1)
        np.maximum.at(leaders, rows, features)
        leads = leaders[rows] == features
        names[rows[leads]], classes[rows[leads]] = named.texts[features[leads]], class_name
    found = {"name": names} | ({"class": classes} if saved.model.class_offsets else {})
    rest = {name: values for name, values in columns.items() if name not in found}
    return found | rest | {"shared_with": np.maximum(sharers - 1, 0)}


def _matches(saved: SavedModel, named: Named, indices: Array) -> Iterator[tuple[str | None, Array, Array]]:
    """For each class that has buckets of its own, or else once: the named features that have a row, and their rows."""
    order = indices.argsort(kind="stable")
    rising = np.append(indices[order], 2**32)
    offsets = saved.model.class_offsets
    for class_name, offset in offsets.items() if offsets else [(None, 0)]:
        buckets = named.hashes.astype(np.int64) + offset & (2 ** saved.options["bits"] - 1)
        places = rising.searchsorted(buckets)
        features = np.flatnonzero(rising[places] == buckets)
        yield class_name, features, order[places[features]]
