"""Data and helpers that many tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from streamlearn.features.derive import Deriver
from streamlearn.files.listing import list_sources
from streamlearn.labels.target import Target
from streamlearn.models.scratch import Scratch
from streamlearn.pipeline.model_file import read_model_file
from streamlearn.pipeline.recipe import Recipe
from streamlearn.readers.formats import format_of
from streamlearn.readers.rows import Files
from streamlearn.settings.input import Features, Reading, Schema
from streamlearn.settings.learning import Learning, ModelSettings

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "streamlearn"]
STORED = sorted(DATA.glob("models/*/*.model"))
# For a process whose kernels are those that users get. The tests' own check every index, and are slow.
OPTIMIZED = os.environ | {"NUMBA_BOUNDSCHECK": "0", "NUMBA_OPT": "3"}
PRINTED_NUMBER = r"(?<![^\s:])-?\d[\d.e+-]*(?=\s)"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def numbers(self):
        return np.array([float(line.split()[0]) for line in self.out.splitlines()])


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
    return name


def spawn(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)


def process(*arguments, stdin=b"", **options):
    """Runs a command as a process of its own."""
    with spawn(*arguments, **options) as child:
        out, err = child.communicate(stdin, timeout=200)
    return Result(child.returncode, (out or b"").decode(), err.decode())


def stored_case(model):
    """What tests/data/models/write.py noted about a stored model."""
    return json.loads(model.with_name("cases.json").read_text())[model.stem]


def real_data(name):
    """A public data set from the folder $STREAMLEARN_DATA. Tests that need one skip without it."""
    path = Path(os.environ.get("STREAMLEARN_DATA", ROOT.parent / "shared" / "data"), name)
    if not path.exists():
        pytest.skip(f"{name} is not available")
    return path


def click_lines(count, seed=0, bias=-1.0):
    """VW lines whose labels follow a logistic model of the user, the ad and the price."""
    world, rng = np.random.default_rng(99), np.random.default_rng(seed)
    users, ads, prices = rng.integers(50, size=count), rng.integers(10, size=count), rng.lognormal(3, 1, count).round(2)
    logits = bias + world.normal(size=50)[users] + world.normal(size=10)[ads] - prices / 200
    labels = rng.random(count) < 1 / (1 + np.exp(-logits))
    rows = enumerate(zip(labels, users, ads, prices, strict=True))
    return [f"{int(label)} 'r{row} |user u{user} |ad a{ad} price:{price}\n" for row, (label, user, ad, price) in rows]


def log_loss(labels, probabilities):
    return -np.mean(np.log(np.where(np.asarray(labels) > 0, probabilities, 1 - probabilities)))


def labels_of(lines):
    return np.array([float(line.split()[0]) for line in lines])


def blocks_of(size):
    """A block in which commands read so many bytes at a time."""
    return mock.patch.object(Reading, "block_bytes", size)


def files(path, span=None, usual="vw"):
    sources = list_sources([str(path)])
    return Files(sources, [format_of(source.path, usual) for source in sources], span)


def recipe(kind=Learning, /, **settings):
    """The recipe for a kind of model, with each setting in its own group."""
    groups = (Schema, Features, kind)
    assert settings.keys() <= {name for group in (*groups, Reading) for name in group.declared}
    return Recipe(*(group.parse(settings) for group in groups))


def batches(path, target=None, *, model=Learning, span=None, named=False, **settings):
    """The rows with their final features, as a new model of these settings gets them."""
    rows, reading = files(path, span, settings.get("format", "vw")), Reading.parse(settings)
    layout = rows.completed(recipe(model, **settings).blank_layout(rows), reading)
    target = target or (Target.ANY if "label" in settings else Target.UNUSED)
    return Deriver(layout, named=named).all(rows.batches(layout, target, reading, named=named))


def batches_for(pipeline, path, target=None, **reading):
    """The rows with their final features, as a trained pipeline gets them."""
    rows = files(path)
    layout = recipe(ModelSettings).adapt(pipeline, rows).layout
    stream = rows.batches(layout, target or pipeline.unused_target, Reading(**reading), named=True)
    return Deriver(layout, named=True).all(stream)


def predictions_for(pipeline, path, **reading):
    """A column for each class in name order, unless the model gives one value a row or coordinates."""
    model = pipeline.model
    found = np.concatenate([model.predict(batch, Scratch()) for batch in batches_for(pipeline, path, **reading)])
    return found[:, np.argsort(model.classes.names)] if model.classes and found.ndim == 2 else found


def read_rows(path, **options):
    """Each row as (line, label, importance, tag, [(hash, value), ...]), with None for a missing label."""
    rows = []
    for batch in batches(path, **options):
        for row in range(batch.rows):
            span, label = slice(*batch.offsets[row : row + 2]), batch.labels[row].item()
            features = list(zip(batch.hashes[span].tolist(), batch.values[span].tolist(), strict=True))
            tag = batch.tags[slice(*batch.tag_offsets[row : row + 2])].tobytes()
            rows.append((batch.lines[row], None if np.isnan(label) else label, batch.importances[row], tag, features))
    return rows


def learned_content(model, *without):
    """All of a model file but its record of files, which tells their names, and any arrays `without`."""
    header, arrays = read_model_file(str(model))
    kept = [name for name in arrays if not name.startswith(("files.", *without))]
    content = {name: (arrays[name].shape, arrays[name].tobytes()) for name in kept}
    return header | {"checksum": None}, content
