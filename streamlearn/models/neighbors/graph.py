"""Approximate search in usearch's HNSW graph (Malkov and Yashunin 2018)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from streamlearn.errors import ModelError
from streamlearn.extras import import_extra
from streamlearn.models.memory import require_memory
from streamlearn.models.neighbors.exact import search
from streamlearn.models.neighbors.space import Space
from streamlearn.native.primitives import Array

# On fewer rows, exact search is as fast.
LEAST_ROWS = 2000
TARGET_RECALL = 0.97
_TRIAL_ROWS, _TRIAL_NEIGHBORS = 500, 10
_LEAST_BREADTH, _MOST_BREADTH = 32, 8192
_LINKS, _LINK_BYTES = 16, 200
# Small enough for Ctrl-C to be answered between steps.
_STEP_ROWS = 1000
_WAY_OUT = "continuing the model with -i builds a new one"


def index_class() -> Any:
    """usearch's `Index`, or an error that says how to install it."""
    return import_extra("usearch.index", "ann", "--approximate").Index


def _new_index(space: Space) -> Any:
    return index_class()(ndim=len(space.means), metric="l2sq", dtype="f32", connectivity=_LINKS)


def _coordinates(space: Space, rows: Array) -> Array:
    sketches = np.empty((len(space.means) + 1, len(rows)), np.float32)
    space.sketch(rows, sketches)
    return sketches[:-1].T.copy()


class Graph:
    """An index of rows for approximate search.

    `breadth` is how many candidates a search keeps, and `recall` the share of true neighbors that it then found.
    """

    def __init__(self, saved: Array, breadth: int, recall: float) -> None:
        self._saved = saved
        self.breadth = breadth
        self.recall = recall
        self._index: Any = None

    @classmethod
    def build(cls, space: Space, rows: Array, k: int) -> Self:
        """The graph of these rows.

        No fixed breadth serves all data, so some rows are held back to find the least that reaches the target.
        """
        require_memory(2 * len(rows) * (4 * rows.shape[1] + _LINK_BYTES), "leave out --approximate")
        index = _new_index(space)
        step = max(len(rows) // _TRIAL_ROWS, 10)

        def add(keys: Array) -> None:
            # Threads would race, and give another graph each time.
            index.add(keys, _coordinates(space, rows[keys]), threads=1)

        for start in range(0, len(rows), _STEP_ROWS):
            keys = np.arange(start, min(start + _STEP_ROWS, len(rows)))
            keys = keys[keys % step > 0]
            if keys.size:
                add(keys)
        breadth, recall = _calibrate(index, space, rows, step, max(k, _TRIAL_NEIGHBORS))
        add(np.arange(0, len(rows), step))
        return cls(np.frombuffer(index.save(), np.uint8), breadth, recall)

    def nearest(self, space: Space, rows: Array, queries: Array, k: int) -> Array:
        """Queries x k of row numbers. The rows are those that the graph was built from."""
        if self._index is None:
            self._index = self._open(space, len(rows))
        steps = range(0, len(queries), _STEP_ROWS)
        found = np.concatenate([_ask(self._index, space, queries[at : at + _STEP_ROWS], k)[0] for at in steps])
        # Many equal rows can form an island of fewer than k.
        short = found[:, -1] < 0
        if short.any():
            found[short] = search(space, rows, queries[short], k).rows
        return found

    def _open(self, space: Space, rows: int) -> Any:
        index = _new_index(space)
        try:
            index.view(self._saved.data)
        except RuntimeError as error:
            raise ModelError(f"usearch can't open the model's graph ({error}); {_WAY_OUT}") from error
        if (len(index), index.ndim) != (rows, len(space.means)):
            raise ModelError(f"the model's graph doesn't fit its rows; {_WAY_OUT}")
        index.expansion_search = self.breadth
        return index

    def arrays(self) -> dict[str, Array]:
        """The index as usearch saves it, with its breadth and recall."""
        return {"index": self._saved, "breadth": np.array([self.breadth], np.int64), "recall": np.array([self.recall])}

    @classmethod
    def restored(cls, arrays: Mapping[str, Array]) -> Self:
        """The graph that `arrays` gave. The index itself is checked at the first search."""
        saved = arrays["index"]
        breadth = int(arrays["breadth"].item())
        if saved.dtype != np.uint8 or saved.ndim != 1 or not _LEAST_BREADTH <= breadth <= _MOST_BREADTH:
            raise ValueError("its graph is not one that could have been built")
        return cls(saved, breadth, float(arrays["recall"].item()))


def _ask(index: Any, space: Space, queries: Array, k: int) -> tuple[Array, Array]:
    """Queries x k of rows and of distances, with -1 and infinity for any that weren't found."""
    matches = index.search(_coordinates(space, queries), k)
    counts = matches.counts if len(queries) > 1 else np.array([len(matches)])
    keys = np.full((len(queries), k), -1)
    distances = np.full((len(queries), k), np.inf)
    there = np.arange(k) < counts[:, None]
    width = matches.keys.shape[-1]
    keys[there] = matches.keys.reshape(len(queries), -1)[there[:, :width]]
    distances[there] = matches.distances.reshape(len(queries), -1)[there[:, :width]]
    return keys, distances


def _calibrate(index: Any, space: Space, rows: Array, step: int, k: int) -> tuple[int, float]:
    """The breadth and its recall, with every `step`th row as a query. A row as near as the true kth counts as found."""
    queries = rows[::step].copy()
    truth = search(space, rows, queries, min(k + len(queries), len(rows)))
    kth = (np.cumsum(truth.rows % step > 0, axis=1) == k).argmax(axis=1)
    reach = truth.distances[np.arange(len(queries)), kth, None] * (1 + 1e-5)
    breadth = max(_LEAST_BREADTH, k)
    while True:
        index.expansion_search = breadth
        recall = float(np.mean(_ask(index, space, queries, k)[1] <= reach))
        if recall >= TARGET_RECALL or breadth >= _MOST_BREADTH:
            return breadth, recall
        breadth = min(breadth * 3 // 2, _MOST_BREADTH)
