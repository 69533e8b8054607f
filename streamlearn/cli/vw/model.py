"""The model of a VW command line: a new one, one of ours, or one of VW's."""

import dataclasses
import logging

from streamlearn.cli.given import Given
from streamlearn.cli.inputs import recipe_of
from streamlearn.errors import SettingsError
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.rule import blank_pipeline, imported_pipeline, need_of_rule, with_rates
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import require_trainable
from streamlearn.pipeline.storage import load
from streamlearn.pipeline.vw.sniffing import is_vw_model
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Features, Reading

_REPLACED, _ADDED = ("interactions", "ngram", "skips"), ("ignore", "keep", "ignore_linear")
_log = logging.getLogger(__name__)


def stored_model(line: CommandLine) -> Pipeline | None:
    """That of -i, whose kept flags are added to the line."""
    if "initial_regressor" not in line:
        return None
    path = line["initial_regressor"]
    stored = imported_pipeline(line) if is_vw_model(path) else load(path)
    line.recall(stored.vw.options if stored.vw else (), path)
    return stored


def pipeline_for(line: CommandLine, given: Given, stored: Pipeline | None, rows: Files) -> Pipeline:
    """The pipeline to run. A flag that contradicts a stored one is refused, as in VW."""
    recipe = recipe_of(given)
    if stored is None:
        return blank_pipeline(line) if need_of_rule(line) else recipe.to_train(None, rows, Reading(), names=False)
    if line.learns:
        require_trainable(stored)
        held = stored.settings_json().get("loss")
        if given.get("loss", held) != held:
            raise SettingsError(f"{stored.source} has learned with {held} loss, and can't go on with {given['loss']}")
        stored = with_rates(line, stored)
    stored = _with_features(stored, recipe.features)
    recipe = recipe._replace(features=recipe.features.without(*_REPLACED, *_ADDED))
    return recipe.adapt(stored, rows).replace(checkpoint=None, estimator=None)


def _with_features(stored: Pipeline, asked: Features) -> Pipeline:
    """As in VW, the command line's interactions and n-grams replace the model's, and its selections add to them."""
    held = stored.layout.features
    changes = {name: getattr(asked, name) for name in _REPLACED if name in asked.given}
    changes |= {name: getattr(held, name) + getattr(asked, name) for name in _ADDED}
    features = held.replace(**changes | ({"ignore": ""} if changes["keep"] else {})).complete()
    if not set(held.interactions) <= set(features.interactions):
        _log.warning(f"the interactions of the command line replace those of {stored.source}")
    return stored.replace(layout=dataclasses.replace(stored.layout, features=features))
