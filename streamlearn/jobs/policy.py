"""From --costs, --threshold, --reject and --positive to the rule that picks a class."""

import csv
import io
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.files.sources import Source
from streamlearn.labels.decisions import ABSTAIN_NAME, TWO_CLASSES, Costs, Decision, positive_class
from streamlearn.native.primitives import Array
from streamlearn.settings.spelling import class_name

_MOST_COSTS_BYTES = 2**25
_LAYOUT = "a costs file is a CSV with a header such as 'actual,0,1', and for each actual class a row such as '1,5,0'"


class Policy(NamedTuple):
    """How the user wants rows decided, whatever the model.

    >>> Policy(reject=0.9).flags, Policy().for_probability(None).threshold
    (['--reject'], 0.5)
    """

    costs: Costs | None = None
    threshold: float | None = None
    reject: float | None = None

    @property
    def flags(self) -> list[str]:
        """The options that were given."""
        return [f"--{name}" for name, value in zip(self._fields, self, strict=True) if value is not None]

    def refuse(self, reason: str) -> None:
        """Refuse any of the options, for predictions that can't be decided on."""
        if self.flags:
            raise SettingsError(f"{self.flags[0]} is for classes with probabilities, and {reason}")

    def for_probability(self, positive: str | None) -> Decision:
        """The decision for predictions that are the probability of the positive class alone."""
        if self.costs and self.threshold is None:
            return Decision(positive=1, costs=self.two_class_costs(positive), reject=self.reject)
        threshold = 0.5 if self.threshold is None else self.threshold
        return Decision(positive=1, threshold=threshold, reject=self.reject)

    def for_classes(self, names: Sequence[str], positive: str | None) -> Decision:
        """The decision for predictions that are a probability of each of these classes."""
        place = positive_class(names, positive)
        if self.threshold is not None and place is None:
            raise SettingsError(f"there are {len(names):,} classes, so --threshold needs --positive CLASS")
        if self.reject is not None and ABSTAIN_NAME in names:
            raise SettingsError(f"--reject writes {ABSTAIN_NAME!r} for no class, and a class has that name")
        costs = self.costs.between(names, names) if self.costs and self.threshold is None else None
        return Decision(place, self.threshold, costs, self.reject)

    def two_class_costs(self, positive: str | None) -> Array | None:
        """The matrix with the negative class first, or None."""
        if self.costs is None:
            return None
        return self.costs.as_two_classes(positive or "1").between(TWO_CLASSES, TWO_CLASSES)


def read_costs(source: Source) -> Costs:
    """The matrix of a --costs file."""
    path = source.name
    with source.open() as (stream, _):
        content = stream.read(_MOST_COSTS_BYTES + 1)
    if len(content) > _MOST_COSTS_BYTES:
        raise DataError(f"{path} exceeds the limit of {_MOST_COSTS_BYTES >> 20} MiB; {_LAYOUT}")
    try:
        text = content.decode("utf-8-sig")
        first_line = text.lstrip().partition("\n")[0]
        delimiter = max(",;\t", key=first_line.count)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except (UnicodeError, csv.Error) as error:
        raise DataError(f"{path} is not a CSV in UTF-8 ({error})") from None
    if len(rows) < 3 or len(rows[0][1]) < 3:
        raise DataError(f"{path} has fewer than two classes; {_LAYOUT}")
    (_, header), *body = rows
    predicted = [class_name(cell) for cell in header[1:]]
    actual = [class_name(cells[0]) for _, cells in body]
    for part, names in (("columns", predicted), ("rows", actual)):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise DataError(f"{path} has {count} {part} for the class {quote(name)}; {_LAYOUT}")
    matrix = [_costs(f"{path}, line {line}", cells[1:], len(predicted)) for line, cells in body]
    return Costs(path, actual, predicted, np.array(matrix))


def _costs(place: str, cells: Sequence[str], width: int) -> list[float]:
    if len(cells) != width:
        raise DataError(f"{place}: the row has {len(cells)} costs, and the header has {width} classes; {_LAYOUT}")
    costs = []
    for cell in cells:
        try:
            costs.append(float(cell))
        except ValueError:
            costs.append(math.nan)
        if not abs(costs[-1]) <= 1e30:
            raise DataError(f"{place}: the cost {quote(cell)} is not a finite number")
    return costs
