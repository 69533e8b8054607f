"""The model of a VW command line: a new one, one of ours, or one of VW's."""

import dataclasses
import logging

from streamlearn.cli.given import Given
from streamlearn.cli.inputs import recipe_of
from streamlearn.errors import SettingsError
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import require_trainable
from streamlearn.pipeline.storage import load
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Reading

_log = logging.getLogger(__name__)


def stored_model(line: CommandLine) -> Pipeline | None:
    """That of -i, whose kept flags are added to the line."""
    if "initial_regressor" not in line:
        return None
    path = line["initial_regressor"]
    stored = load(path)
    line.recall(stored.vw.options if stored.vw else (), path)
    return stored


def pipeline_for(line: CommandLine, given: Given, stored: Pipeline | None, rows: Files) -> Pipeline:
    """The pipeline to run. A flag that contradicts a stored one is refused, as in VW."""
    recipe = recipe_of(given)
    if stored is None:
        return recipe.to_train(None, rows, Reading(), names=False)
    if line.learns:
        require_trainable(stored)
        held = stored.settings_json().get("loss")
        if given.get("loss", held) != held:
            raise SettingsError(f"{stored.source} has learned with {held} loss, and can't go on with {given['loss']}")
    if "interactions" in given:
        stored = _with_interactions(stored, given["interactions"])
    return recipe.adapt(stored, rows).replace(checkpoint=None, estimator=None)


def _with_interactions(stored: Pipeline, terms: tuple[str, ...]) -> Pipeline:
    """As in VW, those of the command line take the place of the model's."""
    held = stored.layout.features
    features = held.replace(interactions=terms).complete()
    if not set(held.interactions) <= set(features.interactions):
        _log.warning(f"the interactions of the command line replace those of {stored.source}")
    return stored.replace(layout=dataclasses.replace(stored.layout, features=features))
