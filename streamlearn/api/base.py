"""What all the estimators share: the parameters for reading rows, and running a job on them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from streamlearn.api.fitted import HELD_NAME, Fitted
from streamlearn.api.inputs import FILE_OPTIONS, first_input, later_input, paths_of, sample_weights
from streamlearn.api.options import options_of, parameters_of
from streamlearn.api.table_rows import frame_names
from streamlearn.api.targets import Targets
from streamlearn.errors import SettingsError
from streamlearn.native.primitives import Array
from streamlearn.storage.models import HeldModel, save_model

# A frame, an Arrow table, a sparse matrix, an array, a path or a list of paths. Most of these ship no types.
Rows: TypeAlias = Any
Names: TypeAlias = str | Sequence[str] | None
Floats: TypeAlias = NDArray[np.float64]
Job: TypeAlias = Callable[[Sequence[str], Mapping[str, Any], str | None, str | None], object]
Class = TypeVar("Class")


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type[Class]) -> type[Class]:
    """Write the `__init__` from which scikit-learn learns a class's parameters."""
    return dataclass(kw_only=True, eq=False, repr=False)(cls)


@parameters
class Estimator(BaseEstimator):  # type: ignore[misc]
    """Each parameter is the command's option of the same name, and None leaves it out."""

    label: str | None = None
    weight: str | None = None
    tag: str | None = None
    drop: Names = None
    categorical: Names = None
    numeric: Names = None
    text: Names = None
    interactions: Names = None
    cross: str | Sequence[str | Sequence[str]] | None = None
    bin: Names = None
    ngram: int | Names = None
    skips: int | Names = None
    ignore: str | None = None
    keep: str | None = None
    ignore_linear: str | None = None
    hash: str = "strings"
    hash_seed: int = 0
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    no_header: bool = False
    skip_bad: int = 0
    threads: int | None = None

    _command: ClassVar[str]
    _own_options: ClassVar[Mapping[str, Any]] = {}

    def fit(self, X: Rows, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn a new model. Files, and a frame with a `label` column, need no `y`."""
        return self._learn(X, y, sample_weight, None, is_fit=True)

    def partial_fit(self, X: Rows, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Continue the model with more rows, or begin one."""
        return self._learn(X, y, sample_weight, getattr(self, "_fitted", None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, whole or not at all, for `load` and for every command that takes -i."""
        fitted = self._require_fitted()
        with fitted.lock:
            save_model(fitted.saved, os.fspath(path))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._is_dense()
        return tags

    @classmethod
    def _of(cls, fitted: Fitted) -> Self:
        """An estimator whose parameters are the model's settings. Those that describe a file stay with the model."""
        known = set(cls._get_param_names()) - {*fitted.implied, "format", "encoding"}
        estimator = cls(**parameters_of({name: v for name, v in fitted.saved.options.items() if name in known}))
        estimator._adopt(fitted)
        return estimator

    def _job(self) -> Job:
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        return options_of(self._command, self.get_params())

    def _is_dense(self) -> bool:
        """Whether the model has a column for each of an array's."""
        return True

    def _check_matrix(self, matrix: Any) -> None:
        """Refuse in scikit-learn's words, which its callers look for, what the job would refuse in its own."""

    def _labels(self, y: ArrayLike) -> Array | None:
        return None

    def _learn(
        self,
        X: Rows,
        y: ArrayLike | None,
        weights: ArrayLike | None,
        before: Fitted | None,
        *,
        is_part: bool = False,
        is_fit: bool = False,
        **own: Any,
    ) -> Self:
        """`own` holds options that the labels have chosen. With `is_part`, other batches are known to follow."""
        asked = self._options()
        targets = Targets(None if y is None else self._labels(y), sample_weights(weights))
        if y is None and self.__sklearn_tags__().target_tags.required:
            label = before.saved.schema.label if before else self.label
            if not paths_of(X) and not (label and (frame_names(X) or hasattr(X, "__arrow_c_stream__"))):
                raise SettingsError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None; "
                    "for a frame, label= may name its column instead"
                )
        options = {**asked, **self._own_options, **own}
        run = {"partial": bool(before or is_part) and not paths_of(X)}
        if getattr(self, "shuffle", False) is None and not is_part and is_fit and not paths_of(X):
            run["shuffle"] = True
        if before:
            rows = later_input(X, targets, options, before.saved.schema, before.shape, type(self).__name__)
            with before.lock:
                self._job()(rows.sources, rows.options | run, before.held, before.held)
            fitted = before
        else:
            rows = first_input(X, targets, options, dense=self._is_dense(), y_name=getattr(y, "name", None))
            if rows.matrix is not None:
                self._check_matrix(rows.matrix)
            result = HeldModel(HELD_NAME)
            self._job()(rows.sources, rows.options | run, None, result)
            fitted = Fitted(result.saved, rows.shape, sorted(rows.options.keys() - asked.keys()))
        self._adopt(fitted)
        return self

    def _adopt(self, fitted: Fitted) -> None:
        self._fitted = fitted
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if fitted.shape.width is not None:
            self.n_features_in_: int = fitted.shape.width
        if fitted.shape.names is not None:
            self.feature_names_in_: NDArray[np.object_] = np.array(fitted.shape.names, object)

    def _require_fitted(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    def _predict(self, X: Rows, keep: Callable[[Array], Array] = np.asarray) -> Array:
        """A bad row is always an error here, since an array of labels has no way to mark it."""
        fitted = self._require_fitted()
        options = options_of(self._command, {name: getattr(self, name) for name in (*FILE_OPTIONS, "threads")})
        return fitted.predict(
            later_input(X, Targets(), options, fitted.saved.schema, fitted.shape, type(self).__name__), keep
        )


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    def predict(self, X: Rows) -> Floats:
        """A number for each row."""
        return self._predict(X)

    def _labels(self, y: ArrayLike) -> Array:
        labels: Array = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
        return labels
