"""What Vowpal Wabbit keeps in a model and streamlearn has no setting for. Only `streamlearn vw` acts on it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from streamlearn.models.base import Limited, Model


@dataclasses.dataclass(frozen=True)
class VwMemory:
    """VW's own options, such as `--link logistic --oaa 3`, and the range to which it limits a raw score."""

    options: tuple[str, ...] = ()
    lowest: float = 0.0
    highest: float = 0.0

    def after(self, model: Model) -> Self:
        """With the range widened as far as an imported model has widened its own, by learning."""
        if not isinstance(model, Limited):
            return self
        lowest, highest = model.score_range
        return dataclasses.replace(self, lowest=min(self.lowest, lowest), highest=max(self.highest, highest))

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        """From `to_json`. Anything else raises a ValueError, a TypeError or a KeyError."""
        memory = cls(tuple(stored["options"]), float(stored["lowest"]), float(stored["highest"]))
        if not all(isinstance(word, str) for word in memory.options) or math.isnan(memory.lowest + memory.highest):
            raise ValueError("its options of VW are not words, or its range is not numbers")
        return memory
