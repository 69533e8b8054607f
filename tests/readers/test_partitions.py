"""Folders as Spark, Hive and Delta leave them, and columns that come and go."""

import sys
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from streamlearn.pipeline.storage import load
from tests.support import DATA, write


def log(days=(1, 2, 10), rows=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"hr": np.repeat(days, rows), "site": rng.choice(["a", "b", "c"], len(days) * rows)})
    frame["price"] = rng.integers(100, size=len(frame))
    return frame.assign(y=(rng.random(len(frame)) < 0.2 + 0.5 * (frame.site == "a")).astype(int))


def lake(ending="csv"):
    for hour, part in log().groupby("hr"):
        path = Path(write(f"lake/_dt=2024-03-0{hour % 7}/hr={hour}/part-0.{ending}", ""))
        part = part.drop(columns="hr")
        part.to_parquet(path) if ending == "parquet" else part.to_csv(path)
    for name in ("_SUCCESS", ".part-0.crc", "part-1.csv._COPYING_", "hr=1_$folder$", "_temporary/0/x", "a.csv.tmp"):
        write(f"lake/{name}", "junk")
    return "lake"


def tags(cli, *arguments):
    return list(dict.fromkeys(row["tag"] for row in cli("features", *arguments, "--tag", "hr", "--json").rows))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_keys_are_columns(cli, ending):
    whole = log().assign(_dt=lambda frame: [f"2024-03-0{hour % 7}" for hour in frame.hr])
    path = write("whole.csv", whole.to_csv(index=False))
    result = cli("train", lake(ending), "--label", "y", "-p", "-", "-f", "model")
    assert (result.out, "warning" in result.err) == (cli("train", path, "--label", "y", "-p", "-").out, False)
    sliced = cli("evaluate", "lake", "-i", "model", "--by", "hr", "--json").json
    assert sliced | {"already_learned_files": 0} == cli("evaluate", path, "-i", "model", "--by", "hr", "--json").json
    one = cli("predict", "lake/_dt=2024-03-02/hr=2", "-i", "model").numbers
    np.testing.assert_array_equal(one, cli("predict", path, "-i", "model").numbers[40:80])


def test_a_key_in_the_path_as_given_is_a_column_only_if_it_varies(cli):
    paths = [write(f"run=7/day={day}/a.csv", "y,x\n1,a\n0,b\n") for day in ("a%2Fb", "__HIVE_DEFAULT_PARTITION__")]
    rows = cli("features", *paths, "--label", "y", "--noconstant", "--json").rows
    assert [row["names"] for row in rows[1:3]] == [["day^a/b", "x^b"], ["day^missing", "x^a"]]


def test_folders_come_in_natural_order(cli):
    for hour in (10, 2, 1):
        write(f"t/hr={hour}/part.csv", "x,y\n1,2\n")
    assert tags(cli, "t") == ["1", "2", "10"]


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        (["hr>=2"], ["2", "10"]),
        (["HR = 01,10"], ["1", "10"]),
        (["_dt > '2024-03-01' and hr != 2"], ["10"]),
        (["_dt<=2024-3-2", "hr>1"], ["2"]),
    ],
)
def test_where(cli, tests, expected):
    assert tags(cli, lake(), *(f"--where={test}" for test in tests)) == expected


def test_where_opens_no_other_folder_and_refuses_what_it_cannot_judge(cli):
    Path(lake(), "_dt=2024-03-01/broken").symlink_to("nowhere")
    assert tags(cli, "lake", "--where", "_dt>2024-03-01") == ["2", "10"]
    Path("lake/_dt=2024-03-01/broken").unlink()
    assert "its keys are '_dt', 'hr'" in cli("features", "lake", "--where", "site=a", code=2).err
    assert "write it as the folders do" in cli("features", "lake", "--where", "_dt>20240301", code=2).err
    assert "takes a key" in cli("features", "lake", "--where", "hr", code=2).err
    assert "no data file in lake meets" in cli("features", "lake", "--where", "hr>10", code=1).err


def test_a_delta_table_gives_its_latest_rows(cli, monkeypatch):
    for frame in (log(days=(1, 5)), log().assign(site="a b%")):
        deltalake.write_deltalake("t", pa.Table.from_pandas(frame), partition_by=["hr", "site"], mode="overwrite")
    assert tags(cli, "t") == ["1", "2", "10"]
    assert tags(cli, "t", "--where", "hr>1") == ["2", "10"]
    rows = cli("features", "t/hr=1", "--json").rows
    assert len(rows) == 40 and "site^a b%" in rows[0]["names"]
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "t is a Delta table, and reading one needs the extra 'delta'" in cli("features", "t", code=1).err


@pytest.mark.slow
def test_workers_read_the_keys(cli, on):
    cli("train", lake(), "--label", "y", "-f", "model", *on)
    options = ["lake", "-i", "model", "--by", "hr", "--where", "hr>1", "--json"]
    assert cli("evaluate", *options, *on).json["log_loss"] == pytest.approx(cli("evaluate", *options).json["log_loss"])


def saved(name, frame):
    frame.to_parquet(name) if name.endswith("parquet") else frame.to_csv(name, index=False)
    return name


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_absent_column_is_missing_cells(cli, ending):
    cli("train", saved("a.csv", log()), "--label", "y", "-f", "model")
    path = saved(f"b.{ending}", log().drop(columns=["price", "hr"]))
    assert "--columns changing" in cli("predict", path, "-i", "model", code=1).err
    result = cli("predict", path, "-i", "model", "--columns", "changing")
    assert "lacks 'hr', 'price'" in result.err
    assert result.out == cli("predict", saved("c.csv", log().assign(price=None, hr=None)), "-i", "model").out


@pytest.mark.parametrize("options", ["--numeric price", "--model ffm -b 14", "--model deep -b 14", "-l 0.2"])
def test_a_new_column_is_adopted_and_the_old_weights_stay(cli, options):
    old = saved("old.csv", log())
    cli("train", old, "--label", "y", *options.split(), "-f", "old")
    later = log(rows=200).assign(device=lambda frame: frame.y * 3, aaa="x")
    assert "--columns changing" in cli("train", saved("new.csv", later), "-i", "old").err
    strict = cli("train", "new.csv", "-i", "old", "-p", "-").numbers
    result = cli("train", "new.csv", "-i", "old", "--columns", "changing", "-f", "new", "-p", "-")
    assert "adopts the new columns 'aaa', 'device'" in result.err
    assert result.numbers[0] == pytest.approx(strict[0], abs=0.01)
    assert cli("evaluate", "new.csv", "-i", "new", "--json").json["auc"] > 0.99


def test_a_new_model_takes_the_columns_of_every_file(cli):
    first, second = log().drop(columns="price"), log().drop(columns="site")
    options = ["--label", "y", "--columns", "changing", "-p", "-"]
    ours = cli("train", saved("a.csv", first), saved("b.parquet", second), *options).out
    assert ours == cli("train", saved("all.csv", pd.concat([first, second])), *options).out


def test_change(cli):
    path = saved("a.csv", log())
    cli("train", path, "--label", "y", "-l", 0.1, "--cross", "hr,site", "-f", "model")
    more = ["--cross", "price,site", "-l", 0.01, "--negative-rate", 0.5]
    assert "give --change" in cli("train", path, "-i", "model", "--relearn", *more, code=2).err
    first = cli("train", path, "-i", "model", "--relearn", *more, "--change", "-f", "changed", "-p", "-").numbers[0]
    assert first == cli("predict", path, "-i", "model").numbers[0]
    info = cli("model", "info", "changed", "--json").json
    assert (info["learning_rate"], info["settings"]["negative_rate"]) == (0.01, 0.5)
    assert info["settings"]["cross"] == [["hr", "site"], ["price", "site"]]
    assert (
        "has learned the column 'hr'"
        in cli("train", path, "-i", "model", "--relearn", "--drop", "hr", "--change", code=2).err
    )
    assert "conflicts" in cli("train", path, "-i", "model", "--relearn", "-b", 5, "--change", code=2).err
    path = saved("b.csv", log().assign(shop=7, leak=1))
    cli(
        "train",
        path,
        "-i",
        "model",
        "--relearn",
        "--columns=changing",
        "--change",
        "--categorical=shop",
        "--drop=leak",
        "-f",
        "m",
    )
    assert [(name, kind.name) for name, kind in load("m").layout.kinds.items()][3:] == [("shop", "CATEGORICAL")]


def test_naive_bayes_adopts_a_column_that_it_counts(cli):
    old, new = saved("a.csv", log()), saved("b.csv", log().assign(shop=lambda frame: frame.y))
    cli("nb", old, "--label", "y", "-f", "model")
    cli("nb", new, "-i", "model", "--columns", "changing", "-f", "continued")
    cli("nb", old, new, "--label", "y", "--columns", "changing", "-f", "whole")
    ours, theirs = (cli("predict", new, "-i", name).numbers for name in ("continued", "whole"))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_model_with_a_column_for_each_feature_cannot_adopt_one(cli):
    path = write("t.csv", "id,y,x1,x2,x3,new\nr,a,1,2,3,4\n")
    error = cli("discriminant", path, "-i", DATA / "models/1/lda.model", "--columns", "changing", code=2).err
    assert "can't take new columns" in error
