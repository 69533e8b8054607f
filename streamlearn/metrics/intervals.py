"""95% intervals that follow from a set of rows' figures. A weight counts as that many rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_Z = 1.959964


def share_interval(share: Any, rows: Any) -> tuple[Any, Any]:
    """Wilson's interval (1927), for one share or for an array of them.

    >>> [round(float(end), 4) for end in share_interval(0.1, 100)]
    [0.0552, 0.1744]
    """
    centre = share + _Z**2 / (2 * rows)
    spread = _Z * np.sqrt(np.maximum(share * (1 - share), 0) / rows + _Z**2 / (4 * rows**2))
    return (centre - spread) / (1 + _Z**2 / rows), (centre + spread) / (1 + _Z**2 / rows)


def figure_intervals(figures: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    """Those of the calibration, the AUC, the accuracy and the mean error, where they are defined."""
    rows, found = figures["weight"], {}
    if figures.get("calibration") is not None:
        rate = figures["positive_rate"]
        low, high = share_interval(rate, rows)
        found["calibration"] = figures["calibration"] * rate / high, figures["calibration"] * rate / low
    if figures.get("auc") is not None:
        found["auc"] = _auc_interval(
            figures["auc"], rows * figures["positive_rate"], rows * (1 - figures["positive_rate"])
        )
    if figures.get("accuracy") is not None:
        found["accuracy"] = share_interval(figures["accuracy"], rows * figures.get("coverage", 1))
    if figures.get("mean_error") is not None and rows > 1:
        error = figures["mean_error"]
        spread = _Z * math.sqrt(max(figures["rmse"] ** 2 - error**2, 0) / (rows - 1))
        found["mean_error"] = error - spread, error + spread
    return {name: (float(low), float(high)) for name, (low, high) in found.items()}


def _auc_interval(auc: float, positives: float, negatives: float) -> tuple[float, float]:
    """By Hanley and McNeil (1982). An AUC of 0 or 1 is moved in by half a row, or it would seem certain."""
    margin = 0.5 / (min(positives, negatives) + 1)
    area = min(max(auc, margin), 1 - margin)
    of_positives = max(positives - 1, 0) * (area / (2 - area) - area**2)
    of_negatives = max(negatives - 1, 0) * (2 * area**2 / (1 + area) - area**2)
    spread = _Z * math.sqrt((area * (1 - area) + of_positives + of_negatives) / (positives * negatives))
    return max(auc - spread, 0), min(auc + spread, 1)
