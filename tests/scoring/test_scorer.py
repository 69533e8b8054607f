"""`Scorer` gives what the command `predict` does."""

import datetime
import gc
import io
import json
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamlearn import DataError, Scorer, SettingsError
from streamlearn.jobs.scoring import quick_lines
from streamlearn.jobs.scoring.responder import Responder
from streamlearn.pipeline.storage import load
from tests.nightly.logs import day, put
from tests.support import STORED, click_lines, stored_case, write

LINES = click_lines(1500)
MODELS = [
    "train",
    "train -q ua",
    "train -q aa --ngram t2 --bin ad",
    "train -q :: --noconstant",
    "train --cross user,ad --ignore t",
    "train --optimizer ftrl",
    "train --loss squared",
    "train --loss softmax",
    "train --model fm -b 12",
    "train --model fm --optimizer adagrad -b 12",
    "train --model ffm -b 12",
    "train --model deep -b 12",
    "nb",
    "discriminant --gamma 0.5",
    "knn",
]


def predicted(cli, path, *options):
    cli("predict", path, "-i", "m", "-p", "p.parquet", *options)
    return pd.read_parquet("p.parquet")


@pytest.fixture
def scorer(cli):
    cli("train", write("rows.vw", LINES), "-q", "ua", "-f", "m")
    return Scorer("m")


@pytest.fixture
def table_scorer(cli):
    frame = day(1).assign(id=lambda rows: "r" + rows.index.astype(str))
    cli("train", put(frame, "rows.csv"), "--label", "click", "--tag", "id", "--cross", "site,ad", "-f", "m")
    return Scorer("m")


@pytest.mark.parametrize("command", MODELS)
def test_lines_with_and_without_a_context(cli, command):
    cli(*command.split(), write("rows.vw", [line[:-1] + " |t w1 w2\n" for line in LINES]), "-f", "m")
    context, candidates = "|user u7 |t w1 |ad a3", [f"'c{ad}|ad a{ad} price:{ad + 1} |t w2" for ad in range(300)]
    whole = [candidate.replace("|", f"{context} |", 1) for candidate in candidates]
    expected = predicted(cli, write("new.vw", "\n".join(whole)))["prediction"]
    scorer, threads = Scorer("m"), threading.active_count()
    np.testing.assert_array_equal(scorer.score(whole), expected)
    np.testing.assert_allclose(scorer.score(whole[7]), expected[7:8], rtol=1e-12)
    np.testing.assert_allclose(scorer.score(candidates, shared=context), expected, atol=1e-6)
    np.testing.assert_allclose(scorer.score(candidates * 20, shared=f"shared {context}")[-300:], expected, atol=1e-6)
    assert threading.active_count() <= threads
    assert Responder(load("m")).lines("\n".join(whole).encode()).decode() == cli("predict", "new.vw", "-i", "m").out


@pytest.mark.parametrize("model", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_stored_model_answers_as_predict_does(cli, model):
    path = model.with_name(stored_case(model)["rows"])
    expected = cli("predict", path, "-i", model).out
    text = (
        pd.read_parquet(path).to_json(orient="records", lines=True) if path.suffix == ".parquet" else path.read_text()
    )
    assert Responder(load(str(model))).lines(text.encode()).decode() == expected


def test_no_thread_starts_and_scikit_learn_is_not_needed(cli):
    cli("train", write("rows.vw", LINES), "--model", "deep", "-q", "ua", "-b", 12, "-f", "m")
    script = (
        "import sys, threading; sys.modules['sklearn'] = None; threading.Thread.start = None; import streamlearn;"
        "print(len(streamlearn.Scorer('m').score(open('rows.vw').readlines() * 10)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "15000\n"


def test_many_threads_get_their_own_answers(scorer):
    requests = [LINES[start : start + 1 + start % 200] for start in range(600)]
    expected = list(map(scorer.score, requests))
    with ThreadPoolExecutor(8) as pool:
        for found, wanted in zip(pool.map(scorer.score, requests), expected, strict=True):
            np.testing.assert_array_equal(found, wanted)


def test_requests_past_the_fixed_buffers(scorer, monkeypatch):
    expected = scorer.score(LINES)
    np.testing.assert_array_equal(scorer.score(LINES * 30), np.tile(expected, 30))
    wide = "|user " + "u1 " * 1100 + "|ad " + "a1 " * 1100
    found = scorer.score([wide, LINES[0]])
    monkeypatch.setattr(quick_lines, "MOST_BYTES", 0)
    np.testing.assert_array_equal(found, scorer.score([wide, LINES[0]]))


def test_the_forms_of_lines(scorer):
    expected = scorer.score(["|user u1 |ad a2 price:3", "|user u2"])
    dicts = [{"user": "u1", "ad": {"a2": 1, "price": np.float64(3)}}, {"user": ["u2"], "ad": None}]
    for rows in (dicts, "|user u1 |ad a2 price:3\n\n|user u2", (b"|user u1 |ad a2 price:3\r\n", b"|user u2\n")):
        np.testing.assert_array_equal(scorer.score(rows), expected)
    assert scorer.score({"ad": ["a2", ("price", 3)]}, shared={"user": "u1"}) == pytest.approx(expected[:1])
    assert scorer.score(iter(["|user u2"]), shared="") == pytest.approx(expected[1:])
    assert scorer.score([]).shape == scorer.score([], shared="|user u1").shape == (0,)
    np.testing.assert_allclose(scorer.score("|user u2", probabilities=True), [[1 - expected[1], expected[1]]])


@pytest.mark.parametrize(
    ("rows", "shared", "cause"),
    [
        (["|a x", "|a x:1z"], None, "rows, line 2: the feature 'x:1z'"),
        (["|a x", "oops"], "|b y", "rows, line 2"),
        (["|a x"], "oops", "shared, line 1"),
        (["|a x"], "|a x\n|b y", "line break"),
        (["|a x", " ", "|a y"], None, "line 2: it is blank"),
        (["|a x\n|a y", ""], None, "line 1: it has a line break"),
        (["|a x", {"a": "y"}], None, "one sort"),
        ([{"a": "x |b y"}], None, "can't be a name"),
        (["|a \ud800"], None, "Unicode"),
        (5, None, "lines, dicts or a frame"),
        (pd.DataFrame({"a": [1]}), None, "trained on lines"),
    ],
)
def test_a_bad_request_is_named_and_does_no_harm(scorer, rows, shared, cause):
    expected = scorer.score(LINES[:3])
    with pytest.raises(DataError, match=cause):
        scorer.score(rows, shared=shared)
    np.testing.assert_array_equal(scorer.score(LINES[:3]), expected)


def test_bad_rows_can_be_skipped(scorer):
    for shared in (None, "|user u1"):
        assert np.isnan(scorer.score(["|ad a1", "oops", "|ad a2"], shared=shared, skip_bad=True)).tolist() == [0, 1, 0]


@pytest.mark.parametrize("row", ["{}", "{ }", "{}\r\n", " {} "])
def test_an_empty_object_takes_the_context(table_scorer, row):
    shared = {"site": "s3"}
    assert table_scorer.score(row, shared=shared) == table_scorer.score(shared)


def test_the_forms_of_a_table(cli, table_scorer):
    frame = day(2, 50).drop(columns="click").assign(site="s3", device="phone")
    frame.loc[3, "bid"] = np.nan
    expected = predicted(cli, put(frame.assign(id=1), "new.csv"))["prediction"]
    own, shared = frame[["bid", "ad"]], {"site": "s3", "Device": "phone"}
    for rows in (frame, pa.table(frame), pl.from_pandas(frame), frame.to_dict("records"), frame.to_csv(index=False)):
        np.testing.assert_array_equal(table_scorer.score(rows), expected)
    for rows in (own, pa.table(own), own.to_dict("records")):
        np.testing.assert_array_equal(table_scorer.score(rows, shared=shared), expected)
    lines = frame.assign(id="x").to_csv(index=False, header=False).splitlines()
    np.testing.assert_array_equal(table_scorer.score(lines), expected)
    assert table_scorer.score([{}], shared=frame.iloc[0].to_dict()) == expected[0]


def test_python_values_are_cells(cli):
    times = pd.Timestamp("2024-03-08") + pd.to_timedelta(np.arange(400), "h")
    frame = pd.DataFrame({"y": times.hour > 11, "time": times, "flag": times.hour % 5 == 0, "n": times.day})
    cli("train", put(frame, "rows.csv"), "--label", "y", "-f", "m")
    expected = predicted(cli, write("new.csv", "time,flag,n\n2024-03-08 15:00:00,True,8\n,,\n"))["prediction"]
    for time in (datetime.datetime(2024, 3, 8, 15), np.datetime64("2024-03-08T15:00:00.000000000"), times[15]):
        rows = [{"time": time, "flag": np.True_, "n": np.int32(8)}, {"time": pd.NaT, "flag": pd.NA, "n": float("nan")}]
        np.testing.assert_array_equal(Scorer("m").score(rows), expected)


def test_mistakes_with_a_table(table_scorer, caplog):
    for rows, shared, cause in [
        (["|user u1"], None, "can't score VW lines"),
        ([{"sight": "s1"}], None, "none of the keys 'sight'"),
        ([{"site": "s1"}], {"site": "s2"}, "'site' twice"),
        (day(1, 5), {"site": "s2"}, "both in the frame and in shared"),
        (day(1, 5).drop(columns="ad"), None, "no column 'ad'"),
        ([{"bid": 1}, {"bid": float("inf")}], None, "line 2"),
        ([[1, 2]], None, "a dict or a line"),
    ]:
        with pytest.raises(DataError, match=cause):
            table_scorer.score(rows, shared=shared)
    table_scorer.score([{"site": "s1", "ad": "a1", "device": "phone", "bidd": 1}])
    assert "'bidd', which the model lacks, and not 'bid'" in caplog.text


def test_classes_and_coordinates(cli):
    path = put(day(1, 500), "rows.csv")
    rows = json.loads(day(1, 500).to_json(orient="records"))
    cli("train", path, "--label", "device", "--loss", "softmax", "-f", "m")
    expected, scorer = predicted(cli, path, "--probabilities"), Scorer("m")
    assert scorer.score(rows).tolist() == expected["prediction"].tolist()
    np.testing.assert_array_equal(scorer.score(rows, probabilities=True), expected[[f"p_{c}" for c in scorer.classes]])
    cli("pca", path, "--drop", "site,ad,device", "--components", 2, "-f", "m")
    np.testing.assert_allclose(
        Scorer("m").score(rows), np.loadtxt(io.StringIO(cli("predict", path, "-i", "m").out)), atol=1e-6
    )
    with pytest.raises(SettingsError):
        Scorer("m").score(rows, probabilities=True)


@pytest.mark.parametrize(
    ("name", "text", "row"), [("t.vw", "1 | a\n0 | b\n", "| a"), ("t.csv", "label,x\n1,a\n0,b\n", {"x": "a"})]
)
def test_a_dropped_scorer_frees_its_model_at_once(cli, name, text, row):
    cli("train", write(name, text), "-f", "m", *(["--label", "label"] if "csv" in name else []))
    gc.disable()
    try:
        scorer = Scorer("m")
        scorer.score([row])
        model = weakref.ref(scorer._pipeline.model)
        del scorer
        assert model() is None
    finally:
        gc.enable()
