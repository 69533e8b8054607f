"""A classifier that keeps each class's mean, and a covariance for each or for all."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, ModelError
from streamlearn.features.layout import Layout
from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.labels.target import Output, Target
from streamlearn.models.base import Model
from streamlearn.models.covariance import Covariances, Summary
from streamlearn.models.dense import CHUNK_ROWS, DenseColumns, centered
from streamlearn.models.discriminant.rules import Indicator, Linear, Quadratic, Rule, Sphere
from streamlearn.models.memory import require_memory
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.settings.models import DiscriminantSettings

MAX_COLUMNS = 5000
_VALIDATION_CELLS = 2**20
_WAY_OUT = "use 'streamlearn train' or 'streamlearn nb', or reduce the columns with 'streamlearn pca'"
_USUAL_ALPHA = {"lda": 0.0, "qda": 1.0, "rda": 0.5, "indicator": 0.0}
_ALPHAS = tuple(step / 10 for step in range(11))
_GAMMAS = (1.0, 0.999, 0.99, 0.9, 0.75, 0.5, 0.25, 0.0)


class Choice(NamedTuple):
    """A choice of alpha and gamma on held-out rows. The least is the best."""

    is_singular: bool
    error: float
    log_loss: float
    alpha: float
    gamma: float


class Discriminant(Model):
    """Discriminant analysis, whose rule is derived from the classes' moments when it is first needed.

    Alpha blends each class's own covariance (1) with the pooled one (0), and gamma blends the pooled one (1) with a
    multiple of the identity (0).
    """

    # A column that has had no number has no origin.
    nonfinite_arrays = ("origins",)
    settings: DiscriminantSettings
    classes: SeenClasses

    def __init__(self, settings: DiscriminantSettings, layout: Layout) -> None:
        self.settings = settings
        self.classes = SeenClasses(by_positive=layout.schema.positive is not None)
        self.columns = DenseColumns(layout.number_columns, MAX_COLUMNS, _WAY_OUT)
        self.alpha = _USUAL_ALPHA[settings.kind] if settings.alpha is None else settings.alpha
        self.gamma = 1.0 if settings.gamma is None else settings.gamma
        self._moments = Covariances(self.columns, per_group=settings.kind in ("qda", "rda"))
        self._derived: tuple[Summary, Rule] | None = None

    @property
    def target(self) -> Target:
        return self.classes.target

    @property
    def output(self) -> Output:
        return self.classes.output

    @property
    def rows(self) -> int:
        return self._moments.rows

    def derived(self) -> tuple[Summary, Rule]:
        """The moments so far, and the rule that they give."""
        if self._derived is None:
            summary = self._moments.summary()
            try:
                self._derived = summary, self._rule(summary, [self.alpha], self.gamma)
            except np.linalg.LinAlgError as error:
                raise ModelError(f"the model's sums give no rule for telling its classes apart ({error})") from error
        return self._derived

    def learn(self, batch: Batch, scratch: Scratch) -> None:
        self._derived = None
        self._moments.add(batch, self.classes.grow(batch))

    def predict(self, batch: Batch, scratch: Scratch) -> Array:
        probabilities = np.empty((batch.rows, len(self.classes.names)))
        if self.rows:
            summary, rule = self.derived()
            for rows, matrix in self.columns.matrices(batch, CHUNK_ROWS):
                probabilities[rows] = rule.probabilities(centered(matrix, summary.mean))[:, 0]
        return self.classes.predictions(probabilities, batch)

    def validate(self, batches: Iterable[Batch]) -> Choice:
        """Choose whichever of alpha and gamma the settings leave open, in one pass over held-out rows."""
        kind = self.settings.kind
        summary = self._moments.summary()
        alphas = _ALPHAS if kind == "rda" and self.settings.alpha is None else (self.alpha,)
        gammas = _GAMMAS if kind != "qda" and self.settings.gamma is None else (self.gamma,)
        require_memory((len(gammas) + 3) * summary.scatters.nbytes, "give --gamma, so that only alpha is chosen")
        rules = [self._rule(summary, alphas, gamma) for gamma in gammas]
        errors, losses = np.zeros((2, len(gammas), len(alphas)))
        total = 0.0
        # Each alpha has its own probabilities of the classes.
        step = min(CHUNK_ROWS, _VALIDATION_CELLS // (len(alphas) * len(self.classes.names)))
        for batch in batches:
            weights = np.where(batch.learnable(), batch.importances, 0).astype(np.float64)
            truths = self.classes.answers(batch)
            total += weights.sum()
            for rows, matrix in self.columns.matrices(batch, step):
                deviations = centered(matrix, summary.mean)
                for rule, error, loss in zip(rules, errors, losses, strict=True):
                    probabilities = rule.probabilities(deviations)
                    truth = truths[rows]
                    given = probabilities[np.arange(len(truth)), :, truth] * (truth >= 0)[:, None]
                    error += weights[rows] @ (probabilities.argmax(axis=-1) != truth[:, None])
                    loss -= weights[rows] @ np.log(np.maximum(given, 1e-15))
        if not total:
            raise DataError("no row of --validate has a label and a weight above 0")
        best = min(
            Choice(bool(rule.singular[at].any()), error[at] / total, loss[at] / total, alpha, gamma)
            for rule, gamma, error, loss in zip(rules, gammas, errors.tolist(), losses.tolist(), strict=True)
            for at, alpha in enumerate(alphas)
        )
        self.alpha = best.alpha
        self.gamma = best.gamma
        self._derived = None
        return best

    def arrays(self) -> dict[str, Array]:
        own = {"classes": self.classes.to_array(), "regularization": np.array([self.alpha, self.gamma], np.float64)}
        return self._moments.arrays() | own

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.classes.restore(arrays["classes"])
        self._moments.restore(arrays, len(self.classes.names))
        self.alpha, self.gamma = arrays["regularization"].tolist()
        kind = self.settings.kind
        alpha_fits = 0 <= self.alpha <= 1 if kind == "rda" else self.alpha == _USUAL_ALPHA[kind]
        if not (alpha_fits and 0 <= self.gamma <= 1):
            raise ValueError("its alpha and gamma don't fit its kind")

    def merge(self, others: Sequence[Self]) -> None:
        """Take in models of other rows. An alpha and a gamma that validation chose stay this model's."""
        self._derived = None
        for other in others:
            self._moments.merge(other._moments, self.classes.absorb(other.classes))

    def facts(self) -> dict[str, Any]:
        summary = self._moments.summary()
        return {
            "columns": len(self.columns),
            "missing": int(summary.missing.sum()),
            "class_weights": dict(zip(self.classes.names, summary.weights.tolist(), strict=True)),
            "alpha": self.alpha,
            "gamma": self.gamma,
        }

    def parameters(self) -> dict[str, Array]:
        """Each class's score as a polynomial in the columns less their means. An empty name stands for 1."""
        summary, rule = self.derived()
        one = len(self.columns)  # the place of the factor 1, after the columns
        pairs = np.triu_indices(one if isinstance(rule, Quadratic) else 0)
        # The two factors of each term: the constant, the linear ones, and then the products.
        firsts = np.concatenate([[one], np.arange(one), pairs[0]])
        seconds = np.append(np.full(one + 1, one), pairs[1])
        weights = np.array([polynomial.coefficients(pairs) for polynomial in rule.polynomials()])
        names = np.array([*self.columns.names, ""], object)
        spreads = np.append(np.sqrt(summary.variances()), 0)
        # The slope at the mean, less what all the classes share, which can't tell them apart.
        strengths = np.where(seconds == one, (weights - weights.mean(axis=0)) * spreads[firsts], 0) + 0
        terms = {"name": names[firsts], "times": names[seconds], "mean": np.append(summary.mean, 0)[firsts]}
        return {
            "class": np.repeat(np.array(self.classes.names, object), len(firsts)),
            **{name: np.tile(column, len(weights)) for name, column in terms.items()},
            "weight": weights.ravel(),
            "strength": strengths.ravel(),
        }

    def _rule(self, summary: Summary, alphas: Sequence[float], gamma: float) -> Rule:
        sphere = Sphere.of(summary, gamma)
        if any(alphas):
            return Quadratic(summary, sphere, alphas)
        return Indicator(summary, sphere) if self.settings.kind == "indicator" else Linear(summary, sphere)
