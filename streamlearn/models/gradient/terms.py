"""Takes a score apart by feature, with the same scorers that made it."""

from typing import Any, NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.models.gradient.fm import NoPairs
from streamlearn.models.table import Table
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import Array
from streamlearn.optimizers.protocol import Clock


class Stages(NamedTuple):
    """A model's scorers, and what it multiplies their scores by."""

    linear: Any  # with the `forward` of `Linear`
    pairs: Any  # `NoPairs`, or an `Fm` or an `Ffm` that shares its scratch
    clock: Clock
    linear_unit: float
    pair_unit: float


class Contrast(NamedTuple):
    """What is explained: for each row, a weighted sum of its outputs' scores."""

    coefficients: Array  # rows x outputs
    salts: Array  # of each output


def feature_terms(batch: Batch, by_field: Batch, stages: Stages, contrast: Contrast) -> Array:
    """What each feature adds by itself, plus half of what each of its pairs adds."""
    first, end = batch.offsets[0], batch.offsets[-1]
    terms = np.zeros(end - first)
    _add_own_terms(batch, batch._replace(offsets=np.arange(first, end + 1)), stages, contrast, terms)
    if not isinstance(stages.pairs, NoPairs):
        _add_pair_shares(batch, by_field, stages, contrast, terms)
    return terms


def unseen_features(batch: Batch, table: Table, contrast: Contrast) -> Array:
    """Which features have no weight.

    A class has buckets only for the rows since it appeared. So this asks of the first class, and of the one explained.
    """
    hashes = batch.hashes[batch.offsets[0] : batch.offsets[-1]]
    explained = contrast.salts[contrast.coefficients.argmax(axis=1)].repeat(np.diff(batch.offsets))
    of_first, of_explained = (table.floats[table.bucket(hashes + salts)] for salts in (contrast.salts[:1], explained))
    is_unseen: Array = (of_first == 0) & (of_explained == 0)
    return is_unseen


@kernel
def _add_own_terms(batch: Batch, singles: Batch, stages: Stages, contrast: Contrast, terms: Array) -> None:
    """`singles` has each feature as a row of its own."""
    first, outputs = batch.offsets[0], len(contrast.salts)
    for row in range(len(batch.labels)):
        for output in range(outputs):
            factor = stages.linear_unit * contrast.coefficients[row * outputs + output]
            for single in range(batch.offsets[row] - first, batch.offsets[row + 1] - first):
                terms[single] += factor * stages.linear.forward(singles, single, contrast.salts[output], stages.clock)


@kernel
def _add_pair_shares(batch: Batch, by_field: Batch, stages: Stages, contrast: Contrast, terms: Array) -> None:
    first, outputs = batch.offsets[0], len(contrast.salts)
    for row in range(len(batch.labels)):
        for output in range(outputs):
            factor, salt = stages.pair_unit * contrast.coefficients[row * outputs + output], contrast.salts[output]
            stages.linear.forward(batch, row, salt, stages.clock)
            stages.pairs.add_pairs(by_field, row, salt, stages.clock, np.float32(0))
            for at in range(batch.offsets[row], batch.offsets[row + 1]):
                terms[at - first] += factor * stages.pairs.share_of(by_field, row, at, salt, stages.clock)
