"""--learners, and scoring on several threads."""

import threading
from pathlib import Path

import numpy as np
import pytest

from streamlearn.models.scratch import Scratch
from tests.support import batches, blocks_of, click_lines, labels_of, log_loss, write

ROWS = 40_000


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    """The tests' few features are shared out as a real log's are."""
    monkeypatch.setattr("streamlearn.models.scratch._LEAST_RUN_FEATURES", 100)
    with blocks_of(2**16):
        yield


@pytest.fixture
def workers(monkeypatch):
    """The numbers of the threads that have worked on a run."""
    numbers, share_out = set(), Scratch.share_out

    def watched(self, batch, work, cost=1):
        return share_out(self, batch, lambda rows, own: numbers.add(own.number) or work(rows, own), cost)

    monkeypatch.setattr(Scratch, "share_out", watched)
    return numbers


@pytest.mark.parametrize(
    "options",
    ["", "-q ua", "--model fm", "--model ffm -b 14", "--loss squared", "--loss softmax", "--optimizer adagrad"],
)
def test_learners_count_every_row_and_lose_little(cli, workers, options):
    lines = click_lines(ROWS)
    rows, new = write("rows.vw", lines), write("new.vw", click_lines(10_000, seed=1))
    cli("train", rows, *options.split(), "-f", "alone")
    assert cli("train", rows, *options.split(), "--learners", 3, "-f", "together", "--json").json["learned"] == ROWS
    assert len(workers) > 1

    key = "rmse" if "squared" in options else "log_loss"
    alone, together = (cli("evaluate", new, "-i", model, "--json").json[key] for model in ("alone", "together"))
    assert together < alone + 0.003


def test_learners_keep_the_totals_and_the_order_of_predictions(cli):
    lines = click_lines(ROWS)
    result = cli("train", write("rows.vw", lines), "--learners", 3, "-f", "model", "-p", "-")
    assert [line.split()[1] for line in result.out.splitlines()] == [f"r{row}" for row in range(ROWS)]
    labels = labels_of(lines)
    assert log_loss(labels, result.numbers) < 0.9 * log_loss(labels, labels.mean())

    info = cli("model", "info", "model", "--json").json
    assert info["rows"] == info["weight"] == ROWS
    assert info["positive_share"] == pytest.approx(labels.mean(), abs=1e-12)


def test_learners_resume_from_a_checkpoint(cli, stopped):
    lines = click_lines(12_000)
    command = ["train", write("rows.vw", lines), "--learners", 2, "-f", "model"]
    cli("train", write("first.vw", click_lines(10_000, seed=2)), "-f", "first")
    assert stopped(*command, "-i", "first") is None
    assert not Path("model").exists()
    cli(*command, "-i", "first", "--checkpoint", "ck", "--resume", "--checkpoint-every", 3000)
    assert cli("model", "info", "model", "--json").json["rows"] == 22_000


@pytest.mark.parametrize(
    "options", ["--model deep", "--optimizer momentum", "--batch-size 4", "--l2 1e-6", "--dask local"]
)
def test_learners_are_refused_where_they_would_be_wrong(cli, options):
    assert (
        "--learners" in cli("train", write("rows.vw", click_lines(10)), "--learners", 2, *options.split(), code=2).err
    )


@pytest.mark.parametrize("training", ["train", "train --model ffm -b 14", "train --loss softmax", "nb"])
def test_threads_leave_predictions_and_figures_as_they_are(cli, workers, training):
    cli(*training.split(), write("rows.vw", click_lines(3000)), "-f", "model")
    new = write("new.vw", click_lines(20_000, seed=1))
    for command in (["predict"], ["evaluate", "--json"]):
        one, many = (cli(*command, new, "-i", "model", "--threads", threads).out for threads in (1, 4))
        assert one == many
    assert len(workers) > 1


def test_an_error_on_another_thread_reaches_the_caller():
    batch, has_failed = next(batches(write("rows.vw", click_lines(500)))), threading.Event()

    def work(rows, scratch):
        if scratch.number:
            has_failed.set()
            raise ZeroDivisionError
        assert has_failed.wait(60)
        return np.zeros(rows.rows)

    with pytest.raises(ZeroDivisionError):
        Scratch(2).share_out(batch, work)
