"""Applies a specification's selections and interactions to a stream of batches, in Vowpal Wabbit's order."""

import itertools
import logging
from collections.abc import Iterable, Iterator

from streamlearn.batch import Batch
from streamlearn.features.crosses import Crosses
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.stage import Stage

_log = logging.getLogger(__name__)


def derive(batches: Iterable[Batch], spec: FeatureSpec, *, named: bool = False, warn: bool = True) -> Iterator[Batch]:
    """The same rows with their final features. `named` keeps what `Origin.feature_name` needs."""
    stages: list[Stage] = []
    if spec.ignore or spec.keep:
        stages.append(Crosses((), spec.drops, named=named))
    if spec.interactions or spec.ignore_linear:
        stages.append(Crosses(spec.interactions, spec.ignore_linear.__contains__, named=named))
    for stage in stages:
        batches = itertools.chain.from_iterable(map(stage, batches))
    yield from batches
    for stage in stages if warn else ():
        for warning in stage.warnings():
            _log.warning(warning)
