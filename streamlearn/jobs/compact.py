"""Turns a trained pipeline into a small one that only scores."""

import logging
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.files.outputs import is_replaceable, same_file
from streamlearn.files.remote import is_url
from streamlearn.files.sources import stored_size
from streamlearn.models.compact.compaction import compacted
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.models.vw.compact import CompactVwModel
from streamlearn.models.vw.model import VwModel
from streamlearn.pipeline.output import ModelOutput
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.storage import judging
from streamlearn.settings.learning import CompactSettings

_log = logging.getLogger(__name__)


def require_apart(full: Pipeline, output: ModelOutput) -> None:
    """Refuse to save a compact model over the one that it comes from."""
    # Two URLs may lead to one object, which only its content can show.
    may_be_alias = (is_url(full.source) or is_url(output.path)) and output.checksum() == full.checksum
    if may_be_alias or (is_replaceable(output.path) and same_file(full.source, output.path)):
        raise SettingsError(
            f"-f {output.path} would replace the full model, and a compact one can't be continued; choose another name"
        )


def compact(pipeline: Pipeline, *, keeps_names: bool) -> Pipeline:
    """The pipeline with a compact model. It keeps its record of files and its profile."""
    model = pipeline.model
    layout = pipeline.layout
    source = pipeline.source
    if isinstance(model.settings, CompactSettings):
        raise SettingsError(f"{source} is compact already")
    if not isinstance(model, HashedModel) or not model.is_exportable:
        maker = f"{model.settings.command} --model deep" if isinstance(model, HashedModel) else model.settings.command
        raise SettingsError(
            f"{source} was made by 'streamlearn {maker}', and only linear, fm and ffm models can be compacted"
        )
    if keeps_names and not pipeline.names:
        _log.warning(f"{source} holds no feature names for --names to keep")
    names = pipeline.names if keeps_names else None
    with judging(source):
        small = CompactVwModel.of(model, layout) if isinstance(model, VwModel) else compacted(model, layout)
    return pipeline.replace(model=small, names=names, checkpoint=None, checksum=None)


def figures(small: Pipeline, full_path: str, small_path: str) -> dict[str, Any]:
    """The object of `model compact --json`. The size of a pipe is None."""
    sizes = {
        name: stored_size(path) if is_replaceable(path) else None
        for name, path in (("full_bytes", full_path), ("bytes", small_path))
    }
    facts = small.model.facts()
    return sizes | {name: value for name, value in facts.items() if name.startswith(("buckets_", "expected_"))}
