"""The settings of a model that was imported from Vowpal Wabbit. Its rates and penalties are on VW's scale."""

from typing import ClassVar, Self

from streamlearn.errors import SettingsError
from streamlearn.settings.base import flag, setting
from streamlearn.settings.learning import CompactSettings, Learning
from streamlearn.settings.lists import MAX_SOFTMAX_CLASSES, Entry
from streamlearn.settings.values import Choice, Number, Switch

VW_LOSSES = ("squared", "logistic", "hinge", "quantile", "poisson")
LINKS = ("identity", "logistic", "glf1", "poisson")
_UNUSED = ("model", "tweedie_power", "factors", "factor_l2", "momentum", "batch_size", "negative_rate", "plain_steps")


class VwSettings(Learning):
    """`optimizer` is adagrad for VW's --adaptive, ftrl, or else sgd. One-against-all has the `loss` softmax."""

    family = "vw"
    unknown_loss: ClassVar[str] = (
        "came from a VW model that doesn't tell its loss function, so it only scores rows; "
        "to go on learning, import that again with --loss"
    )

    # What each weight descends: `loss`, or under one-against-all that of each class's own learner.
    vw_loss: str = setting("squared", Choice(VW_LOSSES))
    is_loss_known: bool = setting(True, Switch())
    link: str = setting("identity", Choice(LINKS))
    normalized: bool = setting(False, Switch())
    invariant: bool = setting(False, Switch())
    # Stands in for the squared gradients of a model that came without them, for a feature whose largest value is 1.
    prior_squares: float = setting(0.0, Number())
    ftrl_beta: float = setting(0.0, Number())
    # Whether the range of the scores stays as it is. Otherwise it widens to take in each label.
    has_fixed_range: bool = setting(False, Switch())

    @property
    def entry(self) -> Entry:
        return Entry("models.vw.model.VwModel")

    @property
    def cells(self) -> str:
        return "hashed"

    def complete(self) -> Self:
        for name in _UNUSED:
            if getattr(self, name) != self.declared[name].default:
                raise SettingsError(f"a model from VW takes no {flag(name)}")
        if not (self.bits and self.learning_rate) or self.optimizer not in ("adagrad", "sgd", "ftrl"):
            raise SettingsError("a model from VW has bits, a learning rate, and one of VW's optimizers")
        if self.loss != (self.vw_loss if self.classes is None else "softmax"):
            raise SettingsError(f"--loss {self.loss} doesn't fit a model that VW trained with {self.vw_loss} loss")
        names = self.classes
        if names is not None and not 2 <= len({*names} - {""}) == len(names) <= MAX_SOFTMAX_CLASSES:
            raise SettingsError(f"a model has 2 to {MAX_SOFTMAX_CLASSES:,} classes, with different names")
        if self.class_weight and not self.takes("class_weight"):
            raise SettingsError(f"--class-weight is not for --loss {self.loss}")
        return self


class CompactVwSettings(VwSettings, CompactSettings):
    """Those of such a model after `model compact`."""

    family = "vw-compact"

    @property
    def entry(self) -> Entry:
        return Entry("models.vw.compact.CompactVwModel")
