"""VW's --oaa: a class in, and a class or a number for each out."""

from collections.abc import Iterator

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.form import Form, Scored, logit
from streamlearn.labels.classes import Classes
from streamlearn.labels.target import Target
from streamlearn.models.base import new_model
from streamlearn.models.scratch import Scratch
from streamlearn.models.vw.links import LINKS, sigmoid
from streamlearn.models.vw.model import VwModel
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.report.vw_lines import class_lines, class_number_lines
from streamlearn.settings.lists import MAX_SOFTMAX_CLASSES

# VW's log loss for a label that has no probability.
_MOST_LOG_LOSS = 999.0


def class_names(line: CommandLine) -> list[str]:
    """The classes of a new model.

    >>> class_names(CommandLine(["--oaa", "3"]))
    ['1', '2', '3']
    """
    count = line["oaa"]
    if count > MAX_SOFTMAX_CLASSES:
        raise SettingsError(f"--oaa takes at most {MAX_SOFTMAX_CLASSES:,} classes")
    if "named_labels" not in line:
        return [str(number + line.get("indexing", 1)) for number in range(count)]
    names: list[str] = line["named_labels"].split(",")
    if len(set(names)) != count or len(names) != count:
        raise SettingsError(f"--oaa {count} needs as many different --named_labels, and there are {len(set(names))}")
    return names


class OneAgainstAll(Form):
    """Under softmax, a class's score is the log-odds of its probability."""

    target = Target.CLASS

    def __init__(self, line: CommandLine, pipeline: Pipeline) -> None:
        super().__init__(line, pipeline)
        count = len(self._classes.names)
        if line.get("oaa", count) != count:
            raise SettingsError(f"--oaa {line['oaa']} conflicts with {pipeline.source}, which has {count} classes")
        self._arrange()
        is_numbered = self._classes.names == [str(number + 1) for number in range(count)]
        # As in VW, the classes are 0 to K - 1 if a 0 comes before a K.
        self._may_count_from_zero = (
            line.learns
            and is_numbered
            and not line.keys() & {"indexing", "named_labels"}
            and not self.model.class_weights()[-1:].any()
        )

    @property
    def _classes(self) -> Classes:
        assert self.model.classes
        return self.model.classes

    def runs(self, rows: Batch) -> Iterator[Batch]:
        deciding = np.flatnonzero(self._may_count_from_zero and np.isin(rows.labels, (0, len(self.names))))
        if deciding.size:
            self._may_count_from_zero, row = False, int(deciding[0])
            self.line["indexing"] = int(rows.labels[row] != 0)
            if rows.labels[row] == 0:
                if row:
                    yield rows.slice(0, row)
                self._count_from_zero()
                rows = rows.slice(row, rows.rows)
        yield rows

    def targets(self, rows: Batch) -> Array:
        is_unknown = self._classes.number(rows) < 0
        if is_unknown.any():
            row = int(is_unknown.argmax())
            known = "--named_labels" if "named_labels" in self.line else f"{self.names[0]} to {self.names[-1]}"
            raise DataError(f"{rows.place(row)}: the label {quote(rows.label_name(row))} is not one of {known}")
        return rows.labels

    def score(self, rows: Batch, scratch: Scratch) -> Array:
        return self.model.predict(rows, scratch)

    def outputs(self, predictions: Array) -> Array:
        return predictions

    def scored(self, rows: Batch, outputs: Array, is_learned: Array | None = None) -> Scored:
        """`raw` has the outputs in the order of `names`, and `predictions` the places of the highest."""
        if isinstance(self.model, VwModel):
            outputs = np.clip(outputs, *self.model.score_range)
        ordered = outputs if self._is_in_order else outputs[:, self.order]
        return Scored(rows, ordered, ordered.argmax(axis=1))

    def limited_scores(self, scored: Scored) -> Array:
        return scored.raw if self.has_rule else logit(scored.raw)

    def losses(self, scored: Scored) -> Array:
        places = self._places(scored.rows)
        if self.has_rule and "indexing" not in self.line and (scored.rows.labels[places < 0] == 0).any():
            self._warn("the label 0 is no class; if VW learned this model from such labels, give --indexing 0")
        return np.asarray(places != scored.predictions, np.float64)

    def log_losses(self, scored: Scored) -> Array | None:
        if "probabilities" not in self.line:
            return None
        places = self._places(scored.rows)
        of_labels = self._probabilities(scored.raw)[np.arange(len(places)), places]
        return np.where(places < 0, _MOST_LOG_LOSS, -np.log(of_labels))

    def lines(self, scored: Scored) -> memoryview:
        if "probabilities" in self.line:
            return class_number_lines(scored.rows, self._probabilities(scored.raw), self.names)
        if "scores" in self.line:
            link = LINKS[self.line.get("link", "identity")]
            return class_number_lines(scored.rows, link(self.limited_scores(scored)), self.names)
        return class_lines(scored.rows, scored.predictions, self.names)

    def raw_lines(self, scored: Scored) -> memoryview:
        """VW numbers even named classes here, and begins with a space."""
        numbers = [str(place + 1) for place in range(len(self.names))] if "named_labels" in self.line else self.names
        return class_number_lines(scored.rows, self.limited_scores(scored), [f" {numbers[0]}", *numbers[1:]])

    def cells(self, scored: Scored, row: int) -> tuple[str, str]:
        place, chosen = self._places(scored.rows.slice(row, row + 1))[0], scored.predictions[row]
        probability = self._probabilities(scored.raw[row : row + 1])[0, chosen]
        share = f"({probability:.0%})" if "probabilities" in self.line else ""
        return self.names[place] if place >= 0 else "unknown", self.names[chosen] + share

    def _whole_labels(self, rows: Batch) -> Array:
        return self._places(rows) + 1 if "named_labels" in self.line else rows.labels

    def _places(self, rows: Batch) -> Array:
        """Each label's in `names`, or -1."""
        places: Array = self._place_of[np.nan_to_num(self._classes.number(rows), nan=-1).astype(np.intp)]
        return places

    def _probabilities(self, outputs: Array) -> Array:
        if not self.has_rule:
            return outputs
        sigmoids = sigmoid(outputs)
        probabilities: Array = sigmoids / sigmoids.sum(axis=1, keepdims=True)
        return probabilities

    def _arrange(self) -> None:
        """Put numbered classes in their order, which a model that found them in its rows doesn't have."""
        names = self._classes.names
        is_numbered = "named_labels" not in self.line and all(name.isdecimal() for name in names)
        self.order = np.argsort(list(map(int, names))) if is_numbered else np.arange(len(names))
        self.names = [names[number] for number in self.order]
        self._place_of = np.append(self.order.argsort(), -1)
        self._is_in_order = self.names == names

    def _count_from_zero(self) -> None:
        """The last class has had no row, and gives up its place. VW's rule moves every name along instead."""
        others = self._classes.names[:-1]
        names = ["0", *others] if self.has_rule else [*others, "0"]
        model = new_model(self.model.settings.replace(classes=names), self.pipeline.layout)
        model.restore(self.model.arrays() | {"classes": Classes(names).to_array()})
        self.use(self.pipeline.replace(model=model))
        self._arrange()
