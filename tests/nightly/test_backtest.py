"""`train --require` and `--by`, against scikit-learn's figures for the progressive predictions of -p."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from streamlearn.metrics.binned_auc import BinnedAuc
from streamlearn.metrics.intervals import figure_intervals
from streamlearn.metrics.requirements import Requirement
from tests.nightly.logs import day, in_lake, poisoned, put
from tests.support import blocks_of, click_lines, write

LABEL = ["--label", "click"]


@pytest.fixture
def week():
    frame = pd.concat([day(number, 600) for number in range(4)], ignore_index=True)
    return frame.assign(time=pd.Timestamp("2024-03-08") + pd.to_timedelta(frame.index * 144, "s"))


def progressive(cli, *arguments):
    found = cli("train", *arguments, "-p", "p.txt", "--json").json
    return found, np.loadtxt("p.txt")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("by", "name_of"),
    [
        ("time", lambda rows: rows["time"].dt.strftime("%Y-%m-%d")),
        ("time:hour", lambda rows: rows["time"].dt.strftime("%Y-%m-%dT%H")),
        ("time:day,device", lambda rows: rows["time"].dt.strftime("%Y-%m-%d,") + rows["device"]),
    ],
)
def test_each_slice_has_its_progressive_figures(cli, week, ending, by, name_of):
    path = put(week, f"week.{ending}")
    with blocks_of(20_000):
        found, predictions = progressive(cli, path, *LABEL, "--by", by, "-f", "sliced")
    groups = week.assign(p=predictions).groupby(name_of(week))
    assert list(found["slices"]) == list(groups.groups)
    for name, rows in groups:
        assert found["slices"][name]["rows"] == len(rows)
        expected = metrics.log_loss(rows["click"], rows["p"], labels=[0, 1])
        assert found["slices"][name]["log_loss"] == pytest.approx(expected, abs=1e-4)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(week["click"], predictions), abs=1e-4)
    cli("train", path, *LABEL, "-f", "plain")
    assert Path("sliced").read_bytes() == Path("plain").read_bytes()


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_counts_since_1970_are_cut_when_asked(cli, week, unit):
    path = put(week.assign(time=week["time"].astype(f"datetime64[{unit}]").astype("int64")), "week.csv")
    found = cli("train", path, *LABEL, "--drop", "time", "--by", "time:day", "--json").json
    assert {name: each["rows"] for name, each in found["slices"].items()} == {
        f"2024-03-{number:02}": 600 for number in range(8, 12)
    }
    assert "line 2: 's" in cli("train", path, *LABEL, "--by", "site:day", code=1).err


def test_lines_are_sliced_by_folders_and_namespaces(cli):
    for number in (2, 10, 1, 3, 4):
        write(f"lake/day={number}/part.vw", click_lines(100 + number, number))
    found = cli("train", "lake", "--by", "day", "--json").json["slices"]
    assert [(name, each["rows"]) for name, each in found.items()] == [(str(n), 100 + n) for n in (1, 2, 3, 4, 10)]
    rows = write("rows.vw", ["1 |a x y |b u\n", "0 |a x |b u v\n", "0 |b u\n"])
    found = cli("train", rows, "--by", "a", "--by", "b", "--json").json["slices"]
    assert {name: each["rows"] for name, each in found.items()} == {"x,u": 2, "y,u": 1, "x,v": 1, ",u": 1}
    assert "namespace 'c'" in cli("train", rows, "--by", "a,c", "-f", "m", code=1).err
    assert not Path("m").exists()


def test_other_losses(cli, week):
    path = put(week, "week.csv")
    found, predictions = progressive(cli, path, "--label", "bid", "--loss", "squared", "--by", "time")
    expected = metrics.mean_absolute_error(week["bid"][-600:], predictions[-600:])
    assert found["slices"]["2024-03-11"]["mae"] == pytest.approx(expected, abs=1e-4)
    with blocks_of(2000):
        found = cli("train", path, "--label", "site", "--loss", "softmax", "--by", "time", "-p", "p.txt", "--json").json
    expected = metrics.accuracy_score(week["site"][-600:], Path("p.txt").read_text().split()[-600:])
    assert found["slices"]["2024-03-11"]["accuracy"] == pytest.approx(expected)


def test_a_gate_decides_whether_the_model_is_saved(cli):
    cli("train", in_lake(day(1), 1), *LABEL, "-f", "live")
    before, good, bad = Path("live").read_bytes(), in_lake(day(2), 2), in_lake(poisoned(day(3)), 3)
    night = ["-i", "live", "-f", "live", "--json", "--require"]
    for gate in ("normalized_entropy<0.95", "auc>0.7"):
        refused = cli("train", bad, *night, gate, code=1)
        assert not refused.json["requirements"][0]["met"] and "no model saved" in refused.err
    refused = cli("train", "lake", "--skip-learned", "--by", "dt", *night, "slices.*.auc>0.7", code=1)
    assert "slices.2024-03-03.auc" in refused.err and "03-02.auc" not in refused.err
    assert "did you mean 'auc'" in cli("train", good, *night, "aux>0", code=2).err
    assert "needs --by" in cli("train", good, *night, "slices.*.auc>0", code=2).err
    assert Path("live").read_bytes() == before

    frozen = metrics.log_loss(day(2)["click"], cli("predict", good, "-i", "live").numbers)
    found = cli("train", good, *night, "log_loss<1.01*baseline.log_loss").json
    assert found["baseline"]["log_loss"] == pytest.approx(frozen, abs=1e-5)
    assert "--allow-learned" in cli("train", good, "--relearn", *night, "auc>0.7", code=1).err
    cli("train", good, "--relearn", "--allow-learned", *night, "auc>0.7")


def test_a_named_baseline_may_read_the_rows_otherwise(cli):
    cli("train", put(day(1), "a.csv"), *LABEL, "--drop", "site", "-l", 0.1, "-f", "old")
    frozen = metrics.log_loss(day(2)["click"], cli("predict", put(day(2), "b.csv"), "-i", "old").numbers)
    found = cli("train", "b.csv", *LABEL, "--baseline", "old", "--require", "comparison.log_loss.high<0", "--json").json
    assert found["baseline"]["log_loss"] == pytest.approx(frozen, abs=1e-5)


def test_a_bad_file_is_found_after_a_checkpoint_and_on_a_cluster(cli, stopped, on):
    cli("train", put(day(0), "first.csv"), *LABEL, "-f", "live")
    for number in range(1, 5):
        put(poisoned(day(number, 1000)) if number == 1 else day(number, 1000), f"lake/{number}.csv")
    job = ["train", "lake", "-i", "live", "--require", "normalized_entropy<0.95"]
    assert "1.csv are predicted no better" in cli(*job, *on, code=1).err
    assert not stopped(*job)
    for _ in range(2):
        assert "1.csv are predicted no better" in cli(*job, "--checkpoint", "ck", "--resume", code=1).err
    assert "--checkpoint" in cli(*job, "--require", "auc>0", "--checkpoint", "other", code=2).err


@pytest.mark.parametrize(
    ("text", "is_met"),
    [
        ("loss < 1.01 * baseline.loss", True),
        ("loss<baseline.loss*1.001", False),
        ("loss<=baseline.loss+1e-2", True),
        ("auc>=baseline.auc-0.002", False),
        ("-1*loss>-0.6", True),
        ("slices.*.auc>0.6", True),
        ("slices.*.auc>0.7", False),
        ("slices.a*.auc>0.7", True),
        ("slices.z*.auc>0", False),
        ("slices.2024-03-08.auc<0.7", True),
        ("slices.*.auc>=0.99*slices.*.baseline.auc", True),
        ("slices.*.auc>slices.*.baseline.auc", False),
        ("importance.*>=0", True),
        ("importance.day-1==0.25", True),
    ],
)
def test_the_language_of_gates(text, is_met):
    slices = {"a.com": {"auc": 0.8, "baseline": {"auc": 0.5}}, "2024-03-08": {"auc": 0.65, "baseline": {"auc": 0.65}}}
    summary = {"loss": 0.504, "auc": 0.7, "baseline": {"loss": 0.5, "auc": 0.71}, "slices": slices}
    assert Requirement.parse(text).outcome(summary | {"importance": {"day-1": 0.25}})["met"] is is_met


def test_passes_and_trials_can_go_by_auc(cli):
    rows, held_out = put(day(1, 1500), "a.csv"), put(day(2), "b.csv")
    options = [*LABEL, "--metric", "auc", "--json"]
    found = cli("train", rows, *options, "--passes", 4, "--validate", held_out, "-f", "m").json
    expected = metrics.roc_auc_score(day(2)["click"], cli("predict", held_out, "-i", "m").numbers)
    assert found["validation_auc"] == pytest.approx(expected, abs=1e-4)
    # A rate this low ranks well, but its probabilities stay near the mean.
    trials = cli("tune", rows, *options, "--try", "l=0.001,0.1,3").json["trials"]
    assert [each["auc"] for each in trials] == sorted((each["auc"] for each in trials), reverse=True)
    assert [each["log_loss"] for each in trials] != sorted(each["log_loss"] for each in trials)
    cli("train", rows, "--label", "bid", "--loss", "squared", "--metric", "auc", code=2)


def test_the_binned_auc_of_rare_clicks():
    rng = np.random.default_rng(0)
    probabilities = 1 / (1 + np.exp(-rng.normal(-6, 1, 200_000)))
    labels, weights, auc = rng.random(200_000) < probabilities, rng.random(200_000), BinnedAuc()
    auc.add(labels, weights, probabilities)
    assert auc.value == pytest.approx(metrics.roc_auc_score(labels, probabilities, sample_weight=weights), abs=2e-5)


def test_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        labels = rng.random(500) < 0.2
        auc = metrics.roc_auc_score(labels, rng.normal(size=500) + labels)
        figures = {"weight": 500, "positive_rate": labels.mean(), "calibration": 0.2 / labels.mean(), "auc": auc}
        ends = figure_intervals(figures)
        # Two normal curves one deviation apart have the AUC Phi(1 / sqrt(2)).
        covered.append([ends[name][0] < truth < ends[name][1] for name, truth in (("calibration", 1), ("auc", 0.7602))])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


def test_tune_gives_each_trial_its_days(cli, week):
    path, options = put(week, "week.csv"), [*LABEL, "--by", "time"]
    trials = cli("tune", path, *options, "--try", "drop=none,site", "--json").json["trials"]
    assert trials[1]["slices"] == cli("train", path, *options, "--drop", "site", "--json").json["slices"]
    assert "2024-03-11" in cli("tune", path, *options, "--search", "crosses").out
    assert "one pass" in cli("tune", path, *options, "--try", "batch-size=1,all", code=2).err
