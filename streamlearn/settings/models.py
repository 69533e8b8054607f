"""The settings of the models that learn in one pass, and the list of all kinds of model."""

import contextlib
import math
from typing import Any, Self

from streamlearn.errors import SettingsError, quote
from streamlearn.settings.base import Settings, flag, setting
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import USUAL_BITS, Buckets, CompactSettings, Learning, ModelSettings, seed_setting
from streamlearn.settings.lists import Entry
from streamlearn.settings.spelling import class_name
from streamlearn.settings.values import Choice, Integer, Names, Number, Special, Switch
from streamlearn.settings.vw_model import CompactVwSettings, VwSettings

UNIFORM = ("uniform",)
_CELLS = {"multinomial": "hashed", "bernoulli": "hashed", "gaussian": "numbers", "mixed": "mixed"}
_COUNTING = ("multinomial", "bernoulli", "mixed")
# Each of these settings of naive Bayes has a default, and the kinds that use it.
_BY_KIND = {"alpha": (1.0, _COUNTING), "bits": (USUAL_BITS, _COUNTING), "var_smoothing": (1e-9, ("gaussian", "mixed"))}


class _Priors(Names):
    """From Python, the shares may also be a dict."""

    repeats = False

    def parse(self, written: Any) -> Any:
        if isinstance(written, dict):
            return tuple(f"{label}={share}" for label, share in written.items())
        return super().parse(written)


class BayesSettings(Buckets, ModelSettings):
    """The settings of naive Bayes."""

    section, command, family = "Naive Bayes", "nb", "nb"
    entry = Entry("models.bayes.model.NaiveBayes")

    kind: str = setting(
        "multinomial",
        Choice(_CELLS),
        "multinomial (default) for counts, bernoulli for presence, gaussian for numbers, or mixed for a table "
        "of numbers and categories.",
        metavar="NAME",
    )
    alpha: float | None = setting(None, Number(positive=True), "Added to each count (default 1).", metavar="A")
    var_smoothing: float | None = setting(None, Number(), "Share of a column's variance added to it (default 1e-9).")
    priors: tuple[str, ...] = setting(
        (),
        _Priors(),
        "'uniform', or such as spam=0.1,ham=0.9. By default the classes' shares of the rows.",
        metavar="SHARES",
    )
    # In a model of format 1, the widest column's variance smooths every column.
    smooths_by_widest: bool = setting(False, Switch())

    @property
    def cells(self) -> str:
        return _CELLS[self.kind]

    def complete(self) -> Self:
        changes: dict[str, Any] = {}
        for name, (default, kinds) in _BY_KIND.items():
            if self.kind in kinds and getattr(self, name) is None:
                changes[name] = default
            elif self.kind not in kinds and getattr(self, name) is not None:
                raise SettingsError(f"{flag(name)} is for --kind {' or '.join(kinds)}")
        if self.cells == "hashed":
            changes["smooths_by_widest"] = False
        shares = self.given_priors()
        if shares:
            changes["priors"] = [f"{name}={shares[name]!r}" for name in sorted(shares)]
        return self.replace(**changes)

    def given_priors(self) -> dict[str, float]:
        """Each class's share, unless the priors are uniform or left to the rows."""
        shares: dict[str, float] = {}
        for item in self.priors if self.priors != UNIFORM else ():
            written, _, number = item.rpartition("=")
            name, share = class_name(written.strip()), math.nan
            with contextlib.suppress(ValueError):
                share = float(number)
            if not name or name in shares or not 0 < share < math.inf:
                raise SettingsError(
                    f"--priors takes 'uniform', or one CLASS=SHARE above 0 for each class, not {quote(item)}"
                )
            shares[name] = share
        return shares


class DiscriminantSettings(ModelSettings):
    """The settings of a discriminant. An alpha or a gamma of None is left to validation, or has its usual value."""

    section, command, family = "Discriminant", "discriminant", "discriminant"
    entry = Entry("models.discriminant.model.Discriminant")

    kind: str = setting(
        "",
        Choice(("lda", "qda", "rda", "indicator")),
        "lda (default), qda, rda (between them; the default with --alpha or --validate), or indicator regression.",
        metavar="NAME",
    )
    alpha: float | None = setting(
        None, Number(most=1), "rda's share of a class's own covariance (default 0.5).", metavar="A"
    )
    gamma: float | None = setting(
        None, Number(most=1), "Below 1, shrinks the pooled covariance to a sphere.", metavar="G"
    )

    def complete(self) -> Self:
        kind = self.kind or ("lda" if self.alpha is None else "rda")
        if self.alpha is not None and kind != "rda":
            raise SettingsError(f"--alpha is for --kind rda, not {kind}")
        if self.gamma is not None and kind == "qda":
            raise SettingsError("--gamma shrinks the pooled covariance, which qda doesn't use; give --kind rda")
        return self.replace(kind=kind)


class Standardizing(ModelSettings):
    """The settings that say which columns are divided by their standard deviation."""

    no_standardize: bool = setting(False, Switch(), "Don't divide measurements by their standard deviation.")
    # A model of format 1 standardizes every column.
    standardizes_counts: bool = setting(False, Switch())


class NeighborSettings(Standardizing):
    """The settings of k nearest neighbors."""

    section, command, family = "Neighbors", "knn", "knn"
    entry = Entry("models.neighbors.model.Neighbors")

    neighbors: int = setting(5, Integer(1, 1000), "How many rows vote (default 5).", metavar="K")
    distance: str = setting("l2", Choice(("l1", "l2")), "Manhattan or Euclidean (default l2).")
    no_standardize: bool = Standardizing.again("no_standardize")
    regression: bool = setting(False, Switch(), "The label is a number: predict the neighbors' mean.", in_python=False)
    approximate: bool = setting(False, Switch(), "Search a graph, which is slow to build and quick to ask.")

    def complete(self) -> Self:
        if self.approximate and self.distance != "l2":
            raise SettingsError("--approximate is for --distance l2")
        return self


def _components(written: Any) -> float:
    """1.0 could mean one component or all of them, so it is refused."""
    text = str(written)
    with contextlib.suppress(ValueError):
        if text.isdecimal() and 1 <= int(text) < 2**31:
            return int(text)
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < share < 1:
            return share
    raise ValueError("it takes a count such as 10, or a share of the variance below 1, such as 0.95 or 95%")


class PcaSettings(Standardizing, Buckets):
    """The settings of principal components."""

    section, command, family = "Components", "pca", "pca"
    entry = Entry("models.pca.model.Pca")
    needs_labels = False

    components: float = setting(2, Special(_components), "A count (default 2), or a share such as 0.95.", metavar="K")
    no_standardize: bool = Standardizing.again("no_standardize")


class PcaSeed(Settings):
    """The randomness of one run of `pca`, which its model doesn't keep."""

    section = "Components"
    seed: int = seed_setting("Seed for wide rows and the plot's sample.")


class TsneSettings(Settings):
    """The settings of a t-SNE map."""

    section = "Map"
    sample: int = setting(10_000, Integer(1, 2**40), "Fit at most N rows (default 10000).", metavar="N")
    place_rest: bool = setting(False, Switch(), "Place the other rows in the map too.")
    perplexity: float = setting(
        30, Number(), "About how many neighbors a row stays close to (default 30).", metavar="P"
    )
    iterations: int = setting(750, Integer(1), "Steps in all (default 750).", metavar="N")
    learning_rate: float | None = setting(
        None, Number(positive=True), "The step size. By default it follows the number of rows.", letter="-l"
    )
    seed: int = seed_setting("Seed for the sample and the starting positions.")
    no_standardize: bool = Standardizing.again("no_standardize")

    def complete(self) -> Self:
        if self.perplexity < 1:
            raise SettingsError("--perplexity is at least 1")
        return self


# By their `kind` in a model file.
KINDS: dict[str, type[ModelSettings]] = {
    each.family: each for each in (Learning, BayesSettings, DiscriminantSettings, NeighborSettings, PcaSettings)
}
# With the kinds that no command begins.
STORED_KINDS = KINDS | {each.family: each for each in (CompactSettings, VwSettings, CompactVwSettings)}


def shown_name(name: str) -> str:
    """What a person is shown of a model's setting: its option, if it has one.

    >>> shown_name("hash_seed"), shown_name("columns")
    ('--hash-seed', 'columns')
    """
    groups: list[type[Settings]] = [Schema, Features, *KINDS.values()]
    has_option = any(name in group.with_options() for group in groups)
    return flag(name) if has_option else name
