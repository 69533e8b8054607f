"""The settings of a gradient model."""

from dataclasses import dataclass

import numpy as np

from streamlearn.errors import SettingsError
from streamlearn.optimizers.adagrad import AdaGrad
from streamlearn.optimizers.penalty import Penalized
from streamlearn.optimizers.protocol import Optimizer
from streamlearn.optimizers.sgd import Sgd
from streamlearn.settings import Settings, flag

_SCHEDULE_DEFAULTS = {"power_t": 0.5, "initial_t": 1000.0}


@dataclass(frozen=True)
class GradientSettings(Settings):
    """A setting that doesn't apply is None, and so is a learning rate that the model finds for itself."""

    model: str = "linear"
    loss: str = "logistic"
    bits: int = 18
    optimizer: str = "adagrad"
    learning_rate: float | None = None
    l1: float = 0.0
    l2: float = 0.0
    power_t: float | None = None
    initial_t: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= 32:
            raise SettingsError("-b is from 1 to 32")
        for name, default in _SCHEDULE_DEFAULTS.items():
            if self.optimizer != "sgd" and getattr(self, name) is not None:
                raise SettingsError(f"{flag(name)} is for --optimizer sgd; {self.optimizer} slows down by itself")
            if self.optimizer == "sgd" and getattr(self, name) is None:
                self._settle(name, default)

    def build_optimizer(self) -> Optimizer:
        optimizers: dict[str, Optimizer] = {"adagrad": AdaGrad(), "sgd": Sgd()}
        plain = optimizers[self.optimizer]
        return Penalized(plain, np.float32(self.l1), np.float32(self.l2)) if self.l1 or self.l2 else plain

    def schedule(self) -> tuple[float, float]:
        """The power and the offset of the rate's decay."""
        return float(self.power_t or 0), float(self.initial_t or 1)
