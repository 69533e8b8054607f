"""The public estimators, one for each command and kind of label. docs/python.md describes them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from streamlearn.api.base import Estimator, Floats, Job, Regressor, Rows, parameters
from streamlearn.api.classifier import Classifier
from streamlearn.api.fitted import Fitted
from streamlearn.api.targets import name_of
from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.bayes import train_bayes
from streamlearn.jobs.discriminant import discriminant
from streamlearn.jobs.neighbors import train_neighbors
from streamlearn.jobs.pca import pca
from streamlearn.jobs.train import train
from streamlearn.models.base import Output
from streamlearn.models.classes import TRUTH
from streamlearn.models.decision import same_class
from streamlearn.native.primitives import Array
from streamlearn.storage.models import judging, load_model


@parameters
class _Gradient(Estimator):
    model: str = "linear"
    bits: int | None = None
    noconstant: bool = False
    factors: int | None = None
    factor_l2: float | None = None
    optimizer: str = "adagrad"
    learning_rate: float | None = None
    l1: float = 0.0
    l2: float = 0.0
    power_t: float | None = None
    initial_t: float | None = None
    momentum: float | None = None
    batch_size: int | str = 1
    passes: int = 1
    shuffle: bool | None = None
    seed: int = 0
    names: bool = False

    _command = "train"

    def _job(self) -> Job:
        return train

    def _is_dense(self) -> bool:
        return False


@parameters
class GradientClassifier(Classifier, _Gradient):
    """Logistic or softmax regression, or a factorization machine: `streamlearn train`.

    Unless `loss` is given, it is logistic for files, a `label` column or a `y` of two classes, and otherwise softmax.
    """

    loss: str | None = None
    classes: Sequence[str | int] | None = None
    negative_rate: float | None = None

    def _options_for(self, classes: Array) -> dict[str, Any]:
        names = list(map(name_of, classes))
        if self.positive is not None or self.loss == "softmax":
            return {}
        if len(names) != 2 or same_class(*names) or self.classes is not None:
            return {"loss": self.loss or "softmax"}
        return {} if [TRUTH.get(name.lower()) for name in names] == [0, 1] else {"positive": names[1]}

    def _options(self) -> dict[str, Any]:
        if self.loss not in (None, "logistic", "softmax"):
            raise SettingsError(
                f"loss is 'logistic' or 'softmax', not {self.loss!r}; for numbers, use GradientRegressor"
            )
        return super()._options()


@parameters
class GradientRegressor(Regressor, _Gradient):
    """Linear regression or a factorization machine: `streamlearn train --loss squared`."""

    _own_options: ClassVar[Mapping[str, Any]] = {"loss": "squared"}


@parameters
class NaiveBayesClassifier(Classifier):
    """Multinomial, Bernoulli, Gaussian or mixed naive Bayes: `streamlearn nb`."""

    kind: str = "multinomial"
    alpha: float | None = None
    var_smoothing: float | None = None
    priors: str | Mapping[Any, float] | Sequence[str] | None = None
    bits: int | None = None
    names: bool = False

    _command = "nb"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kind == "multinomial"
        # As for scikit-learn's own: its checks score on blobs, which are not counts.
        tags.classifier_tags.poor_score = not self._is_dense()
        return tags

    def _job(self) -> Job:
        return train_bayes

    def _check_matrix(self, matrix: Any) -> None:
        if self.kind == "multinomial" and not self.bin and matrix.min() < 0:
            raise DataError("Negative values in data can't be counts; use kind='gaussian' or 'bernoulli'")

    def _is_dense(self) -> bool:
        return self.kind in ("gaussian", "mixed")


@parameters
class DiscriminantClassifier(Classifier):
    """Linear, quadratic or regularized discriminant analysis: `streamlearn discriminant`."""

    kind: str | None = None
    alpha: float | None = None
    gamma: float | None = None

    _command = "discriminant"

    def _job(self) -> Job:
        return discriminant


@parameters
class _Neighbors(Estimator):
    neighbors: int = 5
    distance: str = "l2"
    no_standardize: bool = False
    approximate: bool = False

    _command = "knn"

    def _job(self) -> Job:
        return train_neighbors


@parameters
class NeighborsClassifier(Classifier, _Neighbors):
    """The vote of the k nearest rows: `streamlearn knn`."""


@parameters
class NeighborsRegressor(Regressor, _Neighbors):
    """The mean of the k nearest rows: `streamlearn knn --regression`."""

    _own_options: ClassVar[Mapping[str, Any]] = {"regression": True}


@parameters
class PCA(TransformerMixin, Estimator):  # type: ignore[misc]
    """Principal components: `streamlearn pca`. Unlike scikit-learn's, it standardizes the columns by default."""

    components: int | float = 2
    no_standardize: bool = False
    bits: int | None = None
    seed: int = 0

    _command = "pca"

    def transform(self, X: Rows) -> Floats:
        """Each row's coordinates."""
        return self._predict(X)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """pc1, pc2, ..."""
        return np.array(self._require_fitted().saved.model.coordinate_names, object)

    def _job(self) -> Job:
        return pca

    def _check_matrix(self, matrix: Any) -> None:
        if matrix.shape[0] == 1:
            raise DataError("X has 1 sample, so there is no variance to show")
        if matrix.shape[1] < self.components and not (self.cross or self.interactions or self.categorical):
            raise SettingsError(f"components={self.components} is more than X's {matrix.shape[1]} feature(s)")

    def _adopt(self, fitted: Fitted) -> None:
        super()._adopt(fitted)
        facts = fitted.saved.model.facts()
        self.explained_variance_: Floats = np.array(facts["explained_variance"])
        self.explained_variance_ratio_: Floats = np.array(facts["explained_variance_ratio"])


_BY_KIND: dict[tuple[str, bool], type[Estimator]] = {
    ("gradient", False): GradientClassifier,
    ("gradient", True): GradientRegressor,
    ("nb", False): NaiveBayesClassifier,
    ("discriminant", False): DiscriminantClassifier,
    ("knn", False): NeighborsClassifier,
    ("knn", True): NeighborsRegressor,
    ("pca", False): PCA,
}
# `help` and pickles then name each class by its public name.
for _class in _BY_KIND.values():
    _class.__module__ = "streamlearn"


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator for a model file or a checkpoint. Its class depends on the file; no code in it is run."""
    saved = load_model(os.fspath(path))
    with judging(os.fspath(path)):
        return _BY_KIND[saved.model.kind, saved.model.output is Output.NUMBER]._of(Fitted.of(saved))
