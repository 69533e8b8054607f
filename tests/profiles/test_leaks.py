"""Columns that give the label away are named, and those that only predict it well are not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from tests.profiles.tables import RULES, clicks, layout_of, watch_of
from tests.support import click_lines

ROWS = 3000
NOISE = np.random.default_rng(7).random(ROWS)


def leaking(rows, cells="fine", **settings):
    watch = watch_of(rows, layout_of(rows, cells, **settings))
    assert all("gives the label away" in warning for warning in watch.warnings())
    assert watch.figures()["leaking_columns"] == len(watch.warnings())
    return [warning.split("'")[1] for warning in watch.warnings()]


@pytest.mark.parametrize("cells", RULES)
@pytest.mark.parametrize(
    "leak",
    [
        pytest.param(lambda y: y, id="copy"),
        pytest.param(lambda y: np.where(y, "bought", "left"), id="words"),
        pytest.param(lambda y: y * np.floor(NOISE * 10), id="count"),
        pytest.param(lambda y: np.where(y, "2024-03-05 09:00", None), id="time"),
        pytest.param(lambda y: np.where(y, [f"order{each}" for each in NOISE], None), id="id"),
        pytest.param(lambda y: 1 + 20 * y + NOISE, id="number"),
    ],
)
def test_two_classes(leak, cells):
    rows = clicks(rows=ROWS)
    assert leaking(rows.assign(after=leak(rows.click)), cells) == ["after"]


def test_rare_clicks():
    rng = np.random.default_rng(0)
    click = rng.random(60_000) < 0.001
    # Every click was viewed, and nearly no other row, yet most views have no click.
    viewed = click | (rng.random(60_000) < 0.005)
    rows = pd.DataFrame({"click": click * 1, "viewed": viewed, "dwell": click * rng.random(60_000), "flat": 1})
    assert leaking(rows) == ["dwell"]


def test_many_classes():
    classes = (NOISE * 12).astype(int)
    rows = clicks(rows=ROWS).assign(click=[f"c{each}" for each in classes], code=classes * 5 % 12, half=classes // 2)
    assert leaking(rows) == ["code"]


@pytest.mark.parametrize("cells", ["fine", "mixed"])
def test_regression(cells):
    rows = clicks(rows=ROWS)
    target = rows.price * (1 + NOISE / 2)
    assert leaking(rows.assign(click=target, cents=-100 * target + 3), cells) == ["cents"]


def test_one_feature_of_a_namespace():
    lines = click_lines(ROWS)
    assert leaking(lines) == []
    assert leaking([line.replace(" price", f" paid={line[0]} price") for line in lines]) == ["ad"]
    with_dwell = [line.replace("\n", f" |post dwell:{int(line[0]) * 3.5}\n") for line in lines]
    assert leaking(with_dwell) == ["post"]
    assert leaking(with_dwell, ignore="p") == []


def test_ids_and_clocks_of_rows_sorted_by_label_are_no_leaks():
    rows = clicks(rows=ROWS)
    assert leaking(rows.assign(click=np.arange(ROWS) // 1000)) == []
    assert leaking(rows.assign(click=np.arange(ROWS) // 1500)) == []
    assert leaking(rows.assign(click=np.arange(ROWS) + NOISE)) == []
    assert leaking(rows.assign(click=(NOISE[np.arange(ROWS) // 12] < 0.5) * 1)) == []


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_breast_cancer, datasets.load_digits])
def test_easy_problems_are_no_leaks(load):
    features, labels = load(return_X_y=True)
    assert leaking(pd.DataFrame(features).add_prefix("c").assign(click=labels)) == []


def test_blocks_and_shares_make_no_difference():
    rows = clicks(rows=ROWS)
    rows["after"] = rows.click * np.floor(NOISE * 10)
    layout = layout_of(rows)
    assert watch_of(rows, layout, block_bytes=4000).warnings() == watch_of(rows, layout).warnings()
    whole = watch_of(rows[:100], layout)
    for start in range(100, ROWS, 290):
        whole.merge(pickle.loads(pickle.dumps(watch_of(rows[start : start + 290], layout))))
    [warning] = whole.warnings()
    assert "'after'" in warning
