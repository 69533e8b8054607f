"""The settings of a gradient model."""

import math
from dataclasses import dataclass

import numpy as np

from streamlearn.errors import SettingsError
from streamlearn.models.classes import MAX_CLASSES, class_name
from streamlearn.optimizers.adagrad import AdaGrad
from streamlearn.optimizers.ftrl import Ftrl
from streamlearn.optimizers.minibatch import Minibatch
from streamlearn.optimizers.momentum import Momentum
from streamlearn.optimizers.penalty import Penalized
from streamlearn.optimizers.protocol import Optimizer
from streamlearn.optimizers.sgd import Sgd
from streamlearn.settings import Settings, flag

WHOLE_PASS = "all"
# Factors leave their symmetric start slowly, so their rate has to last longer than the weights'.
FACTOR_EPSILON = 10.0
# For each setting that only some models have: the setting that decides, and the default under each value of that.
_DEPENDENT: dict[str, tuple[str, dict[str, object]]] = {
    "power_t": ("optimizer", {"sgd": 0.5, "momentum": 0.5}),
    "initial_t": ("optimizer", {"sgd": 1000.0, "momentum": 1000.0}),
    "momentum": ("optimizer", {"momentum": 0.9}),
    "factors": ("model", {"fm": 8, "ffm": 4}),
    "factor_l2": ("model", {"fm": None, "ffm": None}),
    "classes": ("loss", {"softmax": None}),
    "negative_rate": ("loss", {"logistic": None}),
}


@dataclass(frozen=True)
class GradientSettings(Settings):
    """A setting is None where it doesn't apply, or where the model works it out for itself."""

    model: str = "linear"
    loss: str = "logistic"
    bits: int = 0
    optimizer: str = "adagrad"
    learning_rate: float | None = None
    l1: float = 0.0
    l2: float = 0.0
    power_t: float | None = None
    initial_t: float | None = None
    momentum: float | None = None
    factors: int | None = None
    factor_l2: float | None = None
    classes: tuple[str, ...] | None = None
    batch_size: int | str = 1
    negative_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        # A rare feature that shares a bucket borrows a common one's factors, so an FM needs more buckets.
        self._settle("bits", self.bits or (18 if self.model == "linear" else 20))
        if not 1 <= self.bits <= 32:
            raise SettingsError("-b is from 1 to 32")
        if self.model not in ("linear", "fm", "ffm") or self.optimizer not in ("adagrad", "sgd", "momentum", "ftrl"):
            raise SettingsError(f"there is no --model {self.model} with --optimizer {self.optimizer}")
        for name, (decider, defaults) in _DEPENDENT.items():
            if getattr(self, name) is None:
                self._settle(name, defaults.get(getattr(self, decider)))
            elif getattr(self, decider) not in defaults:
                raise SettingsError(f"{flag(name)} is only for {flag(decider)} {' or '.join(defaults)}")
        if self.classes is not None:
            self._settle("classes", tuple(map(class_name, self.classes)))
            if not 2 <= len(set(self.classes)) == len(self.classes) <= MAX_CLASSES or "" in self.classes:
                raise SettingsError(f"--classes takes 2 to {MAX_CLASSES:,} different names")

    @classmethod
    def applies(cls, name: str, options: dict[str, object]) -> bool:
        """Whether the other options leave room for a setting."""
        decider, defaults = _DEPENDENT.get(name, ("", {}))
        return not decider or options.get(decider, getattr(cls, decider)) in defaults

    @property
    def is_adaptive(self) -> bool:
        """Whether each weight has a rate of its own, which shrinks as it learns."""
        return self.optimizer in ("adagrad", "ftrl")

    def rate_unit(self, features_per_row: float) -> float:
        """About the highest rate at which one step doesn't overshoot."""
        power = 1 if self.loss == "squared" and not self.is_adaptive else 0.5
        return float((1 - (self.momentum or 0)) / features_per_row**power)

    def weight_optimizer(self) -> Optimizer:
        l1, l2 = np.float32(self.l1), np.float32(self.l2)
        if self.optimizer == "ftrl":
            return self._batched(Ftrl(l1, l2))
        return self._batched(Penalized(self._plain(), l1, l2) if l1 or l2 else self._plain())

    def factor_optimizer(self) -> Optimizer:
        """Factors start near zero, where an L1 penalty would hold them, so they have only their own penalty."""
        return self._batched(self._plain(FACTOR_EPSILON))

    def _plain(self, epsilon: float = 1.0) -> Optimizer:
        if self.momentum:
            return Momentum(np.float32(-math.log(self.momentum)), np.float32(1 / (1 - self.momentum)))
        return AdaGrad(np.float32(epsilon)) if self.is_adaptive else Sgd()

    def _batched(self, optimizer: Optimizer) -> Optimizer:
        return optimizer if self.batch_size == 1 else Minibatch(optimizer)
