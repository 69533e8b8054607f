"""All that a VW model's file holds, checked as far as its format allows."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamlearn.errors import ModelError, SettingsError
from streamlearn.features.tokens import CONSTANT_HASH
from streamlearn.files.sources import open_stored
from streamlearn.models.memory import require_memory
from streamlearn.models.vw.model import hash_factor_of
from streamlearn.models.vw.scoring import ANCHOR, MEMORY, NO_ANCHOR, SLOTS, SQUARES, WEIGHT, penalized
from streamlearn.native.primitives import Array
from streamlearn.pipeline.vw.binary import Counters, Header, VwFile
from streamlearn.pipeline.vw.clues import evident_loss
from streamlearn.pipeline.vw.options import Options
from streamlearn.pipeline.vw.soundness import disorder, missing_end
from streamlearn.pipeline.vw.translation import Rule, classes_of, layout_of

_MOST_BITS = 32


class Contents(NamedTuple):
    """The buckets are those of a `VwModel`, with the penalties applied as VW applies them to predict."""

    path: str
    header: Header
    options: Options
    counters: Counters | None
    indices: Array
    buckets: Array

    @property
    def evident_loss(self) -> str | None:
        """The loss function, if the file leaves no doubt of it."""
        places = np.flatnonzero(self.indices == CONSTANT_HASH % 2**self.header.bits)
        constant = self.buckets[places[0]] if len(places) and "noconstant" not in self.options else None
        return evident_loss(self.header, self.options, self.counters, constant)


def read_contents(path: str, *, is_whole: bool = False, is_sparse: bool = False) -> Contents:
    """Read a model. With `is_whole`, signs of damage that an odd but sound one could show are passed over."""
    try:
        with open_stored(path) as stream:
            return _read(VwFile(path, stream), is_whole=is_whole, is_sparse=is_sparse)
    except OSError as error:
        raise ModelError(f"can't read the model {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def blaming(path: str) -> Iterator[None]:
    """Report settings that can't be followed as the file's fault."""
    try:
        yield
    except (SettingsError, ModelError) as error:
        raise ModelError(f"{path} can't be imported: {error}") from None


def _read(file: VwFile, *, is_whole: bool, is_sparse: bool) -> Contents:
    header = file.header()
    options = Options.stored(file.path, header.options)
    with blaming(file.path):
        if not 1 <= header.bits <= _MOST_BITS:
            raise SettingsError(f"it has -b {header.bits}, and the limit is {_MOST_BITS}")
        require_memory(4 * SLOTS << header.bits, "it takes a machine with more")
        layout = layout_of(options)
        hash_factor = hash_factor_of(classes_of(options, header))
    counters = file.counters(header)
    slots = _slots(Rule.of(options)) if counters else [WEIGHT]
    indices, floats = file.records(header.bits, len(slots))

    order = indices.argsort(kind="stable")
    rising = indices[order]
    symptom = disorder(indices, rising, is_sparse=is_sparse or is_whole)
    if not symptom and not is_whole and _has_learned(header, counters):
        # Until 9.2, VW didn't save --noconstant.
        has_constant = not layout.features.noconstant and not header.is_before_9_2
        symptom = missing_end(rising, header.bits, hash_factor, has_constant=has_constant)
    if symptom:
        way_out = "; if it is just as VW wrote it, give --assume-whole to 'streamlearn model import'"
        raise file.damage(symptom + ("" if is_whole else way_out))

    buckets = np.zeros((len(rising), SLOTS), np.float32)
    buckets[:, ANCHOR], buckets[:, slots] = NO_ANCHOR, floats[order]
    if buckets[:, [SQUARES] if "ftrl" in options else [SQUARES, MEMORY]].min(initial=0) < 0:
        raise file.damage("it has a negative sum of squares or scale")
    # Under --initial_t, VW saves even the buckets that no row has touched.
    blank = np.array([NO_ANCHOR, 0, counters.initial_t if counters and SQUARES in slots else 0, 0], np.float32)
    is_used = (buckets != blank).any(axis=1)
    if counters:
        buckets[:, WEIGHT] = penalized(buckets[:, WEIGHT], counters.gravity, counters.contraction)
    else:
        np.copyto(buckets[:, ANCHOR], buckets[:, WEIGHT], where=abs(buckets[:, WEIGHT]) > NO_ANCHOR)
    return Contents(file.path, header, options, counters, rising[is_used], buckets[is_used])


def _slots(rule: Rule) -> list[int]:
    """Where each float of a record goes."""
    if rule.is_ftrl:
        return [WEIGHT, MEMORY, SQUARES]
    return [WEIGHT, *([SQUARES] if rule.is_adaptive else []), *([MEMORY] if rule.is_normalized else [])]


def _has_learned(header: Header, counters: Counters | None) -> bool:
    if counters:
        return counters.loss_sum != 0 or counters.norm_weight > counters.initial_t
    return header.lowest < header.highest
