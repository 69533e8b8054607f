"""The settings of naive Bayes."""

import math
from dataclasses import dataclass

from streamlearn.errors import SettingsError, quote
from streamlearn.models.classes import class_name
from streamlearn.settings import Settings, flag

UNIFORM = ("uniform",)
# How each kind reads a table's cells; see `Schema.cells`.
CELLS = {"multinomial": "hashed", "bernoulli": "hashed", "gaussian": "numbers", "mixed": "mixed"}
_COUNTING = ("multinomial", "bernoulli", "mixed")
# Each of these settings has a default, and the kinds that use it.
_DEPENDENT = {"alpha": (1.0, _COUNTING), "bits": (18, _COUNTING), "var_smoothing": (1e-9, ("gaussian", "mixed"))}


@dataclass(frozen=True)
class BayesSettings(Settings):
    kind: str = "multinomial"
    alpha: float | None = None
    bits: int | None = None
    var_smoothing: float | None = None
    priors: tuple[str, ...] = ()  # UNIFORM, or "class=share" for each class
    # No option sets it. In a model of format 1, the widest column's variance smooths every column.
    smooths_by_widest: bool = False

    def __post_init__(self) -> None:
        if self.kind not in CELLS:
            raise SettingsError(f"--kind is one of {', '.join(CELLS)}")
        for name, (default, kinds) in _DEPENDENT.items():
            if getattr(self, name) is None:
                self._settle(name, default if self.kind in kinds else None)
            elif self.kind not in kinds:
                raise SettingsError(f"{flag(name)} is for --kind {' or '.join(kinds)}")
        if self.var_smoothing is None:
            self._settle("smooths_by_widest", False)
        if self.alpha is not None and not 0 < self.alpha < math.inf:
            raise SettingsError("--alpha is a number above 0")
        if self.var_smoothing is not None and not 0 <= self.var_smoothing < math.inf:
            raise SettingsError("--var-smoothing is a number from 0 up")
        if shares := self.given_priors():
            self._settle("priors", tuple(f"{name}={shares[name]!r}" for name in sorted(shares)))

    def given_priors(self) -> dict[str, float]:
        shares: dict[str, float] = {}
        for item in self.priors if self.priors != UNIFORM else ():
            name, _, number = item.rpartition("=")
            name = class_name(name.strip())
            try:
                share = float(number)
            except ValueError:
                share = math.nan
            if not name or name in shares or not 0 < share < math.inf:
                raise SettingsError(
                    f"--priors takes 'uniform', or one CLASS=SHARE above 0 for each class, not {quote(item)}"
                )
            shares[name] = share
        return shares
