from pathlib import Path
from typing import NamedTuple

import pytest

from streamlearn.cli.main import dispatch
from streamlearn.pipeline.model_file import stored_checksum
from tests.serving.server import Server
from tests.support import ROOT, click_lines, write


class Example(NamedTuple):
    """A model, some rows, and what `predict` writes for them."""

    path: Path
    checksum: str
    text: bytes
    expected: bytes

    @property
    def lines(self):
        return self.text.splitlines(keepends=True)

    @property
    def answers(self):
        return self.expected.splitlines(keepends=True)

    @property
    def numbers(self):
        return [float(answer.split()[0]) for answer in self.answers]


def example(folder, training, rows, *options):
    model, predictions = str(folder / "model"), folder / "predictions"
    assert dispatch(["train", str(training), "-f", model, "--quiet", *options]) == 0
    assert dispatch(["predict", str(rows), "-i", model, "-p", str(predictions), "--quiet"]) == 0
    return Example(Path(model), stored_checksum(model), rows.read_bytes(), predictions.read_bytes())


def click_example(folder, seed, *options):
    training = write(folder / "train.vw", click_lines(1000, seed))
    return example(folder, training, write(folder / "new.vw", click_lines(200, 7)), "-q", "ua", "-b", "14", *options)


@pytest.fixture(scope="session")
def clicks(tmp_path_factory):
    return click_example(tmp_path_factory.mktemp("clicks"), 0)


@pytest.fixture(scope="session")
def other_clicks(tmp_path_factory):
    """Another kind of model, for the same rows."""
    return click_example(tmp_path_factory.mktemp("clicks"), 1, "--model", "fm")


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    training, rows = ROOT / "data_samples" / "train.csv", ROOT / "data_samples" / "new.csv"
    return example(tmp_path_factory.mktemp("table"), training, rows, "--label", "click", "--tag", "id")


@pytest.fixture(scope="module")
def server(clicks):
    with Server(clicks.path) as started:
        yield started


@pytest.fixture(scope="module")
def table_server(table):
    with Server(table.path) as started:
        yield started
