"""Saves a pipeline as its settings and its arrays, and builds it again from them."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from streamlearn.build import __version__
from streamlearn.errors import ModelError
from streamlearn.features.layout import Layout
from streamlearn.features.names import Names
from streamlearn.models.arrays import Arrays, is_finite, nest, unnest
from streamlearn.models.base import new_model
from streamlearn.models.compact.packing import deflated, inflated
from streamlearn.models.gathered import Gathered, copied_out
from streamlearn.native.primitives import Array
from streamlearn.pipeline.migrations import FORMAT_VERSION, migrated
from streamlearn.pipeline.model_file import read_model_file, write_model_file
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.record import Record
from streamlearn.pipeline.vw_memory import VwMemory
from streamlearn.profiles.profile import Profile
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import CompactSettings
from streamlearn.settings.lists import FORMATS, LOSSES, ONLINE_MODELS, OPTIMIZERS
from streamlearn.settings.models import STORED_KINDS

_LISTED: dict[str, Collection[str]] = {
    "format": FORMATS,
    "model": ONLINE_MODELS,
    "loss": LOSSES,
    "optimizer": OPTIMIZERS,
}
_BESIDE_THE_MODEL = ("names.", "checkpoint.", "files.", "profile.")


def save(pipeline: Pipeline, path: str, check: Callable[[str], None] = lambda checksum: None) -> str:
    """Write a model file, and return its checksum. `check` is as for `write_model_file`."""
    return write_model_file(path, *_contents(pipeline), check)


def load(path: str) -> Pipeline:
    """The pipeline of a model file of any release up to this one."""
    with judging(path):
        header, arrays = read_model_file(path)
    return put_together(header, arrays, path)


def take_apart(pipeline: Pipeline) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays of a pipeline's file."""
    header, stored = _contents(pipeline)
    return header, copied_out(stored)


def _contents(pipeline: Pipeline) -> tuple[dict[str, Any], dict[str, Array | Gathered]]:
    header = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "kind": pipeline.model.settings.family,
        "settings": pipeline.settings_json(),
    }
    if pipeline.estimator:
        header["estimator"] = pipeline.estimator
    if pipeline.vw:
        header["vw"] = pipeline.vw.after(pipeline.model).to_json()
    arrays = dict(pipeline.model.stored()) | nest("checkpoint", pipeline.checkpoint or {})
    arrays |= nest("files", pipeline.record.arrays())
    if pipeline.profile.rows:
        profile = pipeline.profile.arrays()
        if isinstance(pipeline.model.settings, CompactSettings):
            # It would otherwise be most of a small model's file.
            profile["codes"] = deflated(profile["codes"])
        arrays |= nest("profile", profile)
    if pipeline.names:
        arrays |= nest("names", pipeline.names.arrays())
    return header, arrays


def put_together(header: Mapping[str, Any], arrays: Arrays, source: str) -> Pipeline:
    """The inverse of `take_apart`. A checksum shows only that a file is unchanged, so all of it is checked."""
    with judging(source):
        header = migrated(dict(header))
        _require_known(header, source)
        stored = header["settings"]
        layout = Layout(Schema.restore(stored), Features.restore(stored))
        model = new_model(STORED_KINDS[header["kind"]].restore(stored), layout)
        own = {name: array for name, array in arrays.items() if not name.startswith(_BESIDE_THE_MODEL)}
        for name, array in own.items():
            if not name.startswith(model.nonfinite_arrays) and not is_finite(array):
                raise ValueError(f"its {name} has a number that is not finite")
        model.restore(own)
        stored_names = unnest("names", arrays)
        names = Names.restored(stored_names) if stored_names else None
        record = Record.restored(unnest("files", arrays))
        stored_profile = unnest("profile", arrays)
        if stored_profile and isinstance(model.settings, CompactSettings):
            cells = len(stored_profile["keys"]) * int(stored_profile["periods"][1::2].sum())
            stored_profile["codes"] = inflated(stored_profile["codes"], (cells,), np.uint32)
        profile = Profile.restored(stored_profile) if stored_profile else Profile()
        vw = VwMemory.restored(header["vw"]) if "vw" in header else None
    # Views would keep all of the file in memory.
    checkpoint = {name: array.copy() for name, array in unnest("checkpoint", arrays).items()}
    checksum, estimator = header.get("checksum"), header.get("estimator")
    return Pipeline(layout, model, names, source, checksum, checkpoint, estimator, record, profile, vw)


@contextlib.contextmanager
def judging(source: str) -> Iterator[None]:
    """Report content that makes no sense with the file's name."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{source} has a good checksum but is not a valid model ({error!r})") from error


def _require_known(header: Mapping[str, Any], source: str) -> None:
    def refusal(what: str) -> ModelError:
        return ModelError(f"{source} has {what}, from a newer streamlearn; upgrade to open it")

    if header["kind"] not in STORED_KINDS:
        raise refusal(f"the kind {header['kind']!r}")
    known = Schema.declared | Features.declared | STORED_KINDS[header["kind"]].declared
    for name, value in header["settings"].items():
        if name not in known:
            raise refusal(f"the setting {name!r}")
        if name in _LISTED and isinstance(value, str) and value not in _LISTED[name]:
            raise refusal(f"the {name} {value!r:.40}")
