"""From the names on a command line to the rows and the models that they stand for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from streamlearn.cli.given import Given
from streamlearn.files.listing import list_sources
from streamlearn.files.sources import Source, source_at
from streamlearn.jobs.policy import Policy, read_costs
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.pipeline.storage import load
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import Learning, ModelSettings

if TYPE_CHECKING:
    from streamlearn.cluster.job import Dask


def recipe_of(given: Given, kind: type[ModelSettings] = Learning) -> Recipe:
    """The settings that the options ask for."""
    return Recipe(given.settings(Schema), given.settings(Features), given.settings(kind))


def rows_of(given: Given, stored: Pipeline | None) -> Files:
    """The input. A file without a known ending has the model's format."""
    sources = list_sources(given.inputs, given.get("where", ()))
    _check_for_workers(given, sources)
    return Files.of(sources, given.get("format", ""), stored.layout.schema.format if stored else "vw")


def shared_model(given: Given, name: str) -> Pipeline:
    """The model that an option names, which any workers will have to load too."""
    if "dask" in given:
        _check_for_workers(given, [source_at(given[name])])
    return load(given[name])


def policy_of(given: Given) -> Policy:
    """How the options want rows decided."""
    costs = read_costs(source_at(given["costs"])) if "costs" in given else None
    return Policy(costs, given.get("threshold"), given.get("reject"))


def dask_of(given: Given) -> "Dask":
    """The cluster of --dask."""
    from streamlearn.cluster.job import Dask

    return Dask(given["dask"], given.get("workers"))


def _check_for_workers(given: Given, sources: Sequence[Source]) -> None:
    if "dask" in given:
        from streamlearn.cluster.job import require_files

        require_files(sources)
