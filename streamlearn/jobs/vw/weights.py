"""A linear model's weights at VW's indices and on VW's scale, for --readable_model and --invert_hash."""

import logging
from typing import NamedTuple

import numpy as np

from streamlearn.errors import SettingsError, counted
from streamlearn.features.names import Named, Names
from streamlearn.features.tokens import CONSTANT_HASH
from streamlearn.models.vw.model import VwModel, hash_factor_of
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.report.vw_model import Weights

_log = logging.getLogger(__name__)


class _Table(NamedTuple):
    """A model's buckets in use, by rising index, with the weights that multiply a feature's value as it is written."""

    indices: Array
    weights: Array
    baselines: Array
    mask: int

    def rows_of(self, hashes: Array) -> Array:
        """Each hash's row, or -1."""
        buckets = hashes & self.mask
        rows = self.indices.searchsorted(buckets)
        return np.where(np.append(self.indices, -1)[rows] == buckets, rows, -1)


def require_linear(pipeline: Pipeline) -> None:
    """Refuse a model whose weights are not all of it."""
    kind = pipeline.settings_json()["model"]
    if kind != "linear":
        raise SettingsError(f"VW's list of weights can't describe --model {kind}; use 'streamlearn model export'")


def weights_of(pipeline: Pipeline, names: Names | None, class_order: Array) -> Weights:
    """The weights that aren't 0. One of softmax, whose classes `class_order` lists, needs the `names`."""
    table, named = _table(pipeline), (names or Names()).named()
    # The most frequent of an index's features names it.
    named = Named._make(array[::-1] for array in named)
    hashes = np.append(CONSTANT_HASH, named.hashes.astype(np.int64))
    texts = np.append(np.array(["Constant"], object), named.texts)
    if not pipeline.model.classes or isinstance(pipeline.model, VwModel):
        found = _in_place(table, hashes * pipeline.model.hash_factor, texts)
    else:
        stride = hash_factor_of(pipeline.model.classes.names)
        offsets = np.array(list(pipeline.model.class_offsets.values()))
        found = _of_classes(table, hashes, texts, offsets, class_order, stride)
    _, firsts = np.unique(found.indices, return_index=True)
    kept = firsts[found.weights[firsts] != 0]
    return Weights._make(array[kept] for array in found)


def _table(pipeline: Pipeline) -> _Table:
    columns = pipeline.model.parameters()
    indices, is_baseline = columns["index"].astype(np.int64), columns["index"] < 0
    weights = columns["weight"] / np.where(columns["scale"] > 0, columns["scale"], np.inf)
    rising = np.flatnonzero(~is_baseline)[indices[~is_baseline].argsort()]
    return _Table(indices[rising], weights[rising], weights[is_baseline], 2 ** pipeline.settings_json()["bits"] - 1)


def _in_place(table: _Table, hashes: Array, texts: Array) -> Weights:
    """For a model whose buckets are VW's: the named features, and then every bucket."""
    outputs = range(len(table.baselines))
    parts = [_named(table, hashes + output, texts, output, output, hashes + output) for output in outputs]
    return _joined([*parts, Weights(table.indices, table.weights, np.full(len(table.indices), None))])


def _named(table: _Table, hashes: Array, texts: Array, output: int, number: int, indices: Array) -> Weights:
    """One output's, as VW's class `number` and at its `indices`. The baseline joins the constant's weight."""
    weights = np.append(table.weights, 0)[table.rows_of(hashes)]
    weights[0] += table.baselines[output]
    used = np.union1d(0, np.flatnonzero(weights))
    suffix = f"[{number}]" if number else ""
    return Weights(indices[used] & table.mask, weights[used], texts[used] + suffix)


def _joined(parts: list[Weights]) -> Weights:
    return Weights._make(map(np.concatenate, zip(*parts, strict=True)))


def _of_classes(table: _Table, hashes: Array, texts: Array, offsets: Array, order: Array, stride: int) -> Weights:
    """Our classes scatter over the buckets and VW's lie side by side, so only a known hash can be placed."""
    parts = []
    is_placed = np.zeros(len(table.indices) + 1, bool)
    for number, output in enumerate(order.tolist()):
        is_placed[table.rows_of(hashes + offsets[output])] = True
        parts.append(_named(table, hashes + offsets[output], texts, output, number, hashes * stride + number))
    unplaced = int(np.count_nonzero(table.weights[~is_placed[:-1]]))
    if unplaced:
        _log.warning(f"the readable model lacks {counted(unplaced, 'weight')} whose features have no name")
    return _joined(parts)
