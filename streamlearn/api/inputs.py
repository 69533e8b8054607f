"""Decides what `X` stands for: files, a table or LIBSVM rows."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_array, check_consistent_length

from streamlearn.api.sparse_rows import SparseRows
from streamlearn.api.table_rows import TableRows, as_frame, frame_names
from streamlearn.api.targets import Targets
from streamlearn.errors import DataError, SettingsError
from streamlearn.features.schema import Schema, column_name
from streamlearn.readers.numbers import FLOAT32_MAX

FILE_OPTIONS = ("format", "encoding", "delimiter", "decimal", "no_header")
_ROLES = ("label", "weight", "tag")
_COLUMN_KINDS = ("drop", "categorical", "numeric", "text")


class Shape(NamedTuple):
    """Of the rows in memory that a model first learned. It is unknown for files, and a matrix has no names."""

    width: int | None = None
    names: list[str] | None = None


class Input(NamedTuple):
    sources: list[str]
    options: dict[str, Any]
    shape: Shape
    matrix: Any = None  # if X is one


def paths_of(data: Any) -> list[str] | None:
    items = data if isinstance(data, list | tuple) and data else [data]
    return list(map(os.fspath, items)) if all(isinstance(item, str | os.PathLike) for item in items) else None


def sample_weights(given: Any) -> Any:
    if given is None:
        return None
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.ndim != 1 or weights.min() < 0 or weights.max() > FLOAT32_MAX:
        raise DataError("sample_weight has a number for each row, from 0 to the largest 32-bit float")
    if not weights.any():
        raise DataError("every sample weight is zero")
    return weights


def first_input(data: Any, targets: Targets, options: Mapping[str, Any], *, dense: bool, y_name: Any) -> Input:
    """For a new model. With `dense`, an array is a table with no header."""
    if paths := _files(data, targets):
        return Input(paths, dict(options), Shape())
    data, options = as_frame(data), _without(options, FILE_OPTIONS)
    rows: TableRows | SparseRows
    if (names := frame_names(data)) is not None:
        if targets.labels is not None and not options.get("label"):
            label = column_name(y_name) if isinstance(y_name, str) and y_name.strip() else "label"
            while label in set(map(column_name, names)):
                label += "_"
            options["label"] = label
        rows, options["format"] = TableRows.of_frame(data), "csv"
    else:
        data, options = _matrix(data), _without(options, ("label",))
        is_table = dense and not scipy.sparse.issparse(data)
        for name in sorted(options.keys() & {"weight", "tag", *(() if is_table else _COLUMN_KINDS)}):
            raise SettingsError(f"{name} is for the columns of a frame, and X is a matrix")
        if is_table:
            *columns, label = (str(place + 1) for place in range(data.shape[1] + 1))
            rows = TableRows.of_matrix(data, columns)
            options |= {"format": "csv", "no_header": True} | ({} if targets.labels is None else {"label": label})
        else:
            rows, options["format"] = SparseRows.of_matrix(data), "libsvm"
    return Input([_with_targets(rows, data, targets)], options, Shape(data.shape[1], names), None if names else data)


def later_input(
    data: Any, targets: Targets, options: Mapping[str, Any], schema: Schema, shape: Shape, estimator: str
) -> Input:
    """For a model that has learned. A frame is matched with its columns by name, and a matrix by position."""
    if paths := _files(data, targets):
        return Input(paths, dict(options), shape)
    data, options = as_frame(data), _without(options, (*FILE_OPTIONS, *_ROLES))
    rows: TableRows | SparseRows
    if frame_names(data) is not None and (
        shape.names or not (shape.width or schema.no_header) or _has_all(data, schema)
    ):
        if not schema.is_table:
            raise DataError(f"the model was trained on {schema.format} lines, whose features differ from a frame's")
        rows = TableRows.of_frame(data)
    else:
        data = _matrix(data)
        names = _positions(schema, data.shape[1]) if schema.is_table else None
        if (width := shape.width if names is None else len(names)) not in (None, data.shape[1]):
            raise DataError(f"X has {data.shape[1]} features, but {estimator} is expecting {width} features as input")
        if names is not None:
            rows, options["tag"] = TableRows.of_matrix(data, names), ""
        else:
            rows = SparseRows.of_matrix(data)
    options["format"] = schema.format
    return Input([_with_targets(rows, data, targets)], options, shape)


def _files(data: Any, targets: Targets) -> list[str] | None:
    paths = paths_of(data)
    if paths and (targets.labels is not None or targets.weights is not None):
        raise SettingsError(
            "X is taken for the names of files, which hold their own labels and weights; put texts in a frame's column"
        )
    return paths


def _matrix(data: Any) -> Any:
    return check_array(data, accept_sparse="csr", ensure_all_finite=False, input_name="X")


def _has_all(frame: Any, schema: Schema) -> bool:
    """Whether a frame names the columns of a table that had no header."""
    return schema.is_table and set(_positions(schema, 0)) <= set(map(column_name, frame_names(frame) or ()))


def _positions(schema: Schema, width: int) -> list[str]:
    """The columns for a matrix of this width. If none fit, those that give features or were dropped."""
    optional = [(schema.label, schema.weight), (schema.label,), ("", schema.label, schema.weight, *schema.unused)]
    choices = [[name for name in schema.columns if name not in absent] for absent in optional]
    return next((names for names in choices if len(names) == width), choices[-1])


def _with_targets(rows: TableRows | SparseRows, data: Any, targets: Targets) -> str:
    check_consistent_length(range(data.shape[0]), *targets)
    rows.targets = targets
    return rows


def _without(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}
