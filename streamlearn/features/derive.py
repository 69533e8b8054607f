"""Applies a layout's bins, selections, n-grams and interactions to batches, in Vowpal Wabbit's order."""

import itertools
import logging
from collections.abc import Callable, Collection, Iterable, Iterator

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.features.bins import Bins
from streamlearn.features.crosses import Crosses
from streamlearn.features.layout import Kind, Layout
from streamlearn.features.ngrams import Ngrams
from streamlearn.features.stage import Stage, letters_in

_log = logging.getLogger(__name__)


class Deriver:
    """Gives a batch's rows their final features. `named` keeps what `Origin.feature_name` needs."""

    def __init__(self, layout: Layout, *, named: bool = False) -> None:
        features = layout.features
        self._stages = list(_stages(layout, named=named))
        self._keep = features.keep
        named_letters = {
            "--ignore": features.ignore,
            "--keep": features.keep,
            "--ignore-linear": features.ignore_linear,
            "--ngram": features.ngram_letters,
        }
        # Each option and letter that no row has matched yet.
        self.unseen = [(option, letter) for option, letters in named_letters.items() for letter in letters]

    def __call__(self, batch: Batch) -> Iterator[Batch]:
        if self.unseen:
            present = set(map(chr, letters_in(batch)))
            self.unseen = [(option, letter) for option, letter in self.unseen if letter not in present]
        batches: Iterator[Batch] = iter([batch])
        for stage in self._stages:
            batches = itertools.chain.from_iterable(map(stage, batches))
        return batches

    def bound(self, batch: Batch) -> tuple[Batch, Callable[[int], bool]]:
        """As `Stage.bound`, through all the stages. The deriver then serves nothing else."""
        steps = []
        for stage in self._stages:
            batch, step = stage.bound(batch)
            steps.append(step)
        return batch, lambda rows: all(step(rows) for step in steps)

    def all(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The final features of a whole input. At its end, this warns of the names and letters that matched nothing."""
        for batch in batches:
            yield from self(batch)
        for warning in self.absences():
            _log.warning(warning)

    def absences(self) -> list[str]:
        """The warnings that a name or a letter was in no row so far."""
        of_letters = [_absence(option, letter) for option, letter in self.unseen]
        return of_letters + [warning for stage in self._stages for warning in stage.warnings()]

    def require_kept(self, absences: Collection[str]) -> None:
        """Refuse an input of which --keep has left no feature, by the `absences` of all of it."""
        if self._keep and all(_absence("--keep", letter) in absences for letter in self._keep):
            raise DataError(f"--keep {self._keep} matches no namespace, so no feature is left to learn from")


def _stages(layout: Layout, *, named: bool) -> Iterator[Stage]:
    features, is_table = layout.features, layout.schema.is_table
    if features.bin and not is_table:
        yield Bins(features.bin, named=named)
    if features.ignore or features.keep:
        yield Crosses(layout, (), (), features.drops, named=named)
    if features.longest_ngram > 1:
        texts = [layout.namespaces[name] for name, kind in layout.kinds.items() if kind == Kind.TEXT]
        yield Ngrams(features.ngram_shape, features.longest_ngram, texts if is_table else None, named=named)
    if features.interactions or features.cross or features.ignore_linear:
        yield Crosses(layout, features.interactions, features.cross, features.ignore_linear.__contains__, named=named)


def _absence(option: str, letter: str) -> str:
    return f"no row has a namespace that begins with {letter!r}, which {option} names"
