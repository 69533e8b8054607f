"""Naive Bayes: counts of hashed features and moments of numbers for each class, from which the scores are derived."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.features.layout import Layout
from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.labels.target import Output, Target
from streamlearn.models.arrays import nest, require_counts, unnest
from streamlearn.models.base import Model
from streamlearn.models.bayes.bucket_weights import BucketWeights
from streamlearn.models.bayes.counts import Counts
from streamlearn.models.bayes.likelihoods import Gaussians, bernoulli_weights, multinomial_weights
from streamlearn.models.dense import DenseColumns
from streamlearn.models.scratch import Scratch
from streamlearn.moments import Moments
from streamlearn.native.primitives import Array
from streamlearn.settings.models import UNIFORM, BayesSettings

MAX_COLUMNS = 25_000


class _Terms(NamedTuple):
    """A class's score is its bias, plus its weights of the row's features, plus its Gaussians' log-densities."""

    biases: Array
    weights: BucketWeights | None
    gaussians: Gaussians


class NaiveBayes(Model):
    """A multinomial, Bernoulli, Gaussian or mixed naive Bayes classifier."""

    settings: BayesSettings
    cost = 1
    classes: SeenClasses

    def __init__(self, settings: BayesSettings, layout: Layout) -> None:
        if settings.kind == "mixed" and not layout.schema.is_table:
            raise SettingsError("--kind mixed is for tables; for lines, use multinomial, bernoulli or gaussian")
        self.settings = settings
        self.classes = SeenClasses(by_positive=layout.schema.positive is not None)
        way_out = "for many sparse features, use --kind multinomial or bernoulli, or 'streamlearn train'"
        self._number_columns = layout.number_columns
        self._columns = DenseColumns(layout.number_columns, MAX_COLUMNS, way_out)
        self._moments = Moments.blank(0, len(self._columns))
        self._by_presence = settings.kind == "bernoulli"
        self._counts = None
        if settings.bits:
            self._counts = Counts(settings.bits, by_presence=self._by_presence, by_namespace=settings.kind == "mixed")
        self._rows = 0
        self._terms: _Terms | None = None

    def changed(self, settings: BayesSettings, layout: Layout) -> Model:
        """Counts can begin at any time, but a mean and a variance can't."""
        if layout.number_columns != self._number_columns:
            return super().changed(settings, layout)
        model = NaiveBayes(settings, layout)
        model.restore(self.arrays())
        return model

    @property
    def target(self) -> Target:
        return self.classes.target

    @property
    def output(self) -> Output:
        return self.classes.output

    @property
    def rows(self) -> int:
        return self._rows

    def learn(self, batch: Batch, scratch: Scratch) -> None:
        self._refuse_negative_counts(batch)
        known = len(self.classes.names)
        classes = self.classes.grow(batch)
        self._terms = None
        if len(self.classes.names) > known and self.settings.given_priors():
            self._require_priors(batch, classes)
        if self._counts is None:
            self._columns.grow(batch)
        else:
            self._counts.add(batch, classes, len(self.classes.names))
        self._moments = self._moments.grown(len(self.classes.names), len(self._columns))
        for rows, matrix in self._columns.matrices(batch):
            self._moments.add(matrix, classes[rows], batch.importances[rows])
        self._rows += int(np.count_nonzero(classes >= 0))

    def predict(self, batch: Batch, scratch: Scratch) -> Array:
        self._refuse_negative_counts(batch)
        terms = self._derive()
        scores = np.zeros((batch.rows, len(self.classes.names)))
        if terms.weights:
            terms.weights.add_scores(batch, scores, scratch)
        if terms.gaussians.columns.size:
            for rows, matrix in self._columns.matrices(batch):
                terms.gaussians.add_scores(matrix, scores[rows])
        # The biases come in between, or an extreme row's scores would round them away.
        for addend in (terms.biases, 0):
            scores -= scores.max(axis=1, keepdims=True, initial=-np.inf)
            scores += addend
        np.exp(scores, out=scores)
        return self.classes.predictions(scores / scores.sum(axis=1, keepdims=True), batch)

    def arrays(self) -> dict[str, Array]:
        arrays = {"rows": np.array([self._rows], np.int64), "classes": self.classes.to_array()}
        own = self._columns.arrays() if self._counts is None else self._counts.arrays()
        return arrays | own | nest("moments", self._moments.arrays())

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.classes.restore(arrays["classes"])
        require_counts(arrays["rows"], 2**53 - arrays["rows"])
        self._rows = int(arrays["rows"].item())
        count = len(self.classes.names)
        self._terms = None
        if self._counts is None:
            self._columns.restore(arrays)
        else:
            self._counts.restore(arrays, count)
        self._moments = Moments.restored(unnest("moments", arrays), count, len(self._columns))

    def merge(self, others: Sequence[Self]) -> None:
        for other in others:
            classes = self.classes.absorb(other.classes)
            columns = self._columns.absorb(other._columns)
            shape = len(self.classes.names), len(self._columns)
            self._moments = self._moments.grown(*shape).merged(other._moments.placed(classes, columns, *shape))
            if self._counts is not None and other._counts is not None:
                self._counts.absorb(other._counts.arrays(), classes, shape[0])
            self._rows += other.rows
            self._terms = None

    def facts(self) -> dict[str, Any]:
        priors = np.exp(self._log_priors()).tolist()
        facts: dict[str, Any] = {"priors": dict(zip(self.classes.names, priors, strict=True))}
        if self._counts is not None:
            facts["buckets_used"] = len(self._counts.arrays()["indices"])
        if self.settings.var_smoothing is not None:
            facts["columns"] = len(self._columns)
        return facts

    def parameters(self) -> dict[str, Array]:
        """A row for the biases, then one for each bucket in use, then one for each column that varies."""
        biases, indices, weights = self._biases_and_weights()
        gaussians = self._gaussians()
        first_gaussian = 1 + len(weights)
        total = first_gaussian + len(gaussians.columns)

        def column(start: int, values: Array, blank: Any = np.nan) -> Array:
            filled = np.full(total, blank, values.dtype)
            filled[start : start + len(values)] = values
            return filled

        columns = {}
        if self._counts is not None:
            columns["index"] = column(1, indices.astype(np.int64), -1)
        columns["name"] = column(first_gaussian, np.array(self._columns.names, object)[gaussians.columns], None)
        columns["name"][0] = "(bias)"
        means = gaussians.means / np.sqrt(gaussians.variances.mean(axis=0))
        columns["strength"] = column(1, self._contrasts(np.vstack([weights, means.T])), 0)
        for label, name in enumerate(self.classes.names):
            columns[f"weight_{name}"] = column(0, np.append(biases[label], weights[:, label]))
            if self.settings.var_smoothing is not None:
                columns[f"mean_{name}"] = column(first_gaussian, gaussians.means[label])
                columns[f"variance_{name}"] = column(first_gaussian, gaussians.variances[label])
        return columns

    def doubts(self) -> list[str]:
        """What the user should hear about a finished model."""
        given = self.settings.given_priors()
        unseen = [name for name in given if self.classes.find(name) is None]
        return [f"--priors names the class {quote(name)}, which no row has had" for name in unseen[:1]]

    def _derive(self) -> _Terms:
        if self._terms is None:
            biases, indices, weights = self._biases_and_weights()
            table = None
            if self.settings.bits:
                table = BucketWeights.of(self.settings.bits, indices, weights, by_presence=self._by_presence)
            self._terms = _Terms(biases, table, self._gaussians())
        return self._terms

    def _biases_and_weights(self) -> tuple[Array, Array, Array]:
        """Each class's bias, the buckets in use, and their weights for each class."""
        biases = self._log_priors()
        alpha = self.settings.alpha
        if self._counts is None or alpha is None:
            return biases, np.empty(0), np.empty((0, len(biases)))
        stored = self._counts.arrays()
        if self._by_presence:
            weights, empty_row = bernoulli_weights(stored["counts"], self._moments.totals, alpha)
            return biases + empty_row, stored["indices"], weights
        groups = stored.get("namespaces", np.zeros_like(stored["indices"]))
        return biases, stored["indices"], multinomial_weights(stored["counts"], groups, alpha)

    def _contrasts(self, by_class: Array) -> Array:
        """The positive class's value less the negative one's, or for other classes the greatest less the least."""
        positive = self.classes.positive
        spread: Array = np.ptp(by_class, axis=1)
        if positive is not None:
            spread[by_class.argmax(axis=1) != positive] *= -1
        return spread

    def _gaussians(self) -> Gaussians:
        settings = self.settings
        return Gaussians.fit(self._moments, settings.var_smoothing or 0, by_widest=settings.smooths_by_widest)

    def _log_priors(self) -> Array:
        shares = self._moments.totals
        if self.settings.priors == UNIFORM:
            shares = np.ones_like(shares)
        elif self.settings.priors:
            shares = np.array(self._given_priors(), float)
        logs: Array = np.log(shares)
        return logs - float(np.logaddexp.reduce(logs))

    def _given_priors(self) -> list[float | None]:
        shares = {self.classes.find(name): share for name, share in self.settings.given_priors().items()}
        return [shares.get(label) for label in range(len(self.classes.names))]

    def _require_priors(self, batch: Batch, classes: Array) -> None:
        shares = self._given_priors()
        if None in shares:
            label = shares.index(None)
            place = batch.place(int((classes == label).argmax()))
            hint = "; under --positive, the classes are 0 and 1" if self.classes.by_positive else ""
            raise DataError(f"{place}: --priors gives no share for the class {quote(self.classes.names[label])}{hint}")

    def _refuse_negative_counts(self, batch: Batch) -> None:
        values = batch.values[batch.offsets[0] : batch.offsets[-1]]
        if self.settings.kind in ("multinomial", "mixed") and values.min(initial=0) < 0:
            at = int((values < 0).argmax())
            place = batch.place(int(batch.offsets.searchsorted(batch.offsets[0] + at, "right")) - 1)
            raise DataError(
                f"{place}: the value {values[at]:g} is negative, and --kind {self.settings.kind} takes values as "
                "counts; train with --bin NAMES, or with --kind gaussian or bernoulli"
            )
