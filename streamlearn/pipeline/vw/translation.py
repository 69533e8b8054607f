"""From VW's options to the layout and the settings that mean the same."""

from typing import Any, NamedTuple

from streamlearn.errors import SettingsError
from streamlearn.features.layout import Layout
from streamlearn.pipeline.vw.binary import Counters, Header
from streamlearn.pipeline.vw.clues import Ftrl
from streamlearn.pipeline.vw.options import Options
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.lists import MAX_SOFTMAX_CLASSES
from streamlearn.settings.spelling import class_name
from streamlearn.settings.values import ClassWeights, Integer

# VW's letter for the namespace of the constant feature, which here has none.
_CONSTANT_LETTER = "\x80"
_USUAL_RATE, _OTHER_RATE = 0.5, 10.0


class Rule(NamedTuple):
    """The update rule. Naming any part of VW's default turns the others off."""

    is_ftrl: bool
    is_adaptive: bool
    is_normalized: bool
    is_invariant: bool

    @classmethod
    def of(cls, options: Options) -> "Rule":
        if "ftrl" in options:
            return cls(True, False, False, False)
        parts = [name in options for name in ("adaptive", "normalized", "invariant")]
        is_default = not any(parts) and "sgd" not in options
        return cls(False, *(part or is_default for part in parts))


def layout_of(options: Options) -> Layout:
    """The layout of VW lines under these options."""
    written: dict[str, Any] = {name: options.all(name) for name in ("keep", "ignore_linear")}
    # In VW, --keep overrides --ignore, and a letter's last number overrides its earlier ones.
    written["ignore"] = [] if "keep" in options else options.all("ignore")
    for name in ("ngram", "skips"):
        written[name] = list({text.rstrip("0123456789"): text for text in options.all(name)}.values())
    written["interactions"] = options.all("quadratic") + options.all("cubic") + options.all("interactions")
    written |= {name: options.last(name) or None for name in ("hash", "hash_seed")}
    features = Features.parse(written | {"noconstant": "noconstant" in options}).complete()
    if _CONSTANT_LETTER in "".join([features.ignore, features.ignore_linear, *features.interactions]):
        raise SettingsError(r"the namespace letter \x80, which is that of VW's constant, can't be used")
    return Layout(Schema(format="vw", cells="hashed").complete(), features)


def classes_of(options: Options, header: Header) -> list[str] | None:
    """The names of the classes of --oaa, in the order of their buckets."""
    if "oaa" not in options:
        return None
    try:
        count = Integer(2, MAX_SOFTMAX_CLASSES).parse(options.last("oaa"))
    except ValueError as error:
        raise SettingsError(f"--oaa: {error}") from None
    if "named_labels" in options:
        names = list(map(class_name, options.last("named_labels").split(",")))
        if len(names) != count:
            raise SettingsError(f"--oaa {count} comes with {len(names)} --named_labels")
        return names
    middle = list(map(str, range(1, count)))
    if options.last("indexing") != "0":
        return [*middle, str(count)]
    return [*middle, "0"] if header.is_before_9_2 else ["0", *middle]


def class_weights_of(options: Options) -> list[tuple[str, float]] | None:
    """The classes and weights of --classweight."""
    try:
        return sorted(pair for text in options.all("classweight") for pair in ClassWeights().parse(text)) or None
    except ValueError as error:
        raise SettingsError(f"--classweight: {error}") from None


def descent_settings(rule: Rule, options: Options, counters: Counters | None) -> dict[str, Any]:
    """The fields of `VwSettings` for any update rule but FTRL."""
    is_plain = not rule.is_adaptive and not rule.is_normalized
    initial_t = counters.initial_t if counters else options.number("initial_t", float(is_plain))
    power_t = options.number("power_t", 0.5)
    rate = options.number("learning_rate", _USUAL_RATE if rule.is_adaptive and rule.is_normalized else _OTHER_RATE)
    return {
        "optimizer": "adagrad" if rule.is_adaptive else "sgd",
        "normalized": rule.is_normalized,
        "invariant": rule.is_invariant,
        "learning_rate": plain_rate(rate, initial_t, power_t) if is_plain else rate,
        "power_t": power_t,
        "initial_t": initial_t or None,
        "l1": options.number("l1", 0.0),
        "l2": options.number("l2", 0.0),
    }


def plain_rate(rate: float, initial_t: float, power_t: float) -> float:
    """What -l stands for under a rule that is neither adaptive nor normalized: the first row is to have that rate."""
    return float(rate * initial_t**power_t) if initial_t > 0 and 0 <= power_t <= 1 else rate


def ftrl_settings(options: Options, evident: Ftrl | None) -> dict[str, Any]:
    """The fields of `VwSettings` for FTRL. What the options leave out is as the state shows, or else VW's default."""
    usual = evident or Ftrl()
    l2 = options.number("l2", 0.0)
    # The state shows only the sum of beta and alpha times l2.
    beta = options.number("ftrl_beta", max(evident.beta - evident.alpha * l2, 0.0) if evident else usual.beta)
    if evident and "l2" not in options:
        l2 = max(evident.beta - beta, 0.0) / evident.alpha
    alpha, l1 = options.number("ftrl_alpha", usual.alpha), options.number("l1", usual.l1)
    return {"optimizer": "ftrl", "learning_rate": alpha, "ftrl_beta": beta, "l1": l1, "l2": l2}
