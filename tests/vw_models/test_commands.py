"""The other commands take an imported model as they take a linear one."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import streamlearn
from tests.support import labels_of, learned_content, log_loss, write
from tests.vw_models.real_vw import lines, printed, trained

LOGISTIC = "--loss_function logistic --link logistic -q ua"
OAA = "--oaa 3 --loss_function logistic -q ua -b 20"
ROWS = [line.replace(" 0.5 |", " 1.0 |").replace(" 3.0 |", " 1.0 |") for line in lines("signs", 1000, 1)]


@pytest.fixture
def theirs(cli):
    """VW's predictions for test.vw, from the model that is imported as `model`."""
    cli("model", "import", trained(LOGISTIC), "-f", "model")
    return printed(f"-t -i vw.model -d {write('test.vw', ROWS)}")


def loss_of(cli, model):
    return log_loss(labels_of(ROWS), cli("predict", "test.vw", "-i", model).numbers)


def test_evaluate_the_scorer_and_info(cli, theirs):
    assert cli("evaluate", "test.vw", "-i", "model", "--json").json["log_loss"] == pytest.approx(
        log_loss(labels_of(ROWS), theirs), abs=1e-5
    )
    np.testing.assert_allclose(streamlearn.Scorer("model").score(ROWS[:20]), theirs[:20], atol=1e-5)
    info = cli("model", "info", "model", "--json").json
    assert (info["kind"], info["rows"], info["lowest_score"], info["highest_score"]) == ("vw", 600, -50, 50)


def test_a_compact_model_is_smaller_and_exact(cli, theirs):
    cli("model", "compact", "model", "-f", "small")
    assert cli("predict", "test.vw", "-i", "small").out == cli("predict", "test.vw", "-i", "model").out
    assert Path("small").stat().st_size < Path("model").stat().st_size / 2
    assert "compact" in cli("train", "test.vw", "-i", "small", "-f", "new", code=2).err


@pytest.mark.parametrize(
    ("flags", "labels", "factor"), [(f"{LOGISTIC} --l1 1e-4 --l2 1e-3", "signs", 1), (OAA, "1 to 3", 4)]
)
def test_an_export_scores_as_the_docs_say(cli, flags, labels, factor):
    cli("model", "import", trained(flags, labels), "-f", "model")
    write("test.vw", lines(labels, 50, 1, stretch=3))
    export = cli("model", "export", "model", "--tests", "cases", "--test-input", "test.vw", "-o", "weights.csv")
    weights = {
        int(row["index"]): float(row["weight"]) for row in csv.DictReader(io.StringIO(Path("weights.csv").read_text()))
    }
    info = cli("model", "info", "model", "--json").json
    printed("-t -i vw.model -d test.vw -r vw.raw")
    assert not export.out
    for line, raw in zip(Path("cases").read_text().splitlines(), Path("vw.raw").read_text().splitlines(), strict=True):
        case = json.loads(line)
        place = info["classes"].index(case["class"]) if factor > 1 else 0
        indices = [(each["hash"] * factor + place) % 2 ** info["settings"]["bits"] for each in case["features"]]
        score = sum(
            weights.get(index, 0) * each["value"] for index, each in zip(indices, case["features"], strict=True)
        )
        assert indices == [each["index"] for each in case["features"]]
        assert [score, case["score"]] == pytest.approx([float(raw.split()[place].rpartition(":")[2])] * 2, abs=1e-4)


def test_names_and_reasons_of_classes(cli):
    cli("model", "import", trained(OAA, "1 to 3"), "-f", "model")
    cli("train", "train.vw", "-i", "model", "-f", "model", "--names")
    features = cli("model", "top", "model", "--json").json["features"]
    assert all(each["name"] and each["class"] == str(each["index"] % 4 + 1) for each in features)
    reasons = cli("predict", write("new.vw", "|user u1 stranger\n"), "-i", "model", "--explain", 5).out
    assert reasons.count("unseen") == 1


def test_passes_checkpoints_and_a_new_rate(cli, theirs, stopped):
    options = ["train", write("more.vw", lines("signs", 400, 4)), "-i", "model", "--passes", 2]
    cli(*options, "-f", "unbroken")
    while not stopped(*options, "-f", "resumed"):
        pass
    assert learned_content("resumed", "profile") == learned_content("unbroken", "profile")
    cli("train", "more.vw", "-i", "model", "-f", "slow", "-l", 1e-9, "--change")
    assert loss_of(cli, "slow") == pytest.approx(loss_of(cli, "model"), abs=1e-3)
    assert "--negative-rate" in cli("train", "more.vw", "-i", "model", "--negative-rate", 0.5, "--change", code=2).err


def test_merging(cli, theirs):
    for seed in (4, 5):
        cli("train", write("more.vw", lines("signs", 1000, seed)), "-i", "model", "-f", seed)
    cli("model", "merge", 4, 5, "-f", "merged")
    assert loss_of(cli, "merged") < min(loss_of(cli, 4), loss_of(cli, 5))
    cli("train", "more.vw", "-l", 0.5, "-b", 18, "-q", "ua", "-f", "native")
    assert "imported from VW" in cli("model", "merge", "model", "native", "-f", "new", code=2).err


def test_learning_on_a_cluster(cli, theirs, on):
    cli("train", write("more.vw", lines("signs", 3000, 4)), "-i", "model", "-f", "alone")
    cli("train", "more.vw", "-i", "model", "-f", "shared", *on)
    assert cli("model", "info", "shared", "--json").json["rows"] == 3600
    assert loss_of(cli, "shared") < min(loss_of(cli, "model"), 1.03 * loss_of(cli, "alone"))


@pytest.mark.parametrize("flags", ["", "--ftrl", "--adaptive", "--sgd", "--predict_only_model"])
def test_extreme_values_leave_a_model_that_learns(cli, flags):
    cli("model", "import", trained(f"{LOGISTIC} {flags}"), "-f", "model")
    odd = ["1 |user tiny:1e-30 |ad huge:1e30\n", "-1 |user huge:1e38 size:-1e38 |ad huge:1e38 price:1e38\n"] * 3
    write("odd.vw", [*odd, *ROWS[:20]])
    assert np.isfinite(cli("train", "odd.vw", "-i", "model", "-f", "new", "-p", "-").numbers).all()
    assert np.isfinite(cli("predict", "odd.vw", "-i", "new").numbers).all()
