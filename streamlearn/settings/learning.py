"""The settings of `train`: those that its model keeps, and those of one run."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from streamlearn.errors import SettingsError
from streamlearn.settings.base import Setting, Settings, flag, setting
from streamlearn.settings.lists import (
    BAYES,
    DEEP,
    GRADIENT,
    LOSSES,
    MAX_SOFTMAX_CLASSES,
    ONLINE_MODELS,
    OPTIMIZERS,
    POSTERIOR,
    Entry,
)
from streamlearn.settings.spelling import class_name
from streamlearn.settings.values import Choice, ClassWeights, Each, Integer, Names, Number, Special, Switch, Values

WHOLE_PASS = "all"
# Vowpal Wabbit's default.
USUAL_BITS = 18
# The default -b, which is less for models whose buckets are large.
_BITS, _FEWER_BITS = 22, {"ffm": 20, "deep": 21}
# The settings that choose from a list, whose entries say which further settings they take.
_CHOOSERS = {"model": ONLINE_MODELS, "loss": LOSSES, "optimizer": OPTIMIZERS}


class ModelSettings(Settings):
    """What the settings of every kind of model say about that kind."""

    command: ClassVar[str]
    # Its `kind` in a model file.
    family: ClassVar[str]
    needs_labels: ClassVar[bool] = True
    has_constant: ClassVar[bool] = False

    @property
    def entry(self) -> Entry:
        """The model's class."""
        raise NotImplementedError

    @property
    def cells(self) -> str:
        """The rule for a table's cells; see `Schema.cells`."""
        return "numbers"


class Buckets(Settings):
    """The size of a table of hashed features."""

    bits: int | None = setting(
        None,
        Integer(1, 32),
        "Hash into 2^B buckets (default 22; 21 for deep, 20 for ffm, 18 for nb).",
        metavar="B",
        letter="-b",
        aliases=("--bit-precision",),
        section="Features",
        tunable=True,
    )


def seed_setting(help: str) -> Any:
    """Declare a seed, with what it is for."""
    return setting(0, Integer(0, 2**32 - 1), help, metavar="N", aliases=("--random-seed",))


def _choice(entries: Mapping[str, Entry], **details: Any) -> Any:
    first, *others = entries
    return Setting(first, Choice(entries), f"{first} (default), {', '.join(others)}.", metavar="NAME", **details)


def _batch_size(written: Any) -> Any:
    return written if written == WHOLE_PASS else Integer(1, 2**50).parse(written)


def _power(written: Any) -> Any:
    power = Number(most=2, below=True).parse(written)
    if power < 1:
        raise ValueError(f"{power:g} is not a number from 1 and below 2")
    return power


class Learning(Buckets, ModelSettings):
    """The settings of an online model. One is None where it doesn't apply, or where the model works it out.

    >>> Learning(model="fm").complete().factors
    8
    """

    section, command, family = "Learning", "train", "gradient"
    has_constant = True

    bits: int = Buckets.again("bits")
    model: str = _choice(ONLINE_MODELS, tunable=True)
    loss: str = _choice(LOSSES, aliases=("--loss-function",))
    classes: tuple[str, ...] | None = setting(None, Names(), "Softmax's classes. By default, those in the data.")
    class_weight: tuple[tuple[str, float], ...] | None = setting(
        None, ClassWeights(), "Multiply these labels' row weights: '1:5,0:1'.", aliases=("--classweight",)
    )
    quantile_tau: float | None = setting(
        None, Number(positive=True, most=1, below=True), "The quantile to predict (default 0.5).", metavar="TAU"
    )
    tweedie_power: float | None = setting(
        None, Special(_power), "From 1, for counts, to below 2, for skewed amounts (default 1.5).", metavar="P"
    )
    factors: int | None = setting(
        None, Integer(1, 1024), "Factors for each feature (default 8; 4 for ffm).", metavar="K", tunable=True
    )
    factor_l2: float | None = setting(
        None, Number(most=10), "Penalty on the factors of a row's features.", tunable=True
    )
    optimizer: str = _choice(OPTIMIZERS, tunable=True)._replace(default="")
    learning_rate: float | None = setting(
        None,
        Number(positive=True),
        "A fixed rate. With -l, --l1, --l2 or --batch-size, the default optimizer is adagrad.",
        letter="-l",
        aliases=("--ftrl-alpha",),
        changeable=True,
        tunable=True,
    )
    l1: float = setting(0.0, Number(), "L1 penalty; try 1e-6, or 1 with ftrl.", tunable=True)
    l2: float = setting(0.0, Number(), "L2 penalty; try 1e-6, or 1 with ftrl.", tunable=True)
    power_t: float | None = setting(
        None, Number(most=1), "How fast sgd's and momentum's rate decays (default 0.5).", tunable=True
    )
    initial_t: float | None = setting(
        None, Number(positive=True), "Steps before that decay sets in (default 1000).", tunable=True
    )
    momentum: float | None = setting(
        None, Number(most=1, below=True), "The share of velocity kept (default 0.9).", tunable=True
    )
    batch_size: int | str = setting(
        1, Special(_batch_size), "Rows for each step (default 1).", metavar="N|all", tunable=True
    )
    negative_rate: float | None = setting(
        None, Number(positive=True, most=1), "Learn from this share of negative rows.", tunable=True, changeable=True
    )
    seed: int = seed_setting("Seed for factors, shuffling and sampling.")
    # In a model of format 1, steps are rounded to the nearest, start at the full rate, and take any label as it is.
    plain_steps: bool = setting(False, Switch())

    @property
    def entry(self) -> Entry:
        entry = ONLINE_MODELS[self.model]
        return POSTERIOR if entry.code == GRADIENT and self._chosen("optimizer") == BAYES else entry

    @property
    def cells(self) -> str:
        return "fine" if self.entry is POSTERIOR or self.entry.code == DEEP else "hashed"

    def complete(self) -> Self:
        for name in sorted(self.given):
            if getattr(self, name) != self.declared[name].default and not self.takes(name):
                chooser, names = _takers(name)
                raise SettingsError(f"{flag(name)} is only for {flag(chooser)} {' or '.join(names)}")
        changes: dict[str, Any] = {"optimizer": self._chosen("optimizer")}
        for chooser, entries in _CHOOSERS.items():
            defaults = entries[self._chosen(chooser)].takes
            changes |= {name: default for name, default in defaults.items() if getattr(self, name) is None}
        if self.entry.code == DEEP and changes["optimizer"] != BAYES:
            raise SettingsError("--model deep tunes itself, and takes no other --optimizer, nor an option of one")
        changes["bits"] = self.bits or _FEWER_BITS.get(self.model, _BITS)
        if self.classes is not None:
            changes["classes"] = names = list(map(class_name, self.classes))
            if not 2 <= len(set(names)) == len(names) <= MAX_SOFTMAX_CLASSES or "" in names:
                raise SettingsError(f"--classes takes 2 to {MAX_SOFTMAX_CLASSES:,} different names")
        if self.class_weight is not None:
            changes["class_weight"] = sorted(self.class_weight)
            if len(dict(self.class_weight)) < len(self.class_weight):
                raise SettingsError("--class-weight names a label twice")
        return self.replace(**changes)

    def takes(self, name: str) -> bool:
        """Whether the model, the loss and the optimizer leave room for a setting."""
        chooser, names = _takers(name)
        return not names or self._chosen(chooser) in names

    def _chosen(self, chooser: str) -> str:
        """The entry in use. An option that only gradient descent takes chooses AdaGrad, unless another is named."""
        if chooser == "optimizer" and not self.optimizer:
            return "adagrad" if self.given & OPTIMIZERS["adagrad"].takes.keys() else BAYES
        return str(getattr(self, chooser))


class CompactSettings(Learning):
    """The settings of a compact model, which are those that trained it."""

    family = "compact"
    refusal: ClassVar[str] = "is compact, so it only scores rows; continue or merge the model that it was made from"

    @property
    def entry(self) -> Entry:
        return Entry("models.compact.model.CompactModel")

    @property
    def cells(self) -> str:
        return "fine" if self.optimizer == BAYES else "hashed"

    def complete(self) -> Self:
        if ONLINE_MODELS[self.model].code != GRADIENT:
            raise SettingsError(f"--model {self.model} has no compact form")
        return super().complete()


def _takers(name: str) -> tuple[str, list[str]]:
    """The setting that decides whether another applies, and the values under which it does. None, if it always does."""
    for chooser, entries in _CHOOSERS.items():
        names = [chosen for chosen, entry in entries.items() if name in entry.takes]
        if names:
            return chooser, names
    return "", []


class Naming(Settings):
    """Whether a run collects the names of hashed features."""

    section = "Models"
    names: bool = setting(False, Switch(), "Keep feature names for 'model top' and 'model export'. It is slower.")


class Continuing(Settings):
    """Whether a run may change the settings of the model that it continues."""

    section = "Models"
    change: bool = setting(
        False, Switch(), "Let options change -i: more crosses, a new -l or --negative-rate, or rules for new columns."
    )


class Repeating(Settings):
    """What a run does with a file that its model has learned. By default it is refused."""

    section = "Models"
    skip_learned: bool = setting(False, Switch(), "Pass over the files that -i has learned.")
    relearn: bool = setting(False, Switch(), "Learn files again that -i has learned. By default they are refused.")

    def complete(self) -> Self:
        if self.skip_learned and self.relearn:
            raise SettingsError("--skip-learned and --relearn say the opposite; give one of them")
        return self


class Plan(Settings):
    """How one run goes over its input. None of it is kept in a model."""

    section = "Passes and threads"
    passes: int = setting(1, Integer(1), "Go over the rows up to N times (default 1).", metavar="N")
    shuffle: bool = setting(False, Switch(), "Learn the rows in a new random order in each pass.")
    cache: str | None = setting(
        None,
        Values(),
        "Keep the hashed rows for later runs.",
        metavar="FILE",
        aliases=("--cache-file",),
        in_python=False,
    )
    validate: tuple[str, ...] = setting(
        (), Each(Values()), "Score these rows after each pass, and keep the best.", metavar="INPUT", in_python=False
    )
    holdout_off: bool = setting(
        False, Switch(), "Learn every row. By default several passes hold out a tenth, to choose the best."
    )
    early_terminate: int = setting(
        5, Integer(1), "Stop after N passes with no gain (default 5).", metavar="N", in_python=False
    )
    metric: str = setting(
        "loss", Choice(("loss", "auc")), "What ranks passes and trials (default loss).", in_python=False
    )
    learners: int = setting(
        1, Integer(1, 256), "Threads that learn at once (default 1). With more, results vary a little.", metavar="N"
    )

    @property
    def holds_out(self) -> bool:
        """Whether some of the input's rows are to judge the passes."""
        return self.passes > 1 and not self.validate and not self.holdout_off

    def complete(self) -> Self:
        if "early_terminate" in self.given and not self.validate and not self.holds_out:
            raise SettingsError("--early-terminate needs --validate, or --passes without --holdout-off")
        return self


class Checkpointing(Settings):
    """Where and how often a run saves its job."""

    section = "Checkpoints"
    checkpoint: str | None = setting(
        None, Values(), "Save the job here as it runs, and on Ctrl-C or SIGTERM.", metavar="FILE"
    )
    checkpoint_every: int | None = setting(
        None, Integer(1), "Save after so many rows (default every minute).", metavar="ROWS"
    )
    resume: bool = setting(False, Switch(), "Go on from the checkpoint, if there is one yet.")

    def complete(self) -> Self:
        if self.given and self.checkpoint is None:
            raise SettingsError(f"{flag(min(self.given))} needs --checkpoint FILE")
        return self
