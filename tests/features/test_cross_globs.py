"""Globs in --cross, against the same crosses written out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streamlearn
from streamlearn.pipeline.storage import load
from tests.support import write

COLUMNS = ["user_id", "user_age", "ad_id", "ad_size", "site"]
GLOB = ["--cross", "User_*,ad_*"]
PAIRS = [(ad, user) for ad in ("ad_id", "ad_size") for user in ("user_age", "user_id")]


def frame(columns=COLUMNS):
    return pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, len(columns) + 1)), columns=["y", *columns])


def rows(columns=COLUMNS, name="t.csv"):
    frame(columns).to_csv(name, index=False)
    return [name, "--label", "y"]


def crosses_of(path="model"):
    return list(load(path).layout.features.cross)


def test_a_glob_gives_the_model_of_its_names(cli):
    cli("train", *rows(), *GLOB, "-f", "model")
    cli("train", *rows(), *(f"--cross={ad},{user}" for ad, user in PAIRS), "-f", "named")
    assert Path("model").read_bytes() == Path("named").read_bytes()


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ("a b c", "--cross *,*", ["a b", "a c", "b c"]),
        ("a b c", "--cross a,* --cross b,a", ["a b", "a c"]),
        ("a b c", "--cross *,*,*", ["a b c"]),
        ("a b c", "--cross a,a", ["a a"]),
        ("a b c d e", "--cross *,* --drop c --tag d --ignore e", ["a b"]),
        ("a* ab c", "--cross a*,c", ["a* c"]),
        ("site.id site.kind c", "--cross site,c", ["c site.id", "c site.kind"]),
    ],
)
def test_what_a_glob_stands_for(cli, columns, options, expected):
    cli("train", *rows(columns.split()), *options.split(), "-f", "model")
    assert list(map(" ".join, crosses_of())) == expected


@pytest.mark.parametrize(
    ("cross", "message"),
    [("user_*,add_*", "'add_*' matches none"), ("y*,site", "'y*' matches none"), ("s*,site", "with itself")],
)
def test_a_glob_that_gives_nothing_is_refused(cli, cross, message):
    assert message in cli("train", *rows(), "--cross", cross, code=2).err


def test_too_many_crosses_are_refused(cli):
    wide = rows([f"c{number}" for number in range(100)])
    assert "10,000 crosses" in cli("train", *wide, "--cross", ",".join("*" * 16), code=2).err


def test_lines_take_no_glob(cli):
    lines = write("rows.vw", "1 |user a |ad b\n0 |user c |ad b\n")
    cli("train", write("first.vw", "1 |user d\n0 |ad e\n"), "-f", "model")
    for command in (["train"], ["train", "-i", "model", "--change"], ["tune", "--try", "l=1"]):
        assert "-q" in cli(*command, lines, "--cross", "u*,ad", code=2).err


def test_a_glob_can_be_repeated_even_after_new_columns(cli):
    cli("train", *rows(), *GLOB, "-f", "model")
    for day, more in enumerate([["ad_kind"], ["ad_kind", "os"]]):
        later = rows([*COLUMNS, *more], f"{day}.csv")
        cli("train", *later, *GLOB, "--columns", "changing", "-i", "model", "-f", "model")
    assert crosses_of() == PAIRS
    for other in ("user_*,site", "user_*,ad_i*"):
        assert "conflicts" in cli("predict", "1.csv", "-i", "model", "--cross", other, code=2).err
    assert "conflicts" in cli("predict", "1.csv", "-i", "model", *GLOB, "--cross", "os,site", code=2).err


def test_change_adds_the_crosses_of_a_glob(cli):
    cli("train", *rows(["user_id", "ad_id", "site"]), "--cross", "site,ad_id", "-f", "model")
    later = rows(name="later.csv")
    cli("train", *later, *GLOB, "--change", "--columns", "changing", "-i", "model", "-f", "model")
    assert crosses_of() == sorted([*PAIRS, ("ad_id", "site")])


def test_tune_tries_a_glob(cli):
    cli("tune", *rows(), "--try", "cross=user_*+ad_*", "-f", "model")
    assert crosses_of() == PAIRS


def test_an_estimator_takes_a_glob():
    table = frame()
    found = []
    for cross in (["user_*,ad_*"], PAIRS):
        model = (
            streamlearn.GradientClassifier(cross=cross)
            .fit(table[COLUMNS], table.y)
            .partial_fit(table[COLUMNS], table.y)
        )
        found.append(model.predict_proba(table[COLUMNS]))
    np.testing.assert_array_equal(*found)
