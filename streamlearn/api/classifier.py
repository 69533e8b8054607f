"""Translates between a model's classes, which are names in the order seen, and scikit-learn's sorted labels."""

import re
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_array, column_or_1d

from streamlearn.api.base import Data, Estimator, Floats
from streamlearn.api.fitted import Fitted
from streamlearn.api.parameters import parameters
from streamlearn.errors import DataError, quote, quote_some
from streamlearn.labels.classes import TRUTH
from streamlearn.labels.decisions import by_class, same_class
from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.labels.target import Output
from streamlearn.native.primitives import Array
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.held import name_of, positives
from streamlearn.settings.input import Schema

_BOOLEANS = {"false": False, "true": True}


def _gives_scores(estimator: Any) -> bool:
    return getattr(estimator, "loss", None) == "hinge"


@parameters(Schema, only=["positive"])
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Its classes are the labels of `y`. A model that learned only which rows of a file are positive has 0 and 1."""

    def fit(self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn a new model. Files, and a frame with a `label` column, need no `y`."""
        return self._first_fit(X, y, None, sample_weight, is_fit=True)

    def partial_fit(  # type: ignore[override]
        self,
        X: Data,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Continue the model with more rows, or begin one. `classes` announces labels that these rows may lack."""
        if not self.__sklearn_is_fitted__():
            return self._first_fit(X, y, classes, sample_weight, is_fit=False)
        fitted = self._fitted
        labels = self._distinct(y, classes)
        if fitted.classes and _knows_no_names(fitted):
            new = set(map(_identity, labels)) - set(map(_identity, fitted.classes))
            if new:
                raise DataError(
                    f"y has a third class, {quote(min(new))}; give all the classes to the first partial_fit"
                )
        self._continue(X, y, sample_weight)
        if not _knows_no_names(fitted):
            fitted.classes = list(
                {_identity(label): label for label in [*(fitted.classes or ()), *labels.tolist()]}.values()
            )
        self._adopt(fitted)
        return self

    @available_if(_gives_scores)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data) -> Floats:
        """Under hinge loss, each row's score, which is above 0 for the second of `classes_`."""
        scores = self._predict(X)
        return scores if self._by_class(scores[:0])[1][1] else -scores

    @available_if(lambda estimator: not _gives_scores(estimator))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """For each row, the probability of each of `classes_`."""
        found, places = self._by_class(self._predict(X))
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, places] = found
        # The least possible step settles a tie, so that the likeliest class is always the one that `predict` gives.
        winners = places[found.argmax(axis=1)]
        tied = np.flatnonzero(probabilities.argmax(axis=1) != winners)
        probabilities[tied, winners[tied]] = np.nextafter(probabilities[tied, winners[tied]], 1)
        return probabilities

    def predict(self, X: Data) -> NDArray[Any]:
        """Each row's likeliest class. A tie goes as on the command line, to the class that was seen first."""

        def likeliest(predictions: Array) -> Array:
            found, places = self._by_class(predictions)
            return np.asarray(places[found.argmax(axis=1)])

        winners = self._predict(X, likeliest)
        labels: NDArray[Any] = self.classes_[winners]
        return labels

    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy."""
        fitted = self._require_fitted()
        if _knows_no_names(fitted) and fitted.classes is None:
            y = positives(self._labels(y), fitted.pipeline.layout.schema.positive)
        return float(super().score(X, y, sample_weight))

    def _for_classes(self, recipe: Recipe, labels: Array) -> Recipe:
        """The recipe of a new model for these labels."""
        return recipe

    def _labels(self, y: ArrayLike) -> Array:
        # scikit-learn would turn pandas' nullable integers and booleans into floats.
        given = np.asarray(y) if hasattr(y, "iloc") else y
        labels: Array = column_or_1d(
            check_array(given, ensure_2d=False, dtype=None, ensure_all_finite=False, input_name="y"), warn=True
        )
        if labels.dtype.kind in "mM":
            raise DataError("y holds times, which a model can't keep as classes; convert them to text")
        if labels.dtype.kind == "O":
            return _as_text(labels)
        assert_all_finite(labels, input_name="y")
        return labels

    def _distinct(self, y: ArrayLike | None, announced: ArrayLike | None) -> Array:
        """The different labels, sorted."""
        parts = [] if y is None else [self._labels(y)]
        if announced is not None:
            parts.append(np.asarray(announced))
        for part in parts:
            check_classification_targets(part)
        labels = np.unique(np.concatenate(parts)) if parts else np.empty(0)
        if len(set(map(_identity, labels))) < len(labels):
            raise DataError("y spells one class in two ways, such as 1 and 1.0, or Yes and yes")
        return labels

    def _first_fit(
        self, X: Data, y: ArrayLike | None, announced: ArrayLike | None, weights: ArrayLike | None, *, is_fit: bool
    ) -> Self:
        labels = self._distinct(y, announced)
        recipe = self._recipe()
        if labels.size and recipe.schema.positive is not None:
            _require_pair(labels, recipe.schema.positive)
        if labels.size:
            recipe = self._for_classes(recipe, labels)
        fitted = self._begin(X, y, weights, recipe, labels, is_fit=is_fit, is_partial=announced is not None)
        if not _knows_no_names(fitted) or len(labels) == 2:
            fitted.classes = labels.tolist()
        self._adopt(fitted)
        return self

    def _adopt(self, fitted: Fitted) -> None:
        super()._adopt(fitted)
        known = fitted.pipeline.model.classes
        if known is None or _knows_no_names(fitted):
            labels = np.array(fitted.classes or [0, 1])
        else:
            given = {_identity(label): label for label in fitted.classes or ()}
            labels = np.unique([*given.values(), *_values(n for n in known.names if _identity(n) not in given)])
        self.classes_: NDArray[Any] = labels

    def _by_class(self, found: Floats) -> tuple[Floats, Array]:
        """Probabilities in the model's own order, and the place of each column in `classes_`."""
        known = self._fitted.pipeline.model.classes
        if self._fitted.pipeline.model.output is Output.SCORE:
            found = (found > 0).astype(np.float64)
        if known is None or _knows_no_names(self._fitted):
            positive = self._fitted.pipeline.layout.schema.positive or "1"
            is_first = self._fitted.classes and same_class(name_of(self.classes_[0]), positive)
            return by_class(found), np.array([1, 0] if is_first else [0, 1])
        names = known.names
        if found.ndim == 1:
            names = sorted(names, key=lambda name: TRUTH[name.lower()])
            found = by_class(found)[:, [TRUTH[name.lower()] for name in names]]
        exact = {name_of(label): place for place, label in enumerate(self.classes_)}
        alike = {_identity(label): place for place, label in enumerate(self.classes_)}
        return found, np.array([exact.get(name, alike[_identity(name)]) for name in names], np.intp)


def _require_pair(labels: Array, positive: str) -> None:
    """`classes_` has to hold y's labels, and `positive` leaves a model only two."""
    names = list(map(name_of, labels))
    matches = sum(same_class(name, positive) for name in names)
    if len(names) > 2:
        raise DataError(
            f"positive is for two classes, and y has {len(names):,}; for one against the rest, give y == label"
        )
    if len(names) < 2:
        raise DataError(f"y has only one class, {quote(names[0])}; give both as classes to the first partial_fit")
    if matches != 1:
        raise DataError(f"positive={quote(positive)} must name one of y's labels, which are {quote_some(names)}")


def _as_text(labels: Array) -> Array:
    """Objects sort by Python's comparisons, and an array of text by NumPy's own."""
    if not all(issubclass(kind, str) for kind in set(map(type, labels))):
        row, label = next((row, label) for row, label in enumerate(labels, 1) if not isinstance(label, str))
        raise DataError(
            f"Unknown label type in y, row {row}: {label!r} is not text. Leave out the rows that have no label, and "
            "give numbers or booleans a dtype other than object"
        )
    return labels.astype(str)


def _knows_no_names(fitted: Fitted) -> bool:
    """Whether the model tells only positive rows from the rest."""
    classes = fitted.pipeline.model.classes
    return classes is None or (isinstance(classes, SeenClasses) and classes.by_positive)


def _identity(label: object) -> str:
    name = name_of(label)
    return name.lower() if name.lower() in TRUTH else name


def _values(written: Iterable[str]) -> list[Any]:
    """Classes that were read as text are numbers or booleans if all of them are."""
    names = list(written)
    if all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in names):
        return list(map(int, names))
    if all(re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", name) for name in names):
        return list(map(float, names))
    if len({name.lower() for name in names} & _BOOLEANS.keys()) == len(names):
        return [_BOOLEANS[name.lower()] for name in names]
    return names
