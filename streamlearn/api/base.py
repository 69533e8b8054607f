"""What all the estimators share: the parameters for reading rows, and running a job on them."""

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from streamlearn.api.fitted import Fitted
from streamlearn.api.inputs import FILE_SETTINGS, Input, first_input, later_input, paths_of, sample_weights
from streamlearn.api.parameters import as_parameter, parameters
from streamlearn.errors import SettingsError
from streamlearn.jobs.intake import Intake
from streamlearn.jobs.learn import Outcome
from streamlearn.jobs.local import LocalRunner
from streamlearn.jobs.runner import Runner, Training
from streamlearn.native.primitives import Array
from streamlearn.pipeline.output import ModelOutput
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.held import Targets
from streamlearn.readers.rows import Files
from streamlearn.readers.tables.frames import frame_names
from streamlearn.settings.base import Settings
from streamlearn.settings.input import Features, Reading, Schema
from streamlearn.settings.learning import Continuing, ModelSettings, Naming, Plan, Repeating

# A frame, an Arrow table, a sparse matrix, an array, a path or a list of paths. Most of these ship no types.
Data: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float64]
Group = TypeVar("Group", bound=Settings)


@parameters(Schema, Features, Reading, without=("positive", "noconstant"))
class Estimator(BaseEstimator):  # type: ignore[misc]
    """Each parameter is the command's option of the same name, and None leaves it out."""

    _kind: ClassVar[type[ModelSettings]]

    if TYPE_CHECKING:

        def __init__(self, **parameters: Any) -> None: ...

    def fit(self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn a new model. Files, and a frame with a `label` column, need no `y`."""
        self._adopt(self._begin(X, y, sample_weight, self._recipe(), is_fit=True))
        return self

    def partial_fit(self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Continue the model with more rows, or begin one."""
        if self.__sklearn_is_fitted__():
            self._adopt(self._continue(X, y, sample_weight))
        else:
            self._adopt(self._begin(X, y, sample_weight, self._recipe()))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, whole or not at all, for `load` and for every command that takes -i."""
        fitted = self._require_fitted()
        with fitted.lock:
            ModelOutput("save", os.fspath(path)).save(fitted.to_store())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._is_dense()
        return tags

    @classmethod
    def _of(cls, fitted: Fitted) -> Self:
        """An estimator whose parameters are the model's settings. Those that describe a file stay with the model."""
        known = set(cls._get_param_names()) - {*fitted.implied, "format", "encoding", "columns"}
        settings = fitted.pipeline.settings_json()
        estimator = cls(**{name: as_parameter(name, settings[name]) for name in known & settings.keys()})
        estimator._adopt(fitted)
        return estimator

    def _train(self, pipeline: Pipeline, training: Training, runner: Runner) -> Outcome:
        """Run the job of its kind of model."""
        raise NotImplementedError

    def _is_dense(self) -> bool:
        """Whether the model has a column for each of an array's."""
        return True

    def _labels(self, y: ArrayLike) -> Array | None:
        return None

    def _for_new_model(self, recipe: Recipe) -> Recipe:
        """The recipe with the settings that the class itself stands for."""
        return recipe

    def _for_matrix(self, recipe: Recipe, matrix: Any, classes: Array | None) -> Recipe:
        """The recipe of a new model for this matrix.

        It also refuses in scikit-learn's words, which its callers look for, what the job would refuse in its own.
        """
        return recipe

    def _settings(self, group: type[Group]) -> Group:
        return group.parse({name: vars(self).get(name) for name in group.with_options()})

    def _recipe(self) -> Recipe:
        return Recipe(self._settings(Schema), self._settings(Features), self._settings(self._kind))

    def _begin(
        self,
        X: Data,
        y: ArrayLike | None,
        weights: ArrayLike | None,
        recipe: Recipe,
        classes: Array | None = None,
        *,
        is_fit: bool = False,
        is_partial: bool = False,
    ) -> Fitted:
        """Learn a new model. With `is_partial`, other batches are known to follow."""
        targets = self._targets(X, y, weights, recipe.schema.label)
        y_name = getattr(y, "name", None)
        where = self._settings(Reading).where
        found = first_input(X, targets, recipe.schema, where, dense=self._is_dense(), y_name=y_name)
        recipe = self._for_new_model(recipe._replace(schema=found.schema))
        if found.matrix is not None:
            recipe = self._for_matrix(recipe, found.matrix, classes)
        is_held = not paths_of(X)
        plan = self._settings(Plan)
        if is_fit and is_held and hasattr(self, "shuffle") and "shuffle" not in plan.given:
            plan = plan.replace(shuffle=True)
        pipeline = self._learn(recipe, None, found, plan, is_partial=is_partial and is_held)
        implied = [name for group in recipe for name in group.given if getattr(self, name, None) is None]
        if found.schema.no_header and is_held:
            implied += ["label", "no_header"]
        return Fitted(pipeline, found.shape, sorted(set(implied)))

    def _continue(self, X: Data, y: ArrayLike | None, weights: ArrayLike | None) -> Fitted:
        """Learn more rows."""
        fitted = self._fitted
        recipe = self._recipe()
        targets = self._targets(X, y, weights, fitted.pipeline.layout.schema.label)
        found = self._later_input(X, targets, recipe.schema)
        recipe = recipe._replace(schema=found.schema)
        with fitted.lock:
            learned = self._learn(recipe, fitted.pipeline, found, self._settings(Plan), is_partial=not paths_of(X))
            fitted.pipeline = learned.replace(source=fitted.pipeline.source)
        return fitted

    def _learn(
        self, recipe: Recipe, stored: Pipeline | None, found: Input, plan: Plan, *, is_partial: bool
    ) -> Pipeline:
        reading = self._settings(Reading)
        names, change = self._settings(Naming).names, self._settings(Continuing).change
        pipeline = recipe.to_train(stored, found.rows, reading, names=names, change=change)
        training = Training(found.rows, reading, plan, is_partial=is_partial)
        # In scikit-learn, calling `partial_fit` again is the way to make another pass.
        rows, again = found.rows, Repeating(relearn=True)
        intake = Intake(rows, pipeline.record, None, again) if isinstance(rows, Files) else None
        with contextlib.ExitStack() as files:
            learned = self._train(pipeline, training, LocalRunner(files)).pipeline
        return learned.replace(record=intake.finish()) if intake else learned

    def _targets(self, X: Data, y: ArrayLike | None, weights: ArrayLike | None, label: str | None) -> Targets:
        if y is not None:
            return Targets(self._labels(y), sample_weights(weights))
        is_frame = frame_names(X) or hasattr(X, "__arrow_c_stream__")
        if self._kind.needs_labels and not paths_of(X) and not (label and is_frame):
            raise SettingsError(
                f"{type(self).__name__} requires y to be passed, but the target y is None; "
                "for a frame, label= may name its column instead"
            )
        return Targets(None, sample_weights(weights))

    def _later_input(self, X: Data, targets: Targets, asked: Schema) -> Input:
        fitted = self._fitted
        where = self._settings(Reading).where
        return later_input(X, targets, asked, where, fitted.pipeline.layout.schema, fitted.shape, type(self).__name__)

    def _adopt(self, fitted: Fitted) -> None:
        """Set the attributes of a fitted estimator."""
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

    def _predict(self, X: Data, keep: Callable[[Array], Array] = np.asarray) -> Array:
        """A bad row is always an error here, since an array of labels has no way to mark it."""
        fitted = self._require_fitted()
        found = self._later_input(X, Targets(), Schema.parse({name: getattr(self, name) for name in FILE_SETTINGS}))
        layout = Recipe(found.schema, Features(), ModelSettings()).adapt(fitted.pipeline, found.rows).layout
        return fitted.predict(found.rows, layout, self._settings(Reading).without("skip_bad"), keep)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """An estimator whose labels are numbers."""

    def predict(self, X: Data) -> Floats:
        """A number for each row."""
        return self._predict(X)

    def _labels(self, y: ArrayLike) -> Array:
        labels: Array = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
        return labels
