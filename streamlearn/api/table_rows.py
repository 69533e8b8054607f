"""Reads a frame, an Arrow table or a matrix as a table."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy.sparse

from streamlearn.api.targets import Targets
from streamlearn.features.schema import column_name
from streamlearn.readers.piece import Piece, Request, Tasks, Workspace
from streamlearn.readers.sources import InMemory
from streamlearn.readers.tables.arrow import ArrowRows
from streamlearn.readers.tables.arrow_types import is_list
from streamlearn.readers.tables.columns import match_columns

# Each column of a block costs some Python, so the blocks of a wide table need enough rows to pay for it.
_LEAST_ROWS = 256


class TableRows(InMemory):
    """The schema's label and weight need no column where `targets` has them."""

    targets = Targets()
    _names: Sequence[str]
    _lists: Sequence[str] = ()
    _rows: int
    _row_bytes: int
    _cut: Callable[[slice, Sequence[int]], list[pa.Array]]

    @classmethod
    def of_frame(cls, frame: Any) -> Self:
        """A column is converted only if the job uses it."""
        rows, names = cls("X"), frame_names(frame)
        assert names is not None
        if hasattr(frame, "iloc"):
            column = functools.cache(lambda at: _from_pandas(frame.iloc[:, at]))
            types = {at: _first_type(frame.iloc[:, at]) for at, kind in enumerate(frame.dtypes) if kind.kind == "O"}
        else:
            column, types = frame.column, dict(enumerate(frame.schema.types))
        rows._names = ["" if name.startswith("__index_level_") else column_name(name) for name in names]
        rows._lists = [rows._names[at] for at, kind in types.items() if is_list(kind)]
        rows._rows, rows._row_bytes = len(frame), 16 * len(names)
        # Joining the chunks also cuts their buffers down to the block.
        rows._cut = lambda span, used: [pa.concat_arrays(column(at)[span].chunks) for at in used]
        return rows

    @classmethod
    def of_matrix(cls, matrix: Any, names: Sequence[str]) -> Self:
        def cut(span: slice, used: Sequence[int]) -> list[pa.Array]:
            block = matrix[span].toarray() if scipy.sparse.issparse(matrix) else matrix[span]
            return list(map(pa.array, np.ascontiguousarray(block.T[used], wide)))

        rows, wide = cls("X"), np.int64 if matrix.dtype.kind in "bi" else np.float64
        rows._names, rows._rows, rows._row_bytes, rows._cut = names, matrix.shape[0], 8 * len(names), cut
        return rows

    def read(self, request: Request) -> Tasks:
        beside = {"label": self.targets.labels is not None, "weight": self.targets.weights is not None}
        roles = {role: name for role, name in request.schema.roles.items() if beside.get(role)}
        names = [*self._names, *(name for name in roles.values() if name not in self._names)]
        columns = match_columns(self, names, request, self._lists)
        absent: dict[str, Any] = dict.fromkeys(roles, -1)
        columns = columns._replace(plan=columns.plan._replace(**absent))
        yield lambda: 0
        targets, label_names = self.targets.encoded(request.labels, request.schema.positive)

        def parse(start: int, arrays: list[pa.Array], space: Workspace) -> Piece:
            piece = _Block(self, dict(zip(used, arrays, strict=True)), columns, request, space, 0)
            piece.label_names = label_names
            targets.fill(piece.batch, start)
            return piece

        used, step = columns.used, max(request.block_bytes // max(self._row_bytes, 64), _LEAST_ROWS)
        for start in range(0, self._rows, step):
            yield functools.partial(parse, start, self._cut(slice(start, start + step), used), request.workspace())


class _Block(ArrowRows):
    label_names: dict[float, str]

    def label_name(self, line: int, label: float) -> str:
        return self.label_names[label] if self.label_names else super().label_name(line, label)


def as_frame(data: Any) -> Any:
    """Anything but pandas' own that offers Arrow batches, such as a Polars frame, becomes an Arrow table."""
    is_foreign = hasattr(data, "__arrow_c_stream__") and not hasattr(data, "iloc")
    return pa.table(data) if is_foreign and not isinstance(data, pa.ChunkedArray) else data


def frame_names(data: Any) -> list[str] | None:
    """None unless it is a frame. As in scikit-learn, one of numbers whose columns aren't named is a matrix."""
    if isinstance(data, pa.Table):
        return list(data.column_names)
    if not hasattr(data, "iloc") or not hasattr(data, "columns"):
        return None
    is_named = any(isinstance(name, str) for name in data.columns)
    return list(map(str, data.columns)) if is_named or any(kind.kind not in "biuf" for kind in data.dtypes) else None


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


def _first_type(series: Any) -> pa.DataType:
    """Enough to tell a column of lists from the rest."""
    present = np.flatnonzero(series.notna().to_numpy())
    return _from_pandas(series.iloc[present[:1]]).type
