"""Fast online learning from data too large for memory.

Only the names in `__all__` are public. Every submodule is private and may change in any release.
"""

import importlib
from typing import TYPE_CHECKING

from streamlearn.build import __version__
from streamlearn.errors import DataError, ModelError, OutputError, SettingsError, StreamlearnError
from streamlearn.extras import import_extra

__all__ = [
    "PCA",
    "DataError",
    "DiscriminantClassifier",
    "GradientClassifier",
    "GradientRegressor",
    "ModelError",
    "NaiveBayesClassifier",
    "NeighborsClassifier",
    "NeighborsRegressor",
    "OutputError",
    "Scorer",
    "SettingsError",
    "StreamlearnError",
    "__version__",
    "load",
]

if TYPE_CHECKING:
    from streamlearn.api.estimators import (
        PCA,
        DiscriminantClassifier,
        GradientClassifier,
        GradientRegressor,
        NaiveBayesClassifier,
        NeighborsClassifier,
        NeighborsRegressor,
        load,
    )
    from streamlearn.jobs.scoring.scorer import Scorer
else:

    def __getattr__(name: str) -> object:
        """These load on first use, since the command line needs none of them. Only the estimators need scikit-learn."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "Scorer":
            return importlib.import_module("streamlearn.jobs.scoring.scorer").Scorer
        import_extra("sklearn", "sklearn", f"streamlearn.{name}")
        return getattr(importlib.import_module("streamlearn.api.estimators"), name)

    def __dir__() -> list[str]:
        return __all__
