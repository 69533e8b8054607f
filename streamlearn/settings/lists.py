"""The lists of formats, losses, optimizers and models. A new one is a file, and a line here.

An entry names its code and doesn't import it, because some libraries are slow to load.
"""

import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple

# For a model that keeps a table for each class, and for a confusion matrix.
MAX_CLASSES = 1000
MAX_SOFTMAX_CLASSES = 20_000


class Entry(NamedTuple):
    """`code` is a path within the package. `takes` has the default of each setting that not every entry takes."""

    code: str
    takes: Mapping[str, Any] = {}

    def load(self) -> Any:
        """Import the class or the value."""
        module, _, name = f"streamlearn.{self.code}".rpartition(".")
        return getattr(importlib.import_module(module), name)


class Format(NamedTuple):
    """An input format. All tables give the same features for the same cells, and so do all kinds of line."""

    reader: Entry
    endings: tuple[str, ...]
    is_table: bool = False


# In each list, the first is the default.
FORMATS = {
    "vw": Format(Entry("readers.lines.VwReader"), (".vw",)),
    "libsvm": Format(Entry("readers.lines.LibsvmReader"), (".libsvm", ".svm", ".svmlight")),
    "libffm": Format(Entry("readers.lines.LibffmReader"), (".libffm", ".ffm")),
    "csv": Format(Entry("readers.tables.delimited.CsvReader"), (".csv",), is_table=True),
    "tsv": Format(Entry("readers.tables.delimited.TsvReader"), (".tsv",), is_table=True),
    "parquet": Format(Entry("readers.tables.parquet.ParquetReader"), (".parquet", ".pq"), is_table=True),
    "jsonl": Format(Entry("readers.tables.jsonl.JsonReader"), (".jsonl", ".ndjson", ".json"), is_table=True),
}

LOSSES = {
    "logistic": Entry("losses.logistic.Logistic", {"negative_rate": None, "class_weight": None}),
    "squared": Entry("losses.squared.Squared"),
    "softmax": Entry("losses.softmax.Softmax", {"classes": None, "class_weight": None}),
    "poisson": Entry("losses.tweedie.Poisson"),
    "tweedie": Entry("losses.tweedie.Tweedie", {"tweedie_power": 1.5}),
    "quantile": Entry("losses.quantile.Quantile", {"quantile_tau": 0.5}),
    "hinge": Entry("losses.hinge.Hinge", {"class_weight": None}),
}
# The settings that shape a loss itself.
LOSS_SHAPES = ("tweedie_power", "quantile_tau")

_STEPS: dict[str, Any] = {"learning_rate": None, "l1": 0.0, "l2": 0.0, "batch_size": 1}
_DECAY = _STEPS | {"power_t": 0.5, "initial_t": 1000.0}
# The default has a model of its own, in which only the factors take gradient steps.
BAYES, POSTERIOR = "bayes", Entry("models.posterior.model.PosteriorModel")
OPTIMIZERS = {
    BAYES: Entry("optimizers.adagrad.METHOD"),
    "adagrad": Entry("optimizers.adagrad.METHOD", _STEPS),
    "sgd": Entry("optimizers.sgd.METHOD", _DECAY),
    "momentum": Entry("optimizers.momentum.METHOD", _DECAY | {"momentum": 0.9}),
    "ftrl": Entry("optimizers.ftrl.METHOD", _STEPS),
}
# What `train --model` chooses from.
GRADIENT, DEEP = "models.gradient.model.GradientModel", "models.deep.model.DeepModel"
ONLINE_MODELS = {
    "linear": Entry(GRADIENT),
    "fm": Entry(GRADIENT, {"factors": 8, "factor_l2": None}),
    "ffm": Entry(GRADIENT, {"factors": 4, "factor_l2": None}),
    "deep": Entry(DEEP, {"factors": 8, "factor_l2": None}),
}


def listed(names: Mapping[str, Any]) -> str:
    """The names for a line of help.

    >>> listed(dict.fromkeys("abc"))
    'a, b or c'
    """
    *others, last = names
    return f"{', '.join(others)} or {last}"
