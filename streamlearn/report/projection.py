"""Components as a table, and projected rows as pictures."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import quote
from streamlearn.models.pca.components import Components
from streamlearn.native.primitives import Array
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.report.figure import open_figure

_LOADINGS_SHOWN = 4
_MOST_COLOURS = 20
# Ten colours are as many as the eye tells apart, so the second ten classes repeat them with another mark.
_COLOURS = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #222222 #bcbd22 #17becf".split()  # noqa: SIM905
_GREY = "#c4c4c4"


def components_table(components: Components, names: Sequence[str]) -> str:
    """A line for each component, with its variance, its share of the total and its largest loadings."""
    lines = ["component    variance    share  cumulative  main loadings"]
    shares = components.shares
    for number, (share, reached) in enumerate(zip(shares, shares.cumsum(), strict=True)):
        loadings = components.loadings[:, number]
        variance = components.variances[number]
        largest = np.argsort(-abs(loadings).round(6), kind="stable")[:_LOADINGS_SHOWN]
        main = ", ".join(f"{loadings[at]:+.2f} {_plain(names[at])}" for at in largest if abs(loadings[at]) >= 0.005)
        lines.append(f"{f'pc{number + 1}':<9} {variance:>11.6g} {share:>8.2%} {reached:>11.2%}  {main}".rstrip())
    return "\n".join(lines)


def plot_components(
    path: str, components: Components, points: Array, rows: Batch, total: int, label: str | None
) -> None:
    """Draw a scree plot, and the first two coordinates of a sample of `total` rows."""
    with open_figure(path, 12, 5.5) as figure:
        scree, axes = figure.subplots(1, 2, width_ratios=(2, 3))
        shares = 100 * components.variances / components.total
        kept = components.size
        numbers = np.arange(len(shares)) + 1
        scree.bar(numbers[:kept], shares[:kept], color=_COLOURS[0], label="kept")
        if kept < len(shares):
            scree.bar(numbers[kept:], shares[kept:], color=_GREY, label="left out")
        scree.plot(numbers, shares.cumsum(), ".-", color=_COLOURS[1], label="cumulative")
        scree.set(title="Explained variance", xlabel="component", ylabel="% of the variance")
        scree.set_xlim(0.4, len(shares) + 0.6)
        scree.locator_params("x", integer=True, min_n_ticks=1)
        scree.set_ylim(0, 1.15 * shares.sum())
        scree.legend(frameon=False, loc="upper left", ncols=3, columnspacing=1)
        first, second = np.append(components.variances, 0)[:2] / components.total
        axes.set(xlabel=f"pc1 ({first:.1%})", ylabel=f"pc2 ({second:.1%})")
        axes.set_title(f"The first two components of {_counted(points, total)}")
        _scatter(figure, axes, np.pad(points, ((0, 0), (0, 2 - points.shape[1]))), rows, label)


def plot_map(path: str, points: Array, rows: Batch, total: int, label: str | None, perplexity: float) -> None:
    """Draw the t-SNE coordinates of a sample of `total` rows."""
    with open_figure(path, 9, 7.5) as figure:
        axes = figure.subplots()
        axes.set(xlabel="tsne1", ylabel="tsne2", xticks=[], yticks=[])
        axes.set_aspect("equal", "datalim")
        axes.set_title(f"t-SNE of {_counted(points, total)}, perplexity {perplexity:g}")
        _scatter(figure, axes, points, rows, label)


def _counted(points: Array, total: int) -> str:
    shown = int((~np.isnan(points[:, 0])).sum())
    return f"{total:,} rows" if shown == total else f"{shown:,} sampled rows of {total:,}"


def _scatter(figure: Any, axes: Any, points: Array, rows: Batch, label: str | None) -> None:
    """Draw points in their labels' colours. Classes get a legend, and a label with many numbers a colour scale."""
    size = float(np.clip(20_000 / len(points), 4, 30))
    style = {"s": size, "linewidths": 0, "alpha": 0.8, "rasterized": len(points) > 2000}
    labelled = ~np.isnan(rows.labels)
    keys, firsts, counts = np.unique(rows.labels[labelled], return_index=True, return_counts=True)
    title = _plain(label or "label")
    if not keys.size:
        axes.scatter(*points.T, color=_COLOURS[0], **style)
        return
    if len(keys) > _MOST_COLOURS and keys[-1] <= FLOAT32_MAX:
        axes.scatter(*points[~labelled].T, color=_GREY, **style)
        figure.colorbar(axes.scatter(*points[labelled].T, c=rows.labels[labelled], **style), label=title)
        return
    commonest = np.argsort(-counts, kind="stable")[:_MOST_COLOURS]
    names = {keys[at]: rows.label_name(np.flatnonzero(labelled)[firsts[at]]) for at in commonest}
    # Numbers by value, and then texts, whose keys are all larger, by name.
    ordered = sorted(names, key=lambda key: (min(key, 2 * FLOAT32_MAX), _padded(names[key])))
    entries = []
    for number, key in enumerate(ordered):
        own = rows.labels == key
        mark = {"marker": "x", "linewidths": 0.8} if number >= len(_COLOURS) else {}
        # The rarer a class, the further in front, or a common one would hide it.
        look = style | mark | {"color": _COLOURS[number % len(_COLOURS)], "zorder": 2 - own.mean()}
        entries.append((axes.scatter(*points[own].T, **look), _plain(names[key], 24)))
    rest = ~np.isin(rows.labels, list(names)) & ~np.isnan(points[:, 0])
    if rest.any():
        name = f"{len(keys) - len(names):,} others" if len(keys) > len(names) else "none"
        entries.append((axes.scatter(*points[rest].T, color=_GREY, **style), name))
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    axes.legend(*zip(*entries, strict=True), title=title, markerscale=np.sqrt(40 / size), **place)


def _padded(name: str) -> str:
    """A name with its numbers padded, so that c2 sorts before c10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.lower())


def _plain(text: str, limit: int = 40) -> str:
    return quote(text, limit)[1:-1]
