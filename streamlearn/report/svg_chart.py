"""Line charts and histograms as inline SVG, coloured by the page's style sheet."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple, Self

import numpy as np

from streamlearn.native.primitives import Array

_WIDTH, _HEIGHT = 440, 330
# The edges of the plotted area.
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 416, 12, 284
_MOST_LABELS = 6


class Axis(NamedTuple):
    """The title and the range of one side of a chart.

    >>> Axis("share", 0, 10).shares(np.array([5, 20])).tolist()
    [0.5, 1.0]
    """

    title: str
    low: float = 0.0
    high: float = 1.0
    logarithmic: bool = False
    # What the whole numbers from 0 on stand for, if they are places in a list.
    labels: Sequence[str] = ()

    @classmethod
    def around(cls, title: str, values: Array, *, logarithmic: bool = False) -> Self:
        """The axis from the least to the greatest value, widened if they are all but equal."""
        low, high = float(values.min()), float(values.max())
        if high - low <= 1e-12 * abs(high):
            margin = abs(high) / 10 or 1
            low, high = low - margin, high + margin
        return cls(title, low, high, logarithmic)

    def widened(self) -> Self:
        """With room around its values, but not below zero unless they are."""
        margin = (self.high - self.low) / 30
        return self._replace(
            low=max(self.low - margin, 0) if self.low >= 0 else self.low - margin, high=self.high + margin
        )

    def shares(self, values: Array) -> Array:
        """How far along the axis each value is, from 0 to 1."""
        points = np.append([self.low, self.high], np.clip(values, self.low, self.high))
        points = np.log(points) if self.logarithmic else points
        shares: Array = (points[2:] - points[0]) / (points[1] - points[0])
        return shares

    def edges(self, bins: int) -> Array:
        """The edges of bins that look equally wide."""
        return (np.geomspace if self.logarithmic else np.linspace)(self.low, self.high, bins + 1)

    def ticks(self) -> dict[float, str]:
        """A few round values on the axis, each with its text."""
        if self.labels:
            places = range(0, len(self.labels), math.ceil(len(self.labels) / _MOST_LABELS))
            return {place: escape(self.labels[place]) for place in places}
        if self.logarithmic:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            if len(powers) > 1:
                return {10.0**power: f"{10.0**power:g}" for power in powers[:: len(powers) // 7 + 1]}
        digits = math.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low))
        rough = (self.high - self.low) / (6 if digits < 3 else 3)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = unit * next(factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        precision = max(6, int(digits) + 3)
        counts = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return {count * step: f"{count * step:,.{precision}g}" for count in counts}


class Series(NamedTuple):
    """A line through points. `style` holds its CSS classes: first, second, third or guide, and dots or filled."""

    name: str
    x: Array
    y: Array
    style: str
    bars: Array | None = None  # the low and the high ends of an interval at each point


def chart(title: str, caption: str, x: Axis, y: Axis, series: Sequence[Series]) -> str:
    """An HTML figure with a title, a legend, the drawing and a caption. The first series is drawn on top."""

    def across(values: Array) -> list[float]:
        return [round(_LEFT + share * (_RIGHT - _LEFT), 1) for share in x.shares(values).tolist()]

    def up(values: Array) -> list[float]:
        return [round(_BOTTOM - share * (_BOTTOM - _TOP), 1) for share in y.shares(values).tolist()]

    parts = []
    for at, text in zip(across(np.array(list(x.ticks()))), x.ticks().values(), strict=True):
        parts.append(f'<path class="grid" d="M{at} {_TOP}V{_BOTTOM}"/><text x="{at}" y="{_BOTTOM + 17}">{text}</text>')
    for at, text in zip(up(np.array(list(y.ticks()))), y.ticks().values(), strict=True):
        parts.append(f'<path class="grid" d="M{_LEFT} {at}H{_RIGHT}"/>')
        parts.append(f'<text class="end" x="{_LEFT - 6}" y="{at + 4:.1f}">{text}</text>')
    parts.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 8}">{escape(x.title)}</text>')
    parts.append(f'<text transform="translate(11 {(_TOP + _BOTTOM) / 2}) rotate(-90)">{escape(y.title)}</text>')
    for each in reversed(series):
        points = [f"{left},{top}" for left, top in zip(across(each.x), up(each.y), strict=True)]
        parts.append(f'<polyline class="{each.style}" points="{" ".join(points)}"/>')
        if each.bars is not None:
            ends = zip(across(each.x), *map(up, each.bars), strict=True)
            bars = "".join(f"M{left} {low}V{high}" for left, low, high in ends)
            parts.append(f'<path class="{each.style.split()[0]} bars" d="{bars}"/>')
        if "dots" in each.style:
            parts.append(f'<path class="{each.style}" d="{"".join(f"M{point}h0" for point in points)}"/>')
    legend = "".join(f'<span><i class="{each.style}"></i>{escape(each.name)}</span>' for each in series if each.name)
    return (
        f'<figure><h3>{escape(title)}</h3><div class="legend">{legend}</div>'
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
