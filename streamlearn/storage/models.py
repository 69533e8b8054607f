"""Saves a model as its settings and its arrays, and builds it again from them."""

from typing import NamedTuple

from safetensors import SafetensorError

from streamlearn import __version__
from streamlearn.errors import ModelError, SettingsError
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.models.gradient import GradientModel
from streamlearn.models.settings import GradientSettings
from streamlearn.storage.model_file import read_model_file, write_model_file


class SavedModel(NamedTuple):
    """A model with all that it takes to turn input into its features."""

    schema: Schema
    features: FeatureSpec
    model: GradientModel


def save_model(saved: SavedModel, path: str) -> None:
    settings = saved.schema.to_options() | saved.features.to_options() | saved.model.settings.to_options()
    header = {"written_by": __version__, "kind": saved.model.kind, "settings": settings}
    write_model_file(path, header, saved.model.arrays())


def load_model(path: str) -> SavedModel:
    try:
        header, arrays = read_model_file(path)
        options = header["settings"]
        schema, features = Schema.from_options(options), FeatureSpec.from_options(options)
        settings = GradientSettings.from_options(options)
        unknown = options.keys() - (schema.to_options() | features.to_options() | settings.to_options())
        if unknown or header["kind"] != GradientModel.kind:
            what = f"the setting {min(unknown)!r}" if unknown else f"the kind {header['kind']!r}"
            raise ModelError(f"{path} has {what}, from a newer streamlearn; upgrade to open it")
        model = GradientModel(settings, has_baseline=not features.noconstant)
        model.restore(arrays)
    except (AttributeError, KeyError, TypeError, ValueError, SafetensorError, SettingsError) as error:
        raise ModelError(f"{path} has a good checksum but is not a valid model ({error!r})") from error
    return SavedModel(schema, features, model)
