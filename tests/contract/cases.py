"""The cases of the contract. They follow from the lists in `settings`, so a new entry is tested by being listed."""

from typing import NamedTuple

from streamlearn.features.layout import Layout
from streamlearn.models.base import new_model
from streamlearn.settings.base import flag
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import Learning
from streamlearn.settings.models import KINDS
from streamlearn.settings.values import Choice, Switch


class Case(NamedTuple):
    kind: type
    settings: dict

    def __str__(self):
        return " ".join(self.arguments)

    @property
    def arguments(self):
        options = (flag(name) if value is True else f"{flag(name)}={value}" for name, value in self.settings.items())
        return [self.kind.command, *options]

    @property
    def target(self):
        layout = Layout(Schema(format="csv").complete(), Features())
        return new_model(self.kind(**self.settings).complete(), layout).target

    @property
    def endings(self):
        """Only a table has cells that are either numbers or categories."""
        return ["csv"] if self.kind(**self.settings).cells == "mixed" else ["vw", "csv"]


def _variants(kind):
    """Its defaults, each other value of each setting that chooses, and each switch."""
    yield {}
    defaults = kind().complete()
    for name, setting in kind.with_options().items():
        if isinstance(setting.values, Choice):
            yield from ({name: value} for value in setting.values.names if value != getattr(defaults, name))
        elif isinstance(setting.values, Switch):
            yield {name: True}


# Every kind of model, and for `train` every model, loss and optimizer.
LISTED = [Case(kind, settings) for kind in KINDS.values() for settings in _variants(kind)]
# Settings that take other paths through a kernel.
COMBINED = [
    Case(Learning, settings)
    for settings in (
        {"learning_rate": 0.2},
        {"negative_rate": 0.5},
        {"optimizer": "sgd", "l2": 0.01},
        {"optimizer": "ftrl", "l1": 0.1},
        {"l1": 1e-3, "l2": 1e-3},
        {"batch_size": 7},
        {"model": "fm", "factors": 11, "loss": "squared"},
        {"model": "fm", "factors": 11, "optimizer": "adagrad"},
        {"model": "deep", "loss": "softmax"},
        {"model": "deep", "loss": "squared"},
        {"loss": "squared", "optimizer": "adagrad"},
        {"model": "ffm", "factors": 3, "loss": "softmax", "optimizer": "momentum", "batch_size": 7},
    )
]
