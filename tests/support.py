"""Data and helpers that many tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from streamlearn.jobs.setup import Setup
from streamlearn.readers.labels import Labels

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "streamlearn"]
STORED = sorted(DATA.glob("models/*/*.model"))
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


def batches(path, **options):
    return Setup([path], options, None).open(Labels.ANY if "label" in options else Labels.UNUSED)[1]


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
