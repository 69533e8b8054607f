"""Saves a model as its settings and its arrays, and builds it again from them."""

from safetensors import SafetensorError

from streamlearn import __version__
from streamlearn.errors import ModelError, SettingsError
from streamlearn.features.spec import FeatureSpec
from streamlearn.models.gradient import GradientModel
from streamlearn.models.settings import GradientSettings
from streamlearn.storage.model_file import read_model_file, write_model_file


def save_model(model: GradientModel, path: str) -> None:
    settings = {**model.features.to_options(), **model.settings.to_options()}
    write_model_file(path, {"written_by": __version__, "kind": model.kind, "settings": settings}, model.arrays())


def load_model(path: str) -> GradientModel:
    try:
        header, arrays = read_model_file(path)
        options = header["settings"]
        features, settings = FeatureSpec.from_options(options), GradientSettings.from_options(options)
        unknown = options.keys() - features.to_options().keys() - settings.to_options().keys()
        if unknown or header["kind"] != GradientModel.kind:
            what = f"the setting {min(unknown)!r}" if unknown else f"the kind {header['kind']!r}"
            raise ModelError(f"{path} has {what}, from a newer streamlearn; upgrade to open it")
        model = GradientModel(settings, features)
        model.restore(arrays)
    except (AttributeError, KeyError, TypeError, ValueError, SafetensorError, SettingsError) as error:
        raise ModelError(f"{path} has a good checksum but is not a valid model ({error!r})") from error
    return model
