import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import ndcg_score, roc_auc_score

from streamlearn.metrics import external_sort
from tests.support import blocks_of, write

TABLE = ["rows.csv", "--label", "y", "--weight", "w"]


@pytest.fixture
def rows():
    """Scattered groups of very different sizes, with tied scores and weights."""
    rng, count = np.random.default_rng(0), 900
    frame = pd.DataFrame({"user": rng.zipf(1.4, count) % 90, "ad": rng.integers(6, size=count)})
    frame["score"] = expit(frame.ad / 2 - 2 + rng.normal(size=count)).round(1).clip(0.05, 0.95)
    frame["y"] = (rng.random(count) < frame.score) * 1
    frame["w"] = rng.integers(1, 20, count) / 4
    frame.to_csv("rows.csv", index=False)
    return frame


def scores(values):
    return ["--predictions", write("scores.txt", [f"{value}\n" for value in values])]


def expected(frame, column="score"):
    groups = [group for _, group in frame.groupby("user")]
    mixed = [group for group in groups if group.y.nunique() > 1]
    gains = [ndcg_score([group.y], [group[column]]) for group in mixed]
    figures = {"ndcg": np.average(gains, weights=[group.w.mean() for group in mixed]), "grouped_auc": None}
    if frame.y.max() == 1:
        areas = [roc_auc_score(group.y, group[column], sample_weight=group.w) for group in mixed]
        figures["grouped_auc"] = np.average(areas, weights=[group.w.sum() for group in mixed])
    return figures | {"groups": len(groups), "judged_groups": len(mixed), "one_class_groups": len(groups) - len(mixed)}


def assert_figures(found, wanted):
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=1e-12)


def test_each_group_alone_equals_scikit_learn(cli, rows):
    for _, group in [(user, group) for user, group in rows.groupby("user") if group.y.nunique() > 1][:12]:
        group.to_csv("rows.csv", index=False)
        found = cli("evaluate", *TABLE, *scores(group.score), "--group", "user", "--json").json
        assert_figures(found, expected(group))


@pytest.mark.parametrize("run_records", [7, 300, 2**20])
def test_spilling_and_blocks_change_nothing(cli, rows, monkeypatch, run_records):
    command = ["evaluate", *TABLE, *scores(rows.score), "--group", "user", "--json"]
    whole = cli(*command).json
    assert_figures(whole, expected(rows))
    assert whole["one_class_groups"] > 5
    monkeypatch.setattr(external_sort, "RUN_RECORDS", run_records)
    monkeypatch.setattr(external_sort, "_LEAST_READ_RECORDS", 3)
    monkeypatch.setattr(external_sort, "_MERGED_RECORDS", 50)
    with blocks_of(500):
        assert cli(*command, "--threads", 2).json == whole


def test_a_model_and_its_baseline(cli, rows):
    cli("train", *TABLE, "--drop", "score", "-b", 12, "-f", "old")
    cli("train", *TABLE, "--drop", "user", "-b", 12, "-f", "new")
    for name in ("old", "new"):
        cli("predict", "rows.csv", "-i", name, "-p", "scores.parquet")
        rows[name] = pd.read_parquet("scores.parquet").prediction
    command = ["evaluate", "rows.csv", "-i", "new", "--baseline", "old", "--group", "user", "--json"]
    command += ["--allow-learned", "--require"]
    found = cli(*command, "grouped_auc>baseline.grouped_auc").json
    assert_figures(found, expected(rows, "new"))
    assert_figures(found["baseline"], expected(rows, "old"))
    assert "ndcg is 0." in cli(*command, "ndcg>0.999", code=1).err


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("{y} {w} |user u{user} |ad a{ad}", "user"),
        ("{y} {w} |user id:{user}.5 |ad a{ad}", "user"),
        ("{y} {w} |query a{tens} b{ones} |ad a{ad}", "query"),
        ("{y} {w} 'u{user} |ad a{ad}", "tag"),
        ("{y} {w} 'row{ad} |tag u{user}", "tag"),
    ],
)
def test_lines_are_grouped_by_a_namespace_or_the_tag(cli, rows, line, name):
    records = rows.assign(tens=rows.user // 10, ones=rows.user % 10).to_dict("records")
    write("rows.vw", [line.format(**row) + "\n" for row in records])
    raw = (rows.score - 0.5) * np.where(rows.ad % 2, 9, -9)  # with both 0 and -0
    found = cli("evaluate", "rows.vw", *scores(raw), "--group", name, "--json").json
    assert_figures(found, expected(rows.assign(score=raw)))


def test_graded_labels_have_an_ndcg_and_no_auc(cli, rows):
    rows["y"] = rows.y * (1 + rows.ad / 2)
    command = ["evaluate", *TABLE, *scores(rows.score), "--loss", "squared", "--group", "user", "--json"]
    rows.to_csv("rows.csv", index=False)
    found = cli(*command).json
    assert_figures(found, expected(rows))
    assert "0 or 1" in found["undefined"]["grouped_auc"]
    rows.assign(y=rows.y - 1).to_csv("rows.csv", index=False)
    assert "negative" in cli(*command).json["undefined"]["ndcg"]


def test_rows_without_a_group_are_left_out_and_counted(cli, rows):
    rows["user"] = rows.user.where(rows.ad > 0)
    rows.to_csv("rows.csv", index=False)
    result = cli("evaluate", *TABLE, *scores(rows.score), "--group", "user", "--json")
    assert_figures(result.json, expected(rows) | {"ungrouped_rows": (rows.ad == 0).sum()})
    assert "no value for 'user'" in result.err


def test_groups_of_one_class_give_no_figure(cli, rows):
    found = cli("evaluate", *TABLE, *scores(rows.score), "--group", "y", "--json").json
    assert (found["grouped_auc"], found["ndcg"], found["one_class_groups"]) == (None, None, 2)


def test_what_cannot_be_grouped_is_refused(cli, rows):
    assert "did you mean 'user'" in cli("evaluate", *TABLE, *scores(rows.score), "--group", "usr", code=1).err
    lines = [write("rows.vw", "1 |a x\n0 |a y\n"), *scores([0.2, 0.4])]
    assert "no row of rows.vw has a value for 'b'" in cli("evaluate", *lines, "--group", "b", code=1).err
    cli("train", "rows.csv", "--label", "ad", "--loss", "softmax", "-b", 12, "-f", "model")
    command = ["evaluate", "rows.csv", "-i", "model", "--group", "user"]
    assert "--positive" in cli(*command, code=2).err
    assert cli(*command, "--positive", 5, "--json").json["grouped_auc"] > 0.5
    assert "--group can't be used with --dask" in cli(*command, "--dask", "local", code=2).err
