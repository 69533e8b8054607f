"""VW's options: those that its file holds, and those that it has to be told again."""

import os
import re
from collections.abc import Sequence

from streamlearn.errors import ModelError, SettingsError, quote, quote_some

# These change nothing in a linear model's scores of lines.
_RUN_SWITCHES = {"probabilities", "chain_hash", "sparse_weights", "save_resume", "predict_only_model"}
_SWITCHES = {"noconstant", "sgd", "adaptive", "normalized", "invariant", "ftrl", "binary", *_RUN_SWITCHES}
_LETTERS = {"quadratic", "cubic", "interactions", "ignore", "keep", "ignore_linear", "ngram", "skips"}
_STORED_VALUES = {
    *("hash", "hash_seed", "link", "learning_rate", "power_t", "oaa", "indexing", "named_labels", "random_seed"),
    *_LETTERS,
}
# What a model's later learning depends on, though VW forgets it. -l, --power_t and the update rule join them in a model
# that was saved with --predict_only_model.
UNSTORED_VALUES = {
    *("loss_function", "quantile_tau", "l1", "l2", "ftrl_alpha", "ftrl_beta", "initial_t", "classweight"),
    *("min_prediction", "max_prediction"),
}
_SHORT = {"-l": "--learning_rate", "-q": "--quadratic"}
# VW doesn't quote values, and a space is the default namespace's letter. So a value runs up to the next option.
_STORED_OPTION = re.compile(r" --(\w+)(?: (?!--\w)(.*?))?(?= --\w|\Z)", re.DOTALL)


class Options:
    """Each option's values by its name, in their order. A switch has the value "".

    >>> options = Options.stored("a.vw", " --quadratic  a --noconstant --link glf1")
    >>> options.plus(["--link=logistic"]).last("link"), options.all("quadratic"), "noconstant" in options
    ('logistic', [' a'], True)
    """

    def __init__(self, pairs: Sequence[tuple[str, str]] = ()) -> None:
        self._pairs = list(pairs)

    @classmethod
    def stored(cls, path: str, line: str) -> "Options":
        """Parse the options that a file holds. Any that makes it more than a linear model is refused."""
        pairs = [(name, os.fsdecode(value.encode("latin-1"))) for name, value in _STORED_OPTION.findall(line)]
        unknown = [f"--{name}" for name in dict(pairs) if name not in _SWITCHES | _STORED_VALUES]
        if unknown:
            raise ModelError(
                f"{path} was trained with {quote_some(unknown)}, which can't be imported; only linear models can, "
                "with or without --oaa, that learned by gradient descent or --ftrl"
            )
        if line and not _STORED_OPTION.match(line):
            raise ModelError(f"{path} has options that can't be read: {quote(line)}")
        return cls(pairs)

    def plus(self, words: Sequence[str]) -> "Options":
        """These options, followed by those of a command line."""
        pairs = list(self._pairs)
        waiting = iter(words)
        for word in waiting:
            name, has_value, value = _SHORT.get(word, word).removeprefix("--").partition("=")
            if name not in _SWITCHES | _STORED_VALUES | UNSTORED_VALUES:
                raise SettingsError(f"a model can't be imported with VW's {quote(word)}")
            pairs.append((name, value if has_value or name in _SWITCHES else next(waiting, "")))
        return Options(pairs)

    def __contains__(self, name: str) -> bool:
        return bool(self.all(name))

    def all(self, name: str) -> list[str]:
        return [value for each, value in self._pairs if each == name]

    def last(self, name: str, default: str = "") -> str:
        return [default, *self.all(name)][-1]

    def number(self, name: str, default: float) -> float:
        try:
            return float(self.last(name, repr(default)))
        except ValueError:
            raise SettingsError(f"--{name}: {quote(self.last(name))} is not a number") from None

    def kept(self) -> tuple[str, ...]:
        """The words of those that VW would save in a model."""
        words: list[str] = []
        for name, value in dict.fromkeys(self._pairs):
            if name in _LETTERS or (name in _STORED_VALUES and value == self.last(name)):
                words += [f"--{name}", value]
            elif name in _SWITCHES - _RUN_SWITCHES:
                words.append(f"--{name}")
        return tuple(words)
