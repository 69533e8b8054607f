"""Scores rows, and lists the largest contributions to each score."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.features.derive import Deriver
from streamlearn.features.groups import LETTER_BITS
from streamlearn.features.tokens import CONSTANT_NAMESPACE
from streamlearn.jobs.reasons.cells import by_cell
from streamlearn.jobs.reasons.naming import feature_names
from streamlearn.labels.decisions import ABSTAIN, Decision
from streamlearn.models.base import INTERCEPT, Additive, Contributions
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.report.prediction_reasons import Reasons

# A run of rows has about this many features, and its reasons about this many cells of a table.
_RUN_CELLS = 2**20
_SCATTER = 0x9E3779B1


class _Items(NamedTuple):
    """What could be listed, in any order."""

    rows: Array
    places: Array  # of an item's first feature in the batch, or -1, -2, ... for the parts that belong to none
    amounts: Array
    is_unseen: Array


class Explainer:
    """A scorer that also gives reasons. The rows must come from a `named` stream."""

    def __init__(self, pipeline: Pipeline, count: int, decision: Decision | None, positive: int | None) -> None:
        """`positive` is the place of the positive class, for a model of two named ones."""
        model = pipeline.model
        if not isinstance(model, Additive):
            raise SettingsError(
                f"--explain needs a model of 'streamlearn train', and {pipeline.source} is one of "
                f"'streamlearn {model.settings.command}'; 'evaluate --importance' ranks the columns of any model"
            )
        self._model = model
        self._additive = model
        self._layout = pipeline.layout
        self._count = count
        self._decision = decision or Decision()
        self._positive = positive
        self._deriver, self._namer = Deriver(self._layout), Deriver(self._layout, named=True)
        self._scratch = Scratch()

    def explained(self, rows: Batch) -> Iterator[tuple[Batch, Array, Reasons]]:
        """Runs of the rows, with their predictions and their reasons."""
        for batch, named in zip(self._deriver(rows), self._namer(by_cell(rows, self._layout)), strict=True):
            for start, stop in self._runs(batch):
                run = batch.slice(start, stop)
                predictions = self._model.predict(run, self._scratch)
                found = self._additive.contributions(run, self._contrast(predictions), self._scratch)
                yield run, predictions, self._reasons(named.slice(start, stop), found)

    def _runs(self, batch: Batch) -> Iterator[tuple[int, int]]:
        outputs = len(self._model.classes.names) if self._model.classes else 1
        cells = batch.offsets[:-1] + np.arange(batch.rows) * (outputs + min(self._count, 2**10))
        starts = np.unique((cells - cells[0]) // _RUN_CELLS, return_index=True)[1].tolist()
        return zip(starts, [*starts[1:], batch.rows], strict=True)

    def _contrast(self, predictions: Array) -> Array:
        """Rows x outputs of weights on the scores. Scores of classes mean nothing but for their differences."""
        if predictions.ndim == 1:
            return np.ones((len(predictions), 1))
        classes = np.arange(predictions.shape[1])
        if self._positive is not None:
            return np.tile(np.where(classes == self._positive, 1.0, -1.0), (len(predictions), 1))
        chosen = self._decision.choose(predictions)
        chosen = np.where(chosen == ABSTAIN, predictions.argmax(axis=1), chosen)
        contrast: Array = (classes == chosen[:, None]) - 1 / len(classes)
        return contrast

    def _reasons(self, named: Batch, found: Contributions) -> Reasons:
        listed = _listed(_items(named, found), named, self._count)
        is_feature = listed.places >= 0
        wholes = pa.array(list(found.wholes), pa.string())
        names = pa.concat_arrays([wholes, feature_names(named, listed.places[is_feature], self._layout)])
        choices = np.where(is_feature, len(wholes) + is_feature.cumsum() - 1, -1 - listed.places)
        offsets = listed.rows.searchsorted(np.arange(named.rows + 1))
        return Reasons(offsets, names.take(choices), listed.amounts, listed.is_unseen)


def _items(named: Batch, found: Contributions) -> _Items:
    """Each row's features, with those of one name summed, and the parts of its score that belong to none."""
    first = named.offsets[0]
    sizes = np.diff(named.offsets)
    rows = np.arange(named.rows).repeat(sizes)
    leaders = np.empty(len(rows), np.int64)
    _find_leaders(named, np.full(2 << int(sizes.max()).bit_length(), -1), leaders)
    amounts = np.bincount(leaders, found.terms, len(rows))
    is_unseen = np.bincount(leaders, ~found.is_unseen, len(rows)) == 0
    is_constant = named.namespaces[first : named.offsets[-1]] == CONSTANT_NAMESPACE
    own = np.flatnonzero((leaders == np.arange(len(rows))) & ~is_constant)
    parts = [_Items(rows[own], first + own, amounts[own], is_unseen[own])]

    constants = np.bincount(rows[is_constant], found.terms[is_constant], named.rows)
    for number, (name, whole) in enumerate(found.wholes.items()):
        whole = whole + constants if name == INTERCEPT else whole
        shown = np.flatnonzero(~np.isnan(named.initials) & (whole != 0))
        parts.append(_Items(shown, np.full(len(shown), -1 - number), whole[shown], np.zeros(len(shown), bool)))
    return _Items._make(map(np.concatenate, zip(*parts, strict=True)))


def _listed(items: _Items, named: Batch, count: int) -> _Items:
    """Row by row: the largest items, and then the values that would go unmarked for adding nothing."""
    # The bits of floats that aren't negative are in the order of their sizes.
    smallness = ~abs(items.amounts).astype(np.float32).view(np.uint32)
    order = (items.rows << 32 | smallness).argsort(kind="stable")
    rows = items.rows[order]
    places = items.places[order]
    is_unseen = items.is_unseen[order]
    is_largest = _ranks(rows) < count
    further = np.flatnonzero(~is_largest & is_unseen)
    # An unseen value makes all its interactions unseen too.
    further = further[named.namespaces[places[further]] & LETTER_BITS > 0]
    is_largest[further[_ranks(rows[further]) < count]] = True
    return _Items._make(column[order[is_largest]] for column in items)


def _ranks(rows: Array) -> Array:
    """For sorted rows, each entry's place among those of its row.

    >>> _ranks(np.array([0, 0, 2, 2, 2])).tolist()
    [0, 1, 0, 1, 2]
    """
    counts = np.bincount(rows)
    ranks: Array = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    return ranks


@kernel
def _find_leaders(batch: Batch, slots: Array, leaders: Array) -> None:
    """For each feature, the first one in its row with the same hash, counted from the batch's first.

    `slots` is an open hash table of places, in which those of earlier rows count as free.
    """
    mask = len(slots) - 1
    for row in range(len(batch.labels)):
        start = batch.offsets[row]
        for at in range(start, batch.offsets[row + 1]):
            slot = (np.int64(batch.hashes[at]) * _SCATTER >> 24) & mask
            while slots[slot] >= start and batch.hashes[slots[slot]] != batch.hashes[at]:
                slot = (slot + 1) & mask
            if slots[slot] < start:
                slots[slot] = at
            leaders[at - batch.offsets[0]] = slots[slot] - batch.offsets[0]
