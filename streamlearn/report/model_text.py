"""What `model info` and `model top` print for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.losses.protocol import find_loss
from streamlearn.report.columns import aligned, printable
from streamlearn.settings.base import is_set
from streamlearn.settings.lists import LOSSES
from streamlearn.settings.models import shown_name

_MOST_LISTED, _MOST_FILES = 12, 30
# These have a table of their own, or are only for programs.
_APART = ("settings", "groups", "numbers", "feature_columns", "files", "profile")


def info_text(info: Mapping[str, Any]) -> str:
    """A line for each fact about a model, and then one for each setting that is set."""
    lines = [(name.replace("_", " "), _shown(value)) for name, value in info.items() if name not in _APART]
    settings = [
        (f"  {shown_name(name)}", _shown(value, "")) for name, value in info["settings"].items() if is_set(value)
    ]
    lines = [(name, text) for name, text in lines if text] + [("settings", ""), *settings]
    tables = [*_group_lines(info.get("groups", ())), *_file_lines(info["files"])]
    return "".join(line + "\n" for line in [*aligned(lines, (0, 1)), *tables])


def _file_lines(files: Sequence[Mapping[str, Any]]) -> list[str]:
    title = f"the latest {_MOST_FILES} files" if len(files) > _MOST_FILES else "files"
    rows = [[f"  {_shown(each['name'])}", _shown(each["bytes"]), each["fingerprint"]] for each in files[-_MOST_FILES:]]
    return aligned([[title, "bytes", "fingerprint"], *rows], (0,)) if rows else []


def _group_lines(groups: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [
        [f"  {printable(each['name'])}", f"{each['prior_deviation']:.3g}", _shown(round(each["memory"] or 0) or "long")]
        for each in groups
    ]
    return aligned([["groups", "prior deviation", "memory"], *rows], (0,)) if rows else []


def compaction_text(figures: Mapping[str, Any]) -> str:
    """The summary of `model compact`."""
    lines = [f"kept {figures['buckets_kept']:,} of {figures['buckets_used']:,} buckets"]
    small, full = figures["bytes"], figures["full_bytes"]
    if small and full:
        lines[0] += f", in {small:,} bytes: {small / full:.1%} of {full:,}"
    for loss in map(find_loss, LOSSES):
        extra = figures.get(f"expected_extra_{loss.key}")
        if extra is not None:
            return "\n".join([*lines, f"expected extra {loss.title}: about {extra:.1g}"])
    return lines[0]


def top_text(features: Sequence[Mapping[str, Any]]) -> str:
    """A table with a line for each feature. Numbers come first, so that long names don't push them apart."""
    if not features:
        return ""
    columns = [name for name in features[0] if name not in ("name", "times", "shared_with")]
    rows = [[*(_shown(feature[name], "") for name in columns), _name(feature)] for feature in features]
    return "".join(line + "\n" for line in aligned([[*columns, "name"], *rows], (len(columns),)))


def _name(feature: Mapping[str, Any]) -> str:
    parts = filter(None, [feature["name"], feature.get("times")])
    name = "*".join(map(_shown, parts)) or "?"
    others = feature.get("shared_with")
    return f"{name}  (+{others})" if others else name


def _shown(value: Any, thousands: str = ",") -> str:
    if isinstance(value, Mapping):
        value = [f"{_shown(name)} {_shown(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        items = [f"({_shown(item)})" if isinstance(item, list | tuple) else _shown(item) for item in value]
        more = f", ... ({len(items):,} in all)" if len(items) > _MOST_LISTED else ""
        return ", ".join(items[:_MOST_LISTED]) + more
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        is_whole = 1 <= abs(value) < 1e15 and value == int(value)
        return f"{value:{thousands}.0f}" if is_whole else f"{value:.6g}"
    return "" if value is None else printable(value)
