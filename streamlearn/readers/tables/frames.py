"""Reads a frame, an Arrow table or a matrix as a table."""

import functools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from streamlearn.features.layout import Header, Layout
from streamlearn.readers.held import HeldRows, Targets
from streamlearn.readers.piece import MOST_BLOCK_CELLS, Piece, Request, Tasks, Workspace
from streamlearn.readers.tables.arrow import ArrowRows
from streamlearn.readers.tables.arrow_types import arrow_header, without_views
from streamlearn.readers.tables.columns import match_columns
from streamlearn.readers.tables.nesting import Leaf, leaf_array, leaves_of
from streamlearn.settings.input import Reading

# Each column of a block costs some Python, so the blocks of a wide table need enough rows to pay for it.
_LEAST_ROWS = 256


class _HeldTable(HeldRows):
    """A table in memory. The schema's label and weight need no column where `targets` has them."""

    format = "csv"

    def __init__(self, own: Header, rows: int, cell_bytes: int, targets: Targets) -> None:
        super().__init__(targets, rows * len(own.columns))
        self._own = own
        self._rows = rows
        self._row_bytes = max(cell_bytes * len(own.columns), 64)

    @abstractmethod
    def _cut(self, rows: slice, columns: Sequence[int]) -> list[pa.Array]:
        """Some rows of some columns."""

    def header(self, layout: Layout, reading: Reading) -> Header:
        beside = [name for name in self._roles_beside(layout).values() if name not in self._own.columns]
        return self._own._replace(columns=[*self._own.columns, *beside])

    def tasks(self, request: Request) -> Tasks:
        header = self.header(request.layout, request.reading)
        columns = match_columns(header, request)
        absent: dict[str, Any] = dict.fromkeys(self._roles_beside(request.layout), -1)
        columns = columns._replace(plan=columns.plan._replace(**absent))
        targets, label_names = self.targets.encoded(request.target, request.layout.schema.positive)
        beside = {header.columns.index(name) for name in self._roles_beside(request.layout).values()}
        used = [place for place in columns.used if place not in beside and place not in columns.constants]

        def parse(start: int, arrays: list[pa.Array], space: Workspace) -> Piece:
            piece = _Block(
                self.name,
                dict(zip(used, arrays, strict=True)),
                min(step, self._rows - start),
                columns,
                request,
                space,
                0,
            )
            piece.label_names = label_names
            targets.fill(piece.batch, start)
            return piece

        step = max(request.reading.block_bytes // self._row_bytes, _LEAST_ROWS)
        step = min(step, max(MOST_BLOCK_CELLS // len(columns.names), _LEAST_ROWS))
        for start in range(0, self._rows, step):
            yield functools.partial(parse, start, self._cut(slice(start, start + step), used), request.workspace())

    def _roles_beside(self, layout: Layout) -> dict[str, str]:
        beside = {"label": self.targets.labels, "weight": self.targets.weights}
        return {role: name for role, name in layout.schema.roles.items() if beside.get(role) is not None}


class Frame(_HeldTable):
    """A pandas frame or an Arrow table. A column is converted only if the job uses it."""

    def __init__(self, frame: Any, targets: Targets) -> None:
        if hasattr(frame, "iloc"):
            series = [each for _, each in frame.items()]
            self._column = functools.cache(lambda at: _from_pandas(series[at]))
            types = [_object_type(each) if _may_nest(each.dtype) else pa.null() for each in series]
        else:
            self._column = frame.column
            types = frame.schema.types
        schema = pa.schema(zip(frame_names(frame) or (), types, strict=True))
        self._leaves = leaves_of(schema)
        super().__init__(arrow_header(self.name, self._leaves), len(frame), 16, targets)

    def _cut(self, rows: slice, columns: Sequence[int]) -> list[pa.Array]:
        return [self._leaf_cells(self._leaves[place], rows) for place in columns]

    def _leaf_cells(self, leaf: Leaf, rows: slice) -> pa.Array:
        # Joining the chunks also cuts their buffers down to the block.
        array = pa.concat_arrays([*map(without_views, self._column(leaf.column)[rows].chunks)])
        return leaf_array(array, leaf.path)


class NumberTable(_HeldTable):
    """A matrix, with a name for each column."""

    def __init__(self, matrix: Any, names: Sequence[str], targets: Targets) -> None:
        super().__init__(Header(self.name, names), matrix.shape[0], 8, targets)
        self._matrix = matrix

    def _cut(self, rows: slice, columns: Sequence[int]) -> list[pa.Array]:
        block = self._matrix[rows].toarray() if scipy.sparse.issparse(self._matrix) else self._matrix[rows]
        widest = np.int64 if block.dtype.kind in "bi" else np.float64
        return list(map(pa.array, np.ascontiguousarray(block.T[columns], widest)))


class _Block(ArrowRows):
    label_names: dict[float, str]

    def label_name(self, line: int, label: float) -> str:
        return self.label_names[label] if self.label_names else super().label_name(line, label)


def as_frame(data: Any) -> Any:
    """An Arrow table for what offers Arrow batches, such as a Polars frame. Pandas' own and the rest pass through."""
    is_foreign = hasattr(data, "__arrow_c_stream__") and not hasattr(data, "iloc")
    return pa.table(data) if is_foreign and not isinstance(data, pa.ChunkedArray) else data


def with_constants(frame: Any, constants: Mapping[str, Any]) -> Any:
    """A pandas frame or an Arrow table with further columns, each of one value."""
    if hasattr(frame, "iloc"):
        return frame.assign(**{str(name): [value] * len(frame) for name, value in constants.items()})
    for name, value in constants.items():
        frame = frame.append_column(str(name), pa.repeat(pa.scalar(value), len(frame)))
    return frame


def frame_names(data: Any) -> list[str] | None:
    """A frame's column names, or None for anything else. As in scikit-learn, unnamed numbers are a matrix.

    >>> frame_names(pa.table({"age": [30], "city": ["Oslo"]})), frame_names(np.eye(2))
    (['age', 'city'], None)
    """
    if isinstance(data, pa.Table):
        return list(data.column_names)
    if not hasattr(data, "iloc") or not hasattr(data, "columns"):
        return None
    is_named = any(isinstance(name, str) for name in data.columns)
    if not is_named and all(kind.kind in "biuf" for kind in data.dtypes):
        return None
    return list(map(str, data.columns))


def _from_pandas(series: Any) -> pa.ChunkedArray:
    """What Arrow has no plain type for, such as numbers among words, becomes the text that a CSV would hold."""
    if isinstance(series.dtype, np.dtype) and not series.dtype.isnative:
        series = series.astype(series.dtype.newbyteorder())
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = None
    if array is None or _is_pandas_own(array.type):
        array = pa.array(series.astype("string"), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _is_pandas_own(kind: pa.DataType) -> bool:
    """Periods and intervals, such as those of `pandas.cut`."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(getattr(kind, "extension_name", "").startswith("pandas."))


def _may_nest(dtype: Any) -> bool:
    return bool(dtype.kind == "O" and dtype.name not in ("str", "string"))


def _object_type(series: Any) -> pa.DataType:
    """Enough to tell lists and dicts from the rest. Only they need all their cells looked at."""
    present = np.flatnonzero(series.notna().to_numpy())
    first = _from_pandas(series.iloc[present[:1]]).type
    return _from_pandas(series).type if pa.types.is_nested(first) else first
