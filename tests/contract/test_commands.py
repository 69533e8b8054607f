"""Every listed model, loss, optimizer and format works with each command, on a cluster and from Python."""

from pathlib import Path

import numpy as np
import pytest

import streamlearn
from streamlearn.cli.main import load_command
from streamlearn.labels.target import Output, Target
from streamlearn.pipeline.storage import load
from streamlearn.readers.formats import reader_of
from streamlearn.settings.learning import Learning
from streamlearn.settings.lists import FORMATS
from tests.contract.cases import LISTED, Case
from tests.support import predictions_for, write

PAIRS = [(case, "csv") for case in LISTED] + [(Case(Learning, {}), name) for name in FORMATS if name != "csv"]


class Subject:
    def __init__(self, case, name):
        self.case, self.name = case, name
        self.roles = {"label": "y", "numeric": "x*"} if FORMATS[name].is_table else {}

    def rows(self, count, seed=0):
        """Two positive numbers, of which a higher label raises the first and lowers the second."""
        rng = np.random.default_rng(seed)
        labels = rng.integers(3 if self.case.target is Target.CLASS else 2, size=count)
        numbers = np.column_stack([labels, 2 - labels]) * 4 + rng.uniform(0.1, 5, (count, 2))
        rows = [[label, *row] for label, row in zip(labels.tolist(), numbers.round(3).tolist(), strict=True)]
        return write(f"rows{seed}{FORMATS[self.name].endings[0]}", reader_of(self.name).example(rows))

    def command(self, count):
        roles = [f"--{name}={value}" for name, value in self.roles.items()]
        return *self.case.arguments, self.rows(count), *roles

    def assert_has_learned(self, cli, model, *options):
        """Bernoulli naive Bayes sees only that both numbers are there, and coordinates can't be judged."""
        output = load(model).model.output
        if output is Output.COORDINATES or self.case.settings.get("kind") == "bernoulli":
            assert np.isfinite(predictions_for(load(model), self.rows(200, seed=1))).all()
            return
        figures = cli("evaluate", self.rows(200, seed=1), "-i", model, "--json", *options).json
        assert figures.get("d2", figures["r2"]) > 0.3 if output is Output.NUMBER else figures["accuracy"] > 0.6


@pytest.fixture(params=PAIRS, ids=lambda pair: f"{pair[0]} {pair[1]}")
def subject(request):
    return Subject(*request.param)


def test_it_trains_predicts_and_is_explained(cli, subject):
    assert cli(*subject.command(600), "-f", "model", "--json").json["learned"] == 600
    subject.assert_has_learned(cli, "model")
    assert len(cli("predict", subject.rows(20, seed=2), "-i", "model").out.splitlines()) == 20
    settings = cli("model", "info", "model", "--json").json["settings"]
    assert subject.case.settings.items() <= settings.items()
    is_exportable = load("model").model.is_exportable
    assert (len(cli("model", "export", "model", code=int(not is_exportable)).out.splitlines()) > 1) == is_exportable


def test_a_job_that_is_stopped_and_resumed_ends_as_an_unbroken_one(cli, stopped, subject):
    command = subject.command(200)
    cli(*command, "-f", "unbroken")
    assert stopped(*command, "-f", "resumed") is None
    assert stopped(*command, "-f", "resumed").code == 0
    ours, theirs = (predictions_for(load(name), subject.rows(20, seed=2)) for name in ("resumed", "unbroken"))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.slow
def test_it_runs_on_a_cluster(cli, on, subject):
    has_dask = any(option.name == "dask" for option in load_command(subject.case.kind.command).params)
    # With no rate, one copy would learn all of so few rows while it found one.
    rate = ["-l", 0.3] if "optimizer" in subject.case.settings else []
    found = cli(*subject.command(5000), *rate, "-f", "model", "--json", *(on if has_dask else ())).json
    assert found["learned"] == 5000
    subject.assert_has_learned(cli, "model", *on)
    cli("predict", subject.rows(3000), "-i", "model", "-p", "parts", *on)
    parts = "".join(path.read_text() for path in sorted(Path("parts").iterdir()))
    assert parts == cli("predict", subject.rows(3000), "-i", "model").out


def test_python_gives_the_same_model(cli, subject):
    cli(*subject.command(300), "-f", "model")
    loaded = streamlearn.load("model")
    type(loaded)(**loaded.get_params()).fit(subject.rows(300)).save("fitted")
    cli(subject.case.kind.command, subject.rows(50, seed=1), "-i", "model", "-f", "model")
    streamlearn.load("fitted").partial_fit(subject.rows(50, seed=1)).save("fitted")
    ours, theirs = (predictions_for(load(name), subject.rows(20, seed=2)) for name in ("fitted", "model"))
    np.testing.assert_array_equal(ours, theirs)
