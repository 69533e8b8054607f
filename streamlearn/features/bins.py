"""Numbers as categories: logarithmic bins, one for each doubling."""

from collections.abc import Iterator

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.groups import BIN
from streamlearn.features.murmur import murmur_pair
from streamlearn.features.stage import Groups, Output, Stage, copy_feature, has_room
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Scalar, float_bits

_MANTISSA_BITS = 23


@inline
def bin_of(number: Scalar, kept_bits: Scalar) -> Scalar:
    """The sign, the exponent and the first bits of the mantissa of the float32. Adding zero turns -0 into 0."""
    return float_bits(np.float32(number) + np.float32(0)) >> (_MANTISSA_BITS - kept_bits)


def bin_name(code: int, kept_bits: int = 0) -> str:
    """The interval that a bin stands for.

    >>> bin_name(128), bin_name(128 << 3, 3)
    ('[2,4)', '[2,2.25)')
    """
    near, far = (np.array([code, code + 1], np.uint32) << (_MANTISSA_BITS - kept_bits)).view(np.float32).tolist()
    return "[0]" if near == 0 else f"[{near:g},{far:g})" if near > 0 else f"({far:g},{near:g}]"


@kernel
def _bin_rows(batch: Batch, groups: Groups, output: Output) -> int:
    count = 0
    for row in range(len(batch.labels)):
        if not has_room(output, count, batch.offsets[row + 1] - batch.offsets[row]):
            return row
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            copy_feature(batch, at, output, count)
            for group in range(len(groups.ids)):
                if batch.namespaces[at] == groups.ids[group]:
                    output.hashes[count] = murmur_pair(bin_of(batch.values[at], 0), BIN, batch.hashes[at])
                    output.values[count], groups.seen[group] = 1, 1
            count += output.values[count] != 0
        output.offsets[row + 1] = count
    return len(batch.labels)


class Bins(Stage):
    """Bins the values in whole namespaces. Zero has a bin too, so the reader keeps zeros, and this drops the rest."""

    def __init__(self, names: tuple[str, ...], *, named: bool) -> None:
        super().__init__(1, named=named)
        self._names = names
        self._groups = Groups.of([namespace_id(name_bytes(name)) for name in names])

    def derive(self, batch: Batch, output: Output) -> int:
        return _bin_rows(batch, self._groups, output)

    def name(self, parents: list[int], source: Batch) -> str:
        [at] = parents
        code = int(source.values[at].view(np.uint32)) >> _MANTISSA_BITS
        return source.origin.feature_name(at) + (
            f"^{bin_name(code)}" if source.namespaces[at] in self._groups.ids else ""
        )

    def warnings(self) -> Iterator[str]:
        for name, seen in zip(self._names, self._groups.seen, strict=True):
            if not seen:
                yield f"no row has the namespace {name!r} that --bin names"
