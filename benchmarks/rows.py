"""Reads a file as a model does, for the benchmarks that time or check one part."""

from collections.abc import Iterator

from streamlearn.batch import Batch
from streamlearn.features.derive import Deriver
from streamlearn.features.layout import Layout
from streamlearn.files.sources import Source
from streamlearn.labels.target import Target
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Features, Reading, Schema
from streamlearn.settings.learning import Learning


def layout_of(path: str, features: Features, label: str | None = None) -> Layout:
    return Recipe(Schema(label=label), features, Learning()).layout_to_train(_files(path), Reading())


def batches(path: str, layout: Layout, target: Target = Target.BINARY, threads: int | None = None) -> Iterator[Batch]:
    return Deriver(layout).all(_files(path).batches(layout, target, Reading(threads=threads)))


def _files(path: str) -> Files:
    return Files.of([Source(path)], "", "vw")
