"""Which features a row gives."""

import math
import re
from dataclasses import dataclass

from streamlearn.errors import SettingsError
from streamlearn.features.terms import canonical
from streamlearn.settings import Settings, flag

MAX_ORDER = 16
MAX_NGRAM_PATTERNS = 10_000
_PER_LETTER = re.compile(r"([^0-9]?)([0-9]{1,3})", re.DOTALL)


@dataclass(frozen=True)
class FeatureSpec(Settings):
    """Letters are one character a byte, as `terms.parse_letters` gives them; `cross` and `bin` hold whole names."""

    hash: str = "strings"
    hash_seed: int = 0
    noconstant: bool = False
    ignore: str = ""
    keep: str = ""
    ignore_linear: str = ""
    interactions: tuple[str, ...] = ()
    cross: tuple[tuple[str, ...], ...] = ()
    bin: tuple[str, ...] = ()
    ngram: tuple[str, ...] = ()
    skips: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("ignore", "keep", "ignore_linear"):
            self._settle(name, "".join(sorted(set(getattr(self, name)))))
        for name in ("bin", "ngram", "skips"):
            self._settle(name, tuple(sorted(set(getattr(self, name)))))
        self._settle("interactions", canonical(self.interactions))
        self._settle("cross", tuple(sorted({tuple(sorted(names)) for names in self.cross})))
        if both := set(self.ignore) & set(self.keep):
            raise SettingsError(f"the letter {min(both)!r} is in both --ignore and --keep")
        for term in self.interactions:
            if not 2 <= len(term) <= MAX_ORDER:
                raise SettingsError(f"an interaction has 2 to {MAX_ORDER} namespace letters, not {term!r}")
        for names in self.cross:
            if not 2 <= len(names) <= MAX_ORDER:
                raise SettingsError(
                    f"--cross takes 2 to {MAX_ORDER} names with commas between, not {','.join(names)!r}"
                )
        self._check_ngrams()

    def drops(self, letter: str) -> bool:
        """Whether --ignore or --keep removes the namespaces that begin with this letter."""
        return letter in self.ignore or bool(self.keep and letter not in self.keep)

    def ngram_shape(self, letter: str) -> tuple[int, int]:
        """The longest n-gram and the most skips. A letter's own number comes before the general one."""
        lengths, skips = self._by_letter("ngram"), self._by_letter("skips")
        return lengths.get(letter, lengths.get("", 1)), skips.get(letter, skips.get("", 0))

    @property
    def ngram_letters(self) -> str:
        """The letters that --ngram or --skips gives a number of their own."""
        return "".join(sorted({*self._by_letter("ngram"), *self._by_letter("skips")}))

    @property
    def longest_ngram(self) -> int:
        return max(self._by_letter("ngram").values(), default=1)

    def _by_letter(self, name: str) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for text in getattr(self, name):
            if not (match := _PER_LETTER.fullmatch(text)) or match[1] in numbers:
                raise SettingsError(f"{flag(name)} takes one N, or one such as t2 for each letter, not {text!r}")
            numbers[match[1]] = int(match[2])
        return numbers

    def _check_ngrams(self) -> None:
        skips = max(self._by_letter("skips").values(), default=0)
        if self.skips and not self.ngram:
            raise SettingsError("--skips needs --ngram")
        if not 1 <= self.longest_ngram <= MAX_ORDER:
            raise SettingsError(f"--ngram is from 1 to {MAX_ORDER}")
        if math.comb(self.longest_ngram + skips, skips + 1) > MAX_NGRAM_PATTERNS:
            raise SettingsError(f"--ngram and --skips exceed the limit of {MAX_NGRAM_PATTERNS:,} n-grams for each word")
