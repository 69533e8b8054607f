"""Saves a model as its settings and its arrays, and builds it again from them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamlearn import __version__
from streamlearn.errors import ModelError, SettingsError
from streamlearn.features.names import Names
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.models.arrays import nest, unnest
from streamlearn.models.base import Model
from streamlearn.models.kinds import KINDS, model_class
from streamlearn.native.primitives import Array
from streamlearn.storage.model_file import read_model_file, write_model_file


class SavedModel(NamedTuple):
    """A model with all that it takes to turn input into its features."""

    schema: Schema
    features: FeatureSpec
    model: Model
    names: Names | None = None
    checkpoint: Mapping[str, Array] | None = None  # what --resume needs beside the model

    @property
    def options(self) -> dict[str, Any]:
        return self.schema.to_options() | self.features.to_options() | self.model.settings.to_options()


def save_model(saved: SavedModel, path: str) -> None:
    header = {"written_by": __version__, "kind": saved.model.kind, "settings": saved.options}
    extras = nest("names", saved.names.arrays() if saved.names else {}) | nest("checkpoint", saved.checkpoint or {})
    write_model_file(path, header, saved.model.arrays() | extras)


def is_checkpoint(path: str) -> bool:
    try:
        return bool(unnest("checkpoint", read_model_file(path)[1]))
    except ModelError:
        return False


def load_model(path: str) -> SavedModel:
    try:
        header, arrays = read_model_file(path)
        options = header["settings"]
        if header["kind"] not in KINDS:
            raise ModelError(f"{path} has the kind {header['kind']!r}, from a newer streamlearn; upgrade to open it")
        kind = model_class(header["kind"])
        schema, features = Schema.from_options(options), FeatureSpec.from_options(options)
        settings = kind.settings_class.from_options(options)
        if unknown := options.keys() - (schema.to_options() | features.to_options() | settings.to_options()):
            raise ModelError(f"{path} has the setting {min(unknown)!r}, from a newer streamlearn; upgrade to open it")
        model = kind.create(settings, schema, features)
        model.restore({name: array for name, array in arrays.items() if not name.startswith(("names.", "checkpoint."))})
        names = Names.restored(stored) if (stored := unnest("names", arrays)) else None
    except (AttributeError, LookupError, TypeError, ValueError, SettingsError) as error:
        raise ModelError(f"{path} has a good checksum but is not a valid model ({error!r})") from error
    return SavedModel(schema, features, model, names, unnest("checkpoint", arrays))
