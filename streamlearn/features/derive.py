"""Applies a specification's bins, selections, n-grams and interactions to batches, in Vowpal Wabbit's order."""

import itertools
import logging
from collections.abc import Iterator

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.features.bins import Bins
from streamlearn.features.crosses import Crosses
from streamlearn.features.ngrams import Ngrams
from streamlearn.features.schema import Kind, Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.stage import Stage, letters_in
from streamlearn.features.tokens import name_bytes, namespace_id

_log = logging.getLogger(__name__)


class Deriver:
    """Gives a batch's rows their final features. `named` keeps what `Origin.feature_name` needs."""

    def __init__(self, spec: FeatureSpec, schema: Schema, *, named: bool = False) -> None:
        stages: list[Stage] = []
        if spec.bin and not schema.is_table:
            stages.append(Bins(spec.bin, named=named))
        if spec.ignore or spec.keep:
            stages.append(Crosses((), (), spec.drops, named=named))
        if spec.longest_ngram > 1:
            texts = [
                namespace_id(name_bytes(name)) for name, kind in schema.kinds(spec.bin).items() if kind == Kind.TEXT
            ]
            stages.append(Ngrams(spec.ngram_shape, spec.longest_ngram, texts if schema.is_table else None, named=named))
        if spec.interactions or spec.cross or spec.ignore_linear:
            stages.append(Crosses(spec.interactions, spec.cross, spec.ignore_linear.__contains__, named=named))
        self._stages, self._keep = stages, spec.keep
        named_letters = {
            "--ignore": spec.ignore,
            "--keep": spec.keep,
            "--ignore-linear": spec.ignore_linear,
            "--ngram": spec.ngram_letters,
        }
        self._unseen = [(option, letter) for option, letters in named_letters.items() for letter in letters]

    def __call__(self, batch: Batch) -> Iterator[Batch]:
        if self._unseen:
            present = set(map(chr, letters_in(batch)))
            self._unseen = [(option, letter) for option, letter in self._unseen if letter not in present]
        batches: Iterator[Batch] = iter([batch])
        for stage in self._stages:
            batches = itertools.chain.from_iterable(map(stage, batches))
        return batches

    def warnings(self) -> list[str]:
        """What the user should know, once the stream has ended."""
        unseen = [
            f"no row has a namespace that begins with {letter!r}, which {option} names"
            for option, letter in self._unseen
        ]
        return unseen + [warning for stage in self._stages for warning in stage.warnings()]

    def finish(self, *, is_new_model: bool) -> None:
        """Warn of the names and letters that matched nothing. A new model that --keep left no feature is refused."""
        if is_new_model and self._keep and all(("--keep", letter) in self._unseen for letter in self._keep):
            raise DataError(f"--keep {self._keep} matches no namespace, so no feature is left to learn from")
        for warning in self.warnings():
            _log.warning(warning)
