"""Test rows: each input with its features, its score and its prediction."""

import itertools
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mmh3
import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.features.derive import Deriver
from streamlearn.features.groups import ABSENT
from streamlearn.features.layout import Layout
from streamlearn.features.tokens import name_bytes
from streamlearn.files.sources import Source
from streamlearn.jobs.porting.made_up import write_made_up
from streamlearn.models.base import INTERCEPT
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.models.scratch import Scratch
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.rows import Files
from streamlearn.report.features import describe_rows
from streamlearn.settings.input import COLUMN_LISTS, Features, Reading, Schema
from streamlearn.settings.learning import ModelSettings

MOST_ROWS = 200
# No row is added once there are this many features.
_MOST_FEATURES = 2**18


def cases_of(pipeline: Pipeline, source: Source | None) -> list[dict[str, Any]]:
    """The cases for the first rows of a file, or for rows that are made up."""
    if not isinstance(pipeline.model, HashedModel) or not pipeline.model.is_exportable:
        raise SettingsError(f"--tests is for linear, fm and ffm models of 'train', and {pipeline.source} is not one")
    if source is not None:
        if source.size is None:
            raise SettingsError(f"--test-input is read twice, so it takes a file, and {source.name} is a pipe")
        return _cases(pipeline, Files.of([source], "", pipeline.layout.schema.format), Schema())
    with tempfile.TemporaryDirectory() as folder:
        path, schema = write_made_up(pipeline, Path(folder), MOST_ROWS)
        return _cases(pipeline, Files([Source(str(path))], [schema.format]), schema)


def _cases(stored: Pipeline, rows: Files, schema: Schema) -> list[dict[str, Any]]:
    pipeline = Recipe(schema, Features(), ModelSettings()).adapt(stored, rows)
    model = pipeline.model
    layout = pipeline.layout.without_tags()
    assert isinstance(model, HashedModel)
    scratch = Scratch()
    by_line = {}
    features = 0
    for row in itertools.islice(_single_rows(pipeline, layout, rows), MOST_ROWS):
        by_line[int(row.lines[0])] = _scored(model, row, scratch)
        features += row.offsets[1] - row.offsets[0]
        if features > _MOST_FEATURES:
            break
    if not by_line:
        raise DataError(f"{rows.name} has no rows")
    inputs = _cells(pipeline, layout, rows) if layout.schema.is_table else _lines(rows.sources[0], set(by_line))
    return [{"input": given} | case for case, given in zip(by_line.values(), inputs, strict=False)]


def _single_rows(pipeline: Pipeline, layout: Layout, rows: Files) -> Iterator[Batch]:
    deriver = Deriver(layout, named=True)
    for parsed in rows.batches(layout, pipeline.unused_target, Reading(), named=True):
        for batch in deriver(parsed):
            yield from (batch.slice(row, row + 1) for row in range(batch.rows))


def _scored(model: HashedModel, row: Batch, scratch: Scratch) -> dict[str, Any]:
    """Under softmax, the indices, the terms and the score are those of the likeliest class."""
    [prediction] = model.predict(row, scratch)
    case: dict[str, Any] = {}
    contrast, salt = np.ones((1, 1)), 0
    if model.classes:
        names = model.classes.names
        likeliest = prediction.argmax()
        case["class"] = names[likeliest]
        contrast = np.eye(1, len(names), likeliest)
        salt = model.class_offsets[names[likeliest]]
    found = model.contributions(row, contrast, scratch)
    [(_, described)] = describe_rows(row, 32)
    mask = 2**model.settings.bits - 1
    factor = model.hash_factor
    case["features"] = [
        {"name": name, "hash": hashed, "index": hashed * factor + salt & mask, "value": value, "term": term + 0}
        for name, (hashed, value), term in zip(
            described["names"], described["features"], found.terms.tolist(), strict=True
        )
    ]
    case["score"] = float(found.wholes[INTERCEPT][0] + row.initials[0] + found.terms.sum())
    case["prediction"] = dict(zip(names, prediction.tolist(), strict=True)) if model.classes else float(prediction)
    return case


def _lines(source: Source, numbers: set[int]) -> list[str]:
    with source.open() as (text, _):
        lines = enumerate(itertools.islice(text, max(numbers)), 1)
        return [line.rstrip(b"\r\n").decode("utf-8-sig", "surrogateescape") for at, line in lines if at in numbers]


def _cells(pipeline: Pipeline, layout: Layout, rows: Files) -> Iterator[dict[str, Any]]:
    """Each row's text in each feature column. Read as categories, cells of any format are named by just that."""
    columns = list(layout.kinds)
    options: dict[str, Any] = {name: () for name in COLUMN_LISTS if name != "drop"} | {"categorical": columns}
    exact = Layout(layout.schema.replace(**options, cells="fine", plain_cells=False), Features(noconstant=True))
    by_id = {its_id: column for column, its_id in exact.namespaces.items()}
    for batch in rows.batches(exact, pipeline.unused_target, Reading(), named=True):
        for row in range(batch.rows):
            items: dict[str, list[str | None]] = {column: [] for column in columns}
            for at in range(batch.offsets[row], batch.offsets[row + 1]):
                column = by_id[int(batch.namespaces[at])]
                is_missing = batch.hashes[at] == _missing_hash(column)
                items[column].append(None if is_missing else batch.origin.feature_name(at)[len(column) + 1 :])
            yield {
                column: texts[0] if len(texts) == 1 and column not in layout.schema.lists else texts
                for column, texts in items.items()
            }


def _missing_hash(column: str) -> int:
    """It tells a missing cell from the text `missing`, which has the same name."""
    return mmh3.hash(struct.pack("<qi", 0, ABSENT), mmh3.hash(name_bytes(column), signed=False), signed=False)
