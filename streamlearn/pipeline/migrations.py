"""Brings the header of an older model file up to today's format.

A setting that a format adds gets the value that means what the older release did, so a stored model predicts and
continues as it always has.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Header: TypeAlias = dict[str, Any]


def _from_format_1(header: Header) -> Header:
    added: dict[str, dict[str, Any]] = {
        "gradient": {"plain_steps": True, "class_weight": None, "quantile_tau": None, "tweedie_power": None},
        "nb": {"smooths_by_widest": True},
        "pca": {"standardizes_counts": True},
        "knn": {"standardizes_counts": True},
    }
    cells = {"plain_cells": True, "thousands": False, "date_order": None, "backslash": False}
    columns: dict[str, Any] = {"split": [], "vectors": [], "adopted": []}
    return header | {"settings": cells | columns | added.get(header["kind"], {}) | header["settings"]}


# The first takes format 1 to format 2, and so on.
_MIGRATIONS: list[Callable[[Header], Header]] = [_from_format_1]
FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrated(header: Header) -> Header:
    """The header as this release would have written it."""
    # An estimator that release 0.1.0 pickled has no format.
    for migration in _MIGRATIONS[header.get("format", 1) - 1 :]:
        header = migration(header)
    return header
