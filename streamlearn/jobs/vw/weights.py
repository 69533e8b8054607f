"""A linear model's weights at VW's indices and on VW's scale, for --readable_model and --invert_hash."""

import logging
from typing import NamedTuple

import numpy as np

from streamlearn.errors import SettingsError, counted
from streamlearn.features.names import Named, Names
from streamlearn.features.tokens import CONSTANT_HASH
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
        raise SettingsError(f"a readable model can't hold --model {kind}; use 'streamlearn model export'")


def weights_of(pipeline: Pipeline, names: Names | None, class_order: Array | None) -> Weights:
    """The weights that aren't 0. A model of classes, whose numbers `class_order` lists, needs the `names`."""
    table, named = _table(pipeline), (names or Names()).named()
    # The most frequent of an index's features names it.
    named = Named._make(array[::-1] for array in named)
    hashes = np.append(CONSTANT_HASH, named.hashes.astype(np.int64))
    texts = np.append(np.array(["Constant"], object), named.texts)
    if class_order is None:
        found = _of_one_score(table, hashes, texts)
    else:
        offsets = np.array(list(pipeline.model.class_offsets.values()))
        found = _of_classes(table, hashes, texts, offsets[class_order], table.baselines[class_order])
    _, firsts = np.unique(found.indices, return_index=True)
    kept = firsts[found.weights[firsts] != 0]
    return Weights._make(array[kept] for array in found)


def _table(pipeline: Pipeline) -> _Table:
    columns = pipeline.model.parameters()
    indices, is_baseline = columns["index"].astype(np.int64), columns["index"] < 0
    weights = columns["weight"] / np.where(columns["scale"] > 0, columns["scale"], np.inf)
    rising = np.flatnonzero(~is_baseline)[indices[~is_baseline].argsort()]
    return _Table(indices[rising], weights[rising], weights[is_baseline], 2 ** pipeline.settings_json()["bits"] - 1)


def _of_one_score(table: _Table, hashes: Array, texts: Array) -> Weights:
    """The named features, and then every bucket. VW has no baseline, so that joins the constant's weight."""
    weights = np.append(table.weights, 0)[table.rows_of(hashes)]
    weights[0] += table.baselines[0]
    return Weights(
        np.append(hashes & table.mask, table.indices),
        np.append(weights, table.weights),
        np.append(texts, np.full(len(table.indices), None)),
    )


def _of_classes(table: _Table, hashes: Array, texts: Array, offsets: Array, baselines: Array) -> Weights:
    """Our classes scatter over the buckets and VW's lie side by side, so only a known hash can be placed."""
    stride, parts = 1 << (len(offsets) - 1).bit_length(), []
    is_placed, padded = np.zeros(len(table.indices) + 1, bool), np.append(table.weights, 0)
    for number, (offset, baseline) in enumerate(zip(offsets, baselines, strict=True)):
        rows = table.rows_of(hashes + offset)
        is_placed[rows] = True
        weights = padded[rows]
        weights[0] += baseline
        used = np.flatnonzero(weights)
        suffix = f"[{number}]" if number else ""
        parts.append(Weights((hashes[used] * stride + number) & table.mask, weights[used], texts[used] + suffix))
    unplaced = int(np.count_nonzero(table.weights[~is_placed[:-1]]))
    if unplaced:
        _log.warning(f"the readable model lacks {counted(unplaced, 'weight')} whose features have no name")
    return Weights._make(map(np.concatenate, zip(*parts, strict=True)))
