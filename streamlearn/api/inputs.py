"""Decides what `X` stands for: files, a table or LIBSVM rows."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_array, check_consistent_length

from streamlearn.errors import DataError, SettingsError
from streamlearn.files.listing import list_sources
from streamlearn.readers.held import HeldRows, Targets
from streamlearn.readers.matrix import Matrix
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.readers.rows import Files, Rows
from streamlearn.readers.tables.frames import Frame, NumberTable, as_frame, frame_names
from streamlearn.settings.input import COLUMN_LISTS, ROLES, Schema
from streamlearn.settings.spelling import column_name

_TEXT_SETTINGS = ("format", "encoding", "delimiter", "decimal", "backslash", "no_header")
# The last two describe a frame's cells too.
FILE_SETTINGS = (*_TEXT_SETTINGS, "thousands", "date_order")


class Shape(NamedTuple):
    """Of the rows in memory that a model first learned. It is unknown for files, and a matrix has no names."""

    width: int | None = None
    names: list[str] | None = None


class Input(NamedTuple):
    """Rows, with the schema that was asked for as it applies to them."""

    rows: Rows
    schema: Schema
    shape: Shape = Shape()
    matrix: Any = None  # if X is one


def paths_of(data: Any) -> list[str] | None:
    """The paths that X names, if it is made of them."""
    items = data if isinstance(data, list | tuple) and data else [data]
    return list(map(os.fspath, items)) if all(isinstance(item, str | os.PathLike) for item in items) else None


def sample_weights(given: Any) -> Any:
    """`sample_weight` as an array, or None."""
    if given is None:
        return None
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.ndim != 1 or weights.min() < 0 or weights.max() > FLOAT32_MAX:
        raise DataError("sample_weight has a number for each row, from 0 to the largest 32-bit float")
    if not weights.any():
        raise DataError("every sample weight is zero")
    return weights


def first_input(data: Any, targets: Targets, asked: Schema, where: Sequence[str], *, dense: bool, y_name: Any) -> Input:
    """The input of a new model. With `dense`, an array is a table with no header."""
    if paths_of(data):
        return Input(_files(data, targets, where, asked.format, "vw"), asked)
    data = as_frame(data)
    schema = asked.without(*_TEXT_SETTINGS)
    names = frame_names(data)
    if names is None:
        return _first_matrix(_matrix(data), targets, schema.without("label"), dense=dense)
    _check_length(data, targets)
    if targets.labels is not None and not schema.label:
        label = column_name(y_name) if isinstance(y_name, str) and y_name.strip() else "label"
        while label in set(map(column_name, names)):
            label += "_"
        schema = schema.replace(label=label)
    return Input(Frame(data, targets), schema, Shape(data.shape[1], names))


def later_input(
    data: Any, targets: Targets, asked: Schema, where: Sequence[str], held: Schema, shape: Shape, estimator: str
) -> Input:
    """The input of a model that `held` describes. A frame is matched with its columns by name, a matrix by position."""
    if paths_of(data):
        return Input(_files(data, targets, where, asked.format, held.format), asked)
    data = as_frame(data)
    schema = asked.without(*_TEXT_SETTINGS, *ROLES)
    rows: HeldRows
    if _is_matched_by_name(data, held, shape):
        if not held.is_table:
            raise DataError(f"the model was trained on {held.format} lines, whose features differ from a frame's")
        rows = Frame(data, targets)
    else:
        data = _matrix(data)
        names = _positions(held, data.shape[1]) if held.is_table else None
        width = shape.width if names is None else len(names)
        if width not in (None, data.shape[1]):
            raise DataError(f"X has {data.shape[1]} features, but {estimator} is expecting {width} features as input")
        if names is None:
            rows = Matrix(data, targets)
        else:
            rows = NumberTable(data, names, targets)
            schema = schema.replace(tag="")
    _check_length(data, targets)
    rows.format = held.format
    return Input(rows, schema)


def _first_matrix(matrix: Any, targets: Targets, schema: Schema, *, dense: bool) -> Input:
    _check_length(matrix, targets)
    is_table = dense and not scipy.sparse.issparse(matrix)
    for name in ("weight", "tag") if is_table else ("weight", "tag", *COLUMN_LISTS):
        if getattr(schema, name):
            raise SettingsError(f"{name} is for the columns of a frame, and X is a matrix")
    shape = Shape(matrix.shape[1])
    if not is_table:
        return Input(Matrix(matrix, targets), schema, shape, matrix)
    *columns, label = (str(place + 1) for place in range(matrix.shape[1] + 1))
    schema = schema.replace(no_header=True, label=None if targets.labels is None else label)
    return Input(NumberTable(matrix, columns, targets), schema, shape, matrix)


def _files(data: Any, targets: Targets, where: Sequence[str], named: str, usual: str) -> Files:
    if targets.labels is not None or targets.weights is not None:
        raise SettingsError(
            "X is taken for the names of files, which hold their own labels and weights; put texts in a frame's column"
        )
    return Files.of(list_sources(paths_of(data) or (), where), named, usual)


def _matrix(data: Any) -> Any:
    return check_array(data, accept_sparse="csr", ensure_all_finite=False, input_name="X")


def _is_matched_by_name(data: Any, held: Schema, shape: Shape) -> bool:
    names = frame_names(data)
    if names is None:
        return False
    if shape.names or not (shape.width or held.no_header):
        return True
    # A frame may also name the columns of a table that had no header.
    return held.is_table and set(_positions(held, 0)) <= set(map(column_name, names))


def _positions(schema: Schema, width: int) -> list[str]:
    """The columns for a matrix of this width. If none fit, those that give features or were dropped."""
    optional = [(schema.label, schema.weight), (schema.label,), ("", schema.label, schema.weight, *schema.unused)]
    choices = [[name for name in schema.columns if name not in absent] for absent in optional]
    return next((names for names in choices if len(names) == width), choices[-1])


def _check_length(data: Any, targets: Targets) -> None:
    check_consistent_length(range(data.shape[0]), *targets)
