"""The public estimators, one for each command and kind of label. docs/python.md describes them."""

import os
from typing import Any

import mmh3
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin

from streamlearn.api.base import Data, Estimator, Floats, Group, Regressor
from streamlearn.api.buckets import bits_for
from streamlearn.api.classifier import Classifier
from streamlearn.api.fitted import Fitted
from streamlearn.api.parameters import parameters
from streamlearn.errors import DataError, SettingsError
from streamlearn.features.tokens import CONSTANT_HASH
from streamlearn.jobs.classifiers import train_bayes, train_discriminant, train_neighbors
from streamlearn.jobs.learn import Outcome, learn
from streamlearn.jobs.pca import train_pca
from streamlearn.jobs.runner import Runner, Training
from streamlearn.labels.classes import TRUTH, class_offset
from streamlearn.labels.decisions import same_class
from streamlearn.labels.target import Output
from streamlearn.losses.protocol import find_loss, losses_for
from streamlearn.native.primitives import Array
from streamlearn.pipeline import storage
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.held import name_of
from streamlearn.settings.input import Features
from streamlearn.settings.learning import USUAL_BITS, Continuing, Learning, Naming, Plan
from streamlearn.settings.lists import LOSS_SHAPES
from streamlearn.settings.models import BayesSettings, DiscriminantSettings, NeighborSettings, PcaSeed, PcaSettings

_FOR_CLASSES = ("loss", "classes", "negative_rate", "class_weight")
_FOR_STEPS = ("l1", "l2", "batch_size")
_NUMBER_LOSSES = losses_for(Output.NUMBER)


@parameters(Learning, Plan, Naming, Continuing, without=(*_FOR_CLASSES, *LOSS_SHAPES), shuffle=None)
@parameters(Features, only=["noconstant"])
class _Gradient(Estimator):
    _kind = Learning

    def _train(self, pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
        return learn([pipeline], training, runner)

    def _is_dense(self) -> bool:
        return False

    def _settings(self, group: type[Group]) -> Group:
        # A parameter can't be left out as an option can, so its default mustn't choose an optimizer.
        settings = super()._settings(group)
        return settings.without(
            *(name for name in _FOR_STEPS if getattr(self, name) == Learning.declared[name].default)
        )

    def _for_matrix(self, recipe: Recipe, matrix: Any, classes: Array | None) -> Recipe:
        settings = recipe.model.complete()
        features = recipe.features
        assert isinstance(settings, Learning)
        if "bits" in recipe.model.given:
            return recipe
        starts = [0]
        if find_loss(settings.loss).output is Output.CLASSES and classes is not None:
            starts = [class_offset(name) for name in settings.classes or map(name_of, classes)]
        first_column = mmh3.hash(b"", features.hash_seed, signed=False)
        constant = None if features.noconstant else CONSTANT_HASH - first_column
        bits = bits_for(matrix.shape[1], settings.bits, starts, constant)
        return recipe._replace(model=recipe.model.replace(bits=bits)) if bits > settings.bits else recipe


@parameters(Learning, only=_FOR_CLASSES, loss=None)
class GradientClassifier(Classifier, _Gradient):
    """Logistic or softmax regression, or a factorization machine: `streamlearn train`.

    Unless `loss` is given, it is logistic for files, a `label` column or a `y` of two classes, and otherwise softmax.

    >>> X, y = [[1, 0], [0, 1]] * 50, ["ham", "spam"] * 50
    >>> GradientClassifier().fit(X, y).predict([[0, 1]]).tolist()
    ['spam']
    """

    def _recipe(self) -> Recipe:
        loss = self._settings(Learning).loss
        if find_loss(loss).output is Output.NUMBER:
            raise SettingsError(f"the loss {loss!r} is not for classes; for numbers, use GradientRegressor")
        return super()._recipe()

    def _for_classes(self, recipe: Recipe, labels: Array) -> Recipe:
        names = list(map(name_of, labels))
        settings = self._settings(Learning)
        if recipe.schema.positive is not None or find_loss(settings.loss).output is Output.CLASSES:
            return recipe
        if len(names) != 2 or same_class(*names) or settings.classes is not None:
            loss = settings.loss if "loss" in settings.given else losses_for(Output.CLASSES)[0]
            return recipe._replace(model=settings.replace(loss=loss))
        if [TRUTH.get(name.lower()) for name in names] == [0, 1]:
            return recipe
        return recipe._replace(schema=recipe.schema.replace(positive=names[1]))


@parameters(Learning, only=["loss", *LOSS_SHAPES], loss=None)
class GradientRegressor(Regressor, _Gradient):
    """Linear regression or a factorization machine: `streamlearn train --loss squared`, or another loss.

    >>> X, y = [[1, 0], [0, 1]] * 200, [10, 20] * 200
    >>> GradientRegressor().fit(X, y).predict(X[:2]).round().tolist()
    [10.0, 20.0]
    """

    def _for_new_model(self, recipe: Recipe) -> Recipe:
        loss = vars(self)["loss"] or _NUMBER_LOSSES[0]
        if loss not in _NUMBER_LOSSES:
            raise SettingsError(f"the loss {loss!r} is not for numbers; for classes, use GradientClassifier")
        return recipe._replace(model=recipe.model.replace(loss=loss))


@parameters(BayesSettings, Naming)
class NaiveBayesClassifier(Classifier):
    """Multinomial, Bernoulli, Gaussian or mixed naive Bayes: `streamlearn nb`.

    >>> model = NaiveBayesClassifier().fit([[3, 0], [0, 3]], ["ham", "spam"])
    >>> model.predict_proba([[1, 0]]).round(2).tolist()
    [[0.8, 0.2]]
    """

    _kind = BayesSettings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kind == "multinomial"
        # As for scikit-learn's own: its checks score on blobs, which are not counts.
        tags.classifier_tags.poor_score = not self._is_dense()
        return tags

    def _train(self, pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
        return train_bayes(pipeline, training, runner)

    def _for_matrix(self, recipe: Recipe, matrix: Any, classes: Array | None) -> Recipe:
        if self.kind == "multinomial" and not self.bin and matrix.min() < 0:
            raise DataError("Negative values in data can't be counts; use kind='gaussian' or 'bernoulli'")
        return recipe if self.kind == "gaussian" else _with_room(recipe, matrix)

    def _is_dense(self) -> bool:
        return self.kind in ("gaussian", "mixed")


@parameters(DiscriminantSettings)
class DiscriminantClassifier(Classifier):
    """Linear, quadratic or regularized discriminant analysis: `streamlearn discriminant`.

    >>> DiscriminantClassifier().fit([[1], [2], [8], [9]], [0, 0, 1, 1]).predict([[4], [6]]).tolist()
    [0, 1]
    """

    _kind = DiscriminantSettings

    def _train(self, pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
        return train_discriminant(pipeline, training, runner)


@parameters(NeighborSettings)
class _Neighbors(Estimator):
    _kind = NeighborSettings

    def _train(self, pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
        return train_neighbors(pipeline, training, runner)


@parameters()
class NeighborsClassifier(Classifier, _Neighbors):
    """The vote of the k nearest rows: `streamlearn knn`.

    >>> NeighborsClassifier(neighbors=1).fit([[1], [9]], ["low", "high"]).predict([[3]]).tolist()
    ['low']
    """


@parameters()
class NeighborsRegressor(Regressor, _Neighbors):
    """The mean of the k nearest rows: `streamlearn knn --regression`.

    >>> NeighborsRegressor(neighbors=2).fit([[1], [2], [9]], [10, 20, 90]).predict([[0]]).tolist()
    [15.0]
    """

    def _for_new_model(self, recipe: Recipe) -> Recipe:
        return recipe._replace(model=recipe.model.replace(regression=True))


@parameters(PcaSettings, PcaSeed)
class PCA(TransformerMixin, Estimator):  # type: ignore[misc]
    """Principal components: `streamlearn pca`. Unlike scikit-learn's, it standardizes the columns by default.

    >>> PCA(components=1).fit([[1.5, 3], [2.5, 5], [3.5, 7]]).explained_variance_ratio_.round(2).tolist()
    [1.0]
    """

    _kind = PcaSettings

    def transform(self, X: Data) -> Floats:
        """Each row's coordinates."""
        return self._predict(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """pc1, pc2, ... `input_features` must be the columns that the model learned, if it knows them."""
        fitted = self._require_fitted()
        width, names = fitted.shape
        if input_features is not None:
            given = np.asarray(input_features, object).tolist()
            if names is not None and given != names:
                raise DataError("input_features is not equal to feature_names_in_")
            if width not in (None, len(given)):
                raise DataError(
                    f"input_features should have length equal to number of features ({width}), got {len(given)}"
                )
        return np.array(fitted.pipeline.model.coordinate_names, object)

    def _train(self, pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
        return train_pca(pipeline, training, runner, seed=self._settings(PcaSeed).seed)

    def _for_matrix(self, recipe: Recipe, matrix: Any, classes: Array | None) -> Recipe:
        if matrix.shape[0] == 1:
            raise DataError("X has 1 sample, so there is no variance to show")
        components = self._settings(PcaSettings).components
        if matrix.shape[1] < components and not (self.cross or self.interactions or self.categorical):
            raise SettingsError(f"components={components} is more than X's {matrix.shape[1]} feature(s)")
        return _with_room(recipe, matrix)

    def _adopt(self, fitted: Fitted) -> None:
        super()._adopt(fitted)
        facts = fitted.pipeline.model.facts()
        self.explained_variance_: Floats = np.array(facts["explained_variance"])
        self.explained_variance_ratio_: Floats = np.array(facts["explained_variance_ratio"])


# By their command, and whether they predict a number.
_ESTIMATORS: dict[tuple[str, bool], type[Estimator]] = {
    (each._kind.command, issubclass(each, Regressor)): each
    for each in (
        GradientClassifier,
        GradientRegressor,
        NaiveBayesClassifier,
        DiscriminantClassifier,
        NeighborsClassifier,
        NeighborsRegressor,
        PCA,
    )
}
# `help` and pickles then name each class by its public name.
for _class in _ESTIMATORS.values():
    _class.__module__ = "streamlearn"


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator for a model file or a checkpoint. Its class depends on the file; no code in it is run.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     NeighborsRegressor(neighbors=1).fit([[1], [9]], [10, 90]).save(f"{folder}/sizes.model")
    ...     load(f"{folder}/sizes.model").predict([[8]]).tolist()
    [90.0]
    """
    stored = storage.load(os.fspath(path))
    with storage.judging(stored.source):
        return _ESTIMATORS[stored.model.settings.command, stored.model.output is Output.NUMBER]._of(Fitted.of(stored))


def _with_room(recipe: Recipe, matrix: Any) -> Recipe:
    """With a bucket for each of the matrix's columns, unless `bits` is given."""
    bits = bits_for(matrix.shape[1], USUAL_BITS)
    if "bits" in recipe.model.given or bits == USUAL_BITS:
        return recipe
    return recipe._replace(model=recipe.model.replace(bits=bits))
