"""Applies a specification's bins, selections, n-grams and interactions to batches, in Vowpal Wabbit's order."""

import itertools
import logging
from collections.abc import Iterable, Iterator

from streamlearn.batch import Batch
from streamlearn.features.bins import Bins
from streamlearn.features.crosses import Crosses
from streamlearn.features.ngrams import Ngrams
from streamlearn.features.schema import Kind, Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.stage import Stage
from streamlearn.features.tokens import name_bytes, namespace_id

_log = logging.getLogger(__name__)


def derive(
    batches: Iterable[Batch], spec: FeatureSpec, schema: Schema, *, named: bool = False, warn: bool = True
) -> Iterator[Batch]:
    """The same rows with their final features. `named` keeps what `Origin.feature_name` needs."""
    stages: list[Stage] = []
    if spec.bin and not schema.is_table:
        stages.append(Bins(spec.bin, named=named))
    if spec.ignore or spec.keep:
        stages.append(Crosses((), (), spec.drops, named=named))
    if spec.longest_ngram > 1:
        texts = [namespace_id(name_bytes(name)) for name, kind in schema.kinds(spec.bin).items() if kind == Kind.TEXT]
        stages.append(Ngrams(spec.ngram_shape, spec.longest_ngram, texts if schema.is_table else None, named=named))
    if spec.interactions or spec.cross or spec.ignore_linear:
        stages.append(Crosses(spec.interactions, spec.cross, spec.ignore_linear.__contains__, named=named))
    for stage in stages:
        batches = itertools.chain.from_iterable(map(stage, batches))
    yield from batches
    for stage in stages if warn else ():
        for warning in stage.warnings():
            _log.warning(warning)
