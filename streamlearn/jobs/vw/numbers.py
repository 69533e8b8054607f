"""VW's simple labels: a number in, and a limited and linked score out."""

import math

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.form import Form, Scored, logit
from streamlearn.labels.target import Output, Target
from streamlearn.models.base import Linked
from streamlearn.models.scratch import Scratch
from streamlearn.models.vw.links import LINKS
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.vw.clues import LOG_RANGE
from streamlearn.pipeline.vw_memory import VwMemory
from streamlearn.report.vw_lines import score_lines


class Numbers(Form):
    """`loss` is the one that is reported. A VW model doesn't keep its own, so under -t it is squared unless named."""

    target = Target.NUMBER

    def __init__(self, line: CommandLine, pipeline: Pipeline) -> None:
        super().__init__(line, pipeline)
        settings = self.model.settings
        self.loss = settings.loss if line.learns else line.get("loss_function", "squared")
        self.tau = line.get("quantile_tau", (line.learns and settings.quantile_tau) or 0.5)
        self._link = LINKS[line.get("link", "identity")]
        self._negative, self._positive = -1.0, 1.0
        if self.loss == "logistic":
            self._negative, self._positive = line.get("logistic_min", -1.0), line.get("logistic_max", 1.0)
        if self._negative >= self._positive:
            raise SettingsError("--logistic_min must be below --logistic_max")
        self._is_frozen = "min_prediction" in line or "max_prediction" in line
        lowest, highest = self._first_range()
        self._lowest, self._highest = line.get("min_prediction", lowest), line.get("max_prediction", highest)
        if self._lowest > self._highest:
            raise SettingsError(
                f"the least prediction would be {self._lowest:g} and the greatest {self._highest:g}; "
                "give both --min_prediction and --max_prediction"
            )
        self.model.loss.learn_within(self._lowest, self._highest)
        self._start = 0.0 if self.has_rule or self.model.rows else line.get("constant", 0.0)

    def memory(self) -> VwMemory:
        return VwMemory(self.line.kept_words(), self._lowest, self._highest)

    def targets(self, rows: Batch) -> Array:
        labels = rows.labels
        if self.model.target is Target.AMOUNT:
            self._refuse(rows, labels < 0, "0 or more")
        if self.model.target is not Target.BINARY:
            return labels
        is_outside = (labels < self._negative) | (labels > self._positive)
        self._refuse(rows, is_outside, f"from {self._negative:g} to {self._positive:g}")
        return self._shares(labels)

    def score(self, rows: Batch, scratch: Scratch) -> Array:
        assert isinstance(self.model, Linked)
        return self.model.raw_scores(rows, scratch)[:, 0]

    def outputs(self, predictions: Array) -> Array:
        if self.has_rule:
            return predictions
        if self.model.output is Output.PROBABILITY:
            return logit(predictions)
        return np.log(predictions) if self.model.loss.needs_positive else predictions

    def scored(self, rows: Batch, outputs: Array, is_learned: Array | None = None) -> Scored:
        """The range widens to take in each label before its row is predicted, as in VW."""
        lowest, highest = self._lowest, self._highest
        if is_learned is not None and self._start:
            # The self-tuning learner has a baseline from its first row on.
            first = int(is_learned.argmax()) if is_learned.any() else rows.rows
            outputs = outputs + self._start * (np.arange(rows.rows) <= first)
            self._start *= first == rows.rows
        if is_learned is not None and not self._is_frozen:
            labels = np.where(is_learned, rows.labels, lowest)
            if labels.min() < lowest or labels.max() > highest:
                lows = np.minimum(np.minimum.accumulate(labels), lowest)
                highs = np.maximum(np.maximum.accumulate(labels), highest)
                self._lowest, self._highest = float(lows[-1]), float(highs[-1])
                return Scored(rows, outputs, np.clip(outputs, lows, highs))
        return Scored(rows, outputs, np.minimum(np.maximum(outputs, lowest), highest))

    def limited_scores(self, scored: Scored) -> Array:
        return scored.predictions[:, None]

    def losses(self, scored: Scored) -> Array:
        labels = scored.rows.labels
        losses = self.plain_losses(scored.predictions, labels)
        if "binary" not in self.line:
            return losses
        is_signed = abs(labels) == 1
        if (~is_signed & ~np.isnan(labels)).any():
            self._warn("--binary counts the mistakes only on labels of -1 and 1; other rows add their own loss")
        return np.where(is_signed, self._shown(scored.predictions) != labels, losses)

    def plain_losses(self, scores: Array, labels: Array) -> Array:
        """Those of --loss_function."""
        if self.loss == "logistic":
            losses = np.maximum(scores, 0) + np.log1p(np.exp(-abs(scores))) - self._shares(labels) * scores
        elif self.loss == "hinge":
            losses = np.maximum(1 - (2 * self._shares(labels) - 1) * scores, 0)
        elif self.loss == "quantile":
            losses = np.maximum(self.tau * (labels - scores), (1 - self.tau) * (scores - labels))
        elif self.loss in ("poisson", "tweedie"):
            logs = np.log(np.where(labels > 0, labels, 1))
            losses = 2 * (labels * (logs - scores - 1) + LINKS["poisson"](scores))
        else:
            losses = (scores - labels) ** 2
        return np.asarray(losses)

    def best_constant(self, labels: list[float], mean: float) -> tuple[float | None, float | None]:
        """It and its loss, where VW gives them. `labels` are the first three different ones."""
        is_squared = self.loss in ("squared", "classic")
        if len(labels) > 2:
            return (mean if is_squared else None), None
        low, high = sorted([*labels, 0.0][:2])
        if low == high or self.loss in ("poisson", "tweedie"):
            return None, None
        share = (mean - low) / (high - low)
        if self.loss == "logistic":
            low, high = self._negative, self._positive
            constant = math.log(share / (1 - share)) if 0 < share < 1 else math.copysign(1, share - 0.5)
        elif self.loss == "hinge":
            constant = 1.0 if share > 0.5 else -1.0
        elif self.loss == "quantile":
            constant = high if share > 1 - self.tau else low
        else:
            constant = mean
        return constant, float(self.plain_losses(np.full(2, constant), np.array([low, high])) @ [1 - share, share])

    def lines(self, scored: Scored) -> memoryview:
        return score_lines(scored.rows, self._shown(scored.predictions))

    def raw_lines(self, scored: Scored) -> memoryview:
        return score_lines(scored.rows, scored.raw)

    def cells(self, scored: Scored, row: int) -> tuple[str, str]:
        return f"{scored.rows.labels[row]:.4f}", f"{self._shown(scored.predictions[row : row + 1])[0]:.4f}"

    def _whole_labels(self, rows: Batch) -> Array:
        return np.trunc(rows.labels)

    def _first_range(self) -> tuple[float, float]:
        memory = self.pipeline.vw
        if memory:
            memory = memory.after(self.model)
            return memory.lowest, memory.highest
        if self.model.rows:
            # A native model has no limits.
            return -1e30, 1e30
        is_logarithm = self.loss in ("logistic", "poisson")
        return LOG_RANGE if is_logarithm and not self._is_frozen else (0.0, 0.0)

    def _shown(self, scores: Array) -> Array:
        """--binary goes by the score. VW's goes by the link's value, which may always be positive."""
        return np.where(scores > 0, 1.0, -1.0) if "binary" in self.line else self._link(scores)

    def _shares(self, labels: Array) -> Array:
        """How positive each label is, from 0 to 1."""
        shares: Array = np.clip((labels - self._negative) / (self._positive - self._negative), 0, 1)
        if "logistic_min" not in self.line and not labels.all():
            self._warn("the label 0 is taken as negative, where VW takes it as halfway between -1 and 1")
            shares[labels == 0] = 0
        return shares

    def _refuse(self, rows: Batch, is_bad: Array, allowed: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            raise DataError(f"{rows.place(row)}: {self.loss} loss takes labels {allowed}, not {rows.labels[row]:g}")
