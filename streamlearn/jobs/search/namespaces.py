"""The columns or namespaces that a search may cross, by name."""

import itertools

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.features.groups import GROUP_SHIFT, LETTER_BITS
from streamlearn.features.layout import Layout
from streamlearn.features.tokens import CONSTANT_NAMESPACE, namespace_name
from streamlearn.native.primitives import Array

MAX_NAMESPACES = 256
_SLOTS = 2**16
# --cross couldn't take the name of a namespace that has one of these.
_SPECIAL = frozenset(",*?")


class Namespaces:
    """Namespace ids by name. A table's come from its header, and those of lines are noted as they appear."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.ids = dict(layout.namespaces)
        self._seen = {CONSTANT_NAMESPACE}
        # Most of those that were seen, where a whole batch can look them up.
        self._slots = np.full(_SLOTS, CONSTANT_NAMESPACE, np.uint32)
        _check_count(len(self.ids), "columns; --drop some")

    def note(self, rows: Batch) -> Batch:
        """Look at rows as a reader gives them, and pass them on."""
        if self._layout.schema.is_table:
            return rows
        start = int(rows.offsets[0])
        namespaces = rows.namespaces[start : rows.offsets[-1]]
        places = np.flatnonzero(self._slots[_slot_of(namespaces)] != namespaces)
        found, firsts = np.unique(namespaces[places], return_index=True)
        self._slots[_slot_of(found)] = found
        for namespace, at in zip(found.tolist(), places[firsts].tolist(), strict=True):
            if namespace not in self._seen and not self._layout.features.drops(chr(namespace & LETTER_BITS)):
                self._seen.add(namespace)
                _check_count(len(self._seen) - 1, "namespaces; --ignore some")
                name = namespace_name(rows.origin.feature_name(start + at), namespace)
                if name is not None and _SPECIAL.isdisjoint(name):
                    self.ids[name] = namespace
        return rows

    def pairs(self) -> list[tuple[str, str]]:
        """The pairs not yet crossed. A namespace of lines may hold many things, so it pairs with itself too."""
        choose = itertools.combinations if self._layout.schema.is_table else itertools.combinations_with_replacement
        return [pair for pair in choose(sorted(self.ids), 2) if pair not in self._layout.features.cross]


def _slot_of(namespaces: Array) -> Array:
    return namespaces >> GROUP_SHIFT & _SLOTS - 1


def _check_count(count: int, what: str) -> None:
    if count > MAX_NAMESPACES:
        raise SettingsError(f"--search crosses takes at most {MAX_NAMESPACES} {what}")
