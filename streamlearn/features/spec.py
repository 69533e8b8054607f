"""Which features a row gives."""

from dataclasses import dataclass

from streamlearn.errors import SettingsError
from streamlearn.features.terms import canonical
from streamlearn.settings import Settings

MAX_ORDER = 16


@dataclass(frozen=True)
class FeatureSpec(Settings):
    """Letters are one character a byte, as `terms.parse_letters` gives them."""

    hash: str = "strings"
    hash_seed: int = 0
    noconstant: bool = False
    ignore: str = ""
    keep: str = ""
    ignore_linear: str = ""
    interactions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("ignore", "keep", "ignore_linear"):
            self._settle(name, "".join(sorted(set(getattr(self, name)))))
        self._settle("interactions", canonical(self.interactions))
        if both := set(self.ignore) & set(self.keep):
            raise SettingsError(f"the letter {min(both)!r} is in both --ignore and --keep")
        for term in self.interactions:
            if not 2 <= len(term) <= MAX_ORDER:
                raise SettingsError(f"an interaction has 2 to {MAX_ORDER} namespace letters, not {term!r}")

    def drops(self, letter: str) -> bool:
        """Whether --ignore or --keep removes the namespaces that begin with this letter."""
        return letter in self.ignore or bool(self.keep and letter not in self.keep)
