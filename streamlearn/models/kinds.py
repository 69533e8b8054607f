"""The class of each kind of model. They are imported on demand, because some libraries are slow to load."""

import importlib

from streamlearn.models.base import Model

KINDS = {
    "gradient": "gradient.model.GradientModel",
    "nb": "bayes.model.NaiveBayes",
    "discriminant": "discriminant.model.Discriminant",
    "knn": "neighbors.model.Neighbors",
    "pca": "pca.model.Pca",
}


def model_class(kind: str) -> type[Model]:
    module, _, name = f"streamlearn.models.{KINDS[kind]}".rpartition(".")
    found: type[Model] = getattr(importlib.import_module(module), name)
    return found


def command_of(kind: str) -> str:
    """The command that trains this kind."""
    return "train" if kind == "gradient" else kind
