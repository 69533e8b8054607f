"""Saves a model as its settings and its arrays, and builds it again from them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from streamlearn import __version__
from streamlearn.errors import ModelError
from streamlearn.features.names import Names
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.models.arrays import nest, unnest
from streamlearn.models.base import Model
from streamlearn.models.kinds import KINDS, model_class
from streamlearn.native.primitives import Array
from streamlearn.storage.model_file import read_model_file, write_model_file
from streamlearn.storage.validity import check_arrays, check_settings


class SavedModel(NamedTuple):
    """A model with all that it takes to turn input into its features."""

    schema: Schema
    features: FeatureSpec
    model: Model
    names: Names | None = None
    checkpoint: Mapping[str, Array] | None = None  # what --resume needs beside the model
    estimator: Mapping[str, Any] | None = None  # what a Python estimator knows beside the model, as JSON values
    checksum: str | None = None  # of the file that it was loaded from

    @property
    def options(self) -> dict[str, Any]:
        return self.schema.to_options() | self.features.to_options() | self.model.settings.to_options()


class HeldModel(str):
    """Stands where a model's path does, for a job that is to continue or leave a model in memory."""

    saved: SavedModel


def save_model(saved: SavedModel, path: str, check: Callable[[str], None] = lambda new: None) -> str | None:
    """Returns the file's checksum. `check` is as for `write_model_file`."""
    if isinstance(path, HeldModel):
        path.saved = saved
        return None
    return write_model_file(path, *take_apart(saved), check)


def take_apart(saved: SavedModel) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays of its file."""
    header = {"written_by": __version__, "kind": saved.model.kind, "settings": saved.options}
    extras = nest("names", saved.names.arrays() if saved.names else {}) | nest("checkpoint", saved.checkpoint or {})
    return header | ({"estimator": saved.estimator} if saved.estimator else {}), saved.model.arrays() | extras


def load_model(path: str) -> SavedModel:
    if isinstance(path, HeldModel):
        return path.saved
    with judging(path):
        parts = read_model_file(path)
    return put_together(*parts, path)


def put_together(header: Mapping[str, Any], arrays: Mapping[str, Array], path: str) -> SavedModel:
    with judging(path):
        options = header["settings"]
        if header["kind"] not in KINDS:
            raise ModelError(f"{path} has the kind {header['kind']!r}, from a newer streamlearn; upgrade to open it")
        kind = model_class(header["kind"])
        check_settings(options, Schema, FeatureSpec, kind.settings_class)
        check_arrays(arrays)
        schema, features = Schema.from_options(options), FeatureSpec.from_options(options)
        settings = kind.settings_class.from_options(options)
        if unknown := options.keys() - (schema.to_options() | features.to_options() | settings.to_options()):
            raise ModelError(f"{path} has the setting {min(unknown)!r}, from a newer streamlearn; upgrade to open it")
        model = kind.create(settings, schema, features)
        model.restore({name: array for name, array in arrays.items() if not name.startswith(("names.", "checkpoint."))})
        names = Names.restored(stored) if (stored := unnest("names", arrays)) else None
    # Views would keep all of the file in memory.
    checkpoint = {name: array.copy() for name, array in unnest("checkpoint", arrays).items()}
    return SavedModel(schema, features, model, names, checkpoint, header.get("estimator"), header.get("checksum"))


@contextlib.contextmanager
def judging(path: str) -> Iterator[None]:
    """Report content that makes no sense with the file's name."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{path} has a good checksum but is not a valid model ({error!r})") from error
