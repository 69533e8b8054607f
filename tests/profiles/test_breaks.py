"""Broken columns are named, and sound ones are not."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

from streamlearn.profiles.profile import Profile
from streamlearn.profiles.watch import Watch
from tests.profiles.tables import RULES, clicks, compared, layout_of, problems, profile_of, read, watch_of
from tests.support import click_lines, real_data

BREAKS = {
    "null": ("site", lambda cells: None, "gone missing"),
    "half null": ("price", lambda cells: cells.where(cells.index % 3 == 0), "gone missing"),
    "sparse null": ("state", lambda cells: None, "gone missing"),
    "null time": ("at", lambda cells: None, "gone missing"),
    "default text": ("country", lambda cells: "unknown", "stuck"),
    "default number": ("age", lambda cells: 0, "stuck"),
    "re-keyed": ("country", lambda cells: cells.str.upper(), "new values"),
    "re-keyed users": ("user", lambda cells: "x" + cells, "new values"),
    "re-keyed numbers": ("ad", lambda cells: cells * 31 % 9973, "new values"),
    "booleans": ("mobile", lambda cells: cells.astype(int), "held booleans"),
    "units in text": ("price", lambda cells: cells.astype(str) + " eur", "held numbers"),
    "cents": ("price", lambda cells: cells * 100, "scale"),
    "thousands": ("price", lambda cells: cells / 1000, "scale"),
    "milliseconds": ("stamp", lambda cells: cells * 1000, "scale"),
}


@pytest.mark.parametrize("cells", RULES)
@pytest.mark.parametrize("kind", BREAKS)
def test_a_broken_column_is_named(kind, cells):
    name, broken, words = BREAKS[kind]
    rows = clicks(1)
    watch = compared(clicks(), rows.assign(**{name: broken(rows[name])}), cells)
    [warning] = watch.warnings()
    assert warning.startswith(f"the column '{name}' ")
    assert words in warning
    assert watch.figures()["broken_columns"] == 1
    assert watch.figures()["columns"][name]["drift"] > 0.3


def test_figures_are_those_of_the_rows():
    rows = clicks(1, 4000)
    rows.loc[rows.index % 4 == 0, "site"] = None
    rows.loc[rows.index % 5 == 0, "country"] = "in"
    columns = compared(clicks(), rows).figures()["columns"]
    expected = {"missing": 0.25, "missing_before": 0, "unseen": 0, "broken": 0}
    assert {name: columns["site"][name] for name in expected} == pytest.approx(expected, abs=0.03)
    assert columns["country"]["unseen"] == pytest.approx(0.2, abs=0.03)
    assert columns["country"]["drift"] == pytest.approx(0.2, abs=0.03)
    assert columns["age"]["drift"] < 0.1


def test_figures_before_any_row():
    layout = layout_of(clicks())
    assert Watch(Profile(), layout, finds_leaks=False).figures() == {"broken_columns": 0, "columns": {}}
    watch = Watch(profile_of(clicks(), layout), layout, finds_leaks=True)
    assert watch.figures() == {"broken_columns": 0, "leaking_columns": 0, "columns": {}}


@pytest.mark.parametrize("cells", [*RULES, "numbers"])
def test_numbers_that_have_shifted_one_place(cells):
    def table(seed):
        numbers = np.random.default_rng(seed).normal([10, 40, 20, 90], 3, (1000, 4))
        return pd.DataFrame(numbers, columns=list("zyxw")).assign(click=np.arange(1000) % 2)

    rows = table(1)
    found = problems(compared(table(0), rows.assign(y=rows.z, x=rows.y, w=rows.x), cells))
    assert found == {name: f"has shifted one place: it holds what '{was}' held" for name, was in ("yz", "xy", "wx")}


def test_lists_words_and_values():
    def table(seed, prefix="t", scale=1):
        rng = np.random.default_rng(seed)
        items = [" ".join(f"{prefix}{each}" for each in rng.integers(50, size=4)) for _ in range(1000)]
        return pd.DataFrame({"click": rng.integers(2, size=1000), "tags": items, "title": items}).assign(
            size=rng.uniform(1, 9, 1000) * scale
        )

    settings = {"split": ["tags"], "text": ["title"], "numeric": ["size"]}
    assert not compared(table(0), table(1), **settings).warnings()
    assert list(problems(compared(table(0), table(1, "x", 1000), **settings))) == ["tags", "title", "size"]


def test_namespaces():
    lines = click_lines(1000, seed=1)
    assert not compared(click_lines(1000), lines).warnings()
    without_user = [re.sub(r"\|user \S+", "", line) for line in lines]
    [warning] = compared(click_lines(1000), without_user).warnings()
    assert warning.startswith("the namespace 'user' has gone missing")
    assert not compared(click_lines(1000), without_user, ignore="u").warnings()
    assert list(problems(compared(click_lines(1000), [line.replace(" u", " id") for line in lines]))) == ["user"]


@pytest.mark.parametrize("kind", ["null", "sparse null", "re-keyed", "booleans", "cents", "default text"])
@pytest.mark.parametrize("night", [1, 7, 10])
def test_one_night_of_ten_is_named_with_its_place(kind, night):
    name, broken, _ = BREAKS[kind]
    nights = [clicks(each, 1000) for each in range(1, 11)]
    nights[night - 1][name] = broken(nights[night - 1][name])
    [warning] = compared(clicks(), pd.concat([each.astype(object) for each in nights])).warnings()
    assert f"'{name}'" in warning
    line = int(re.search(r"around rows.csv, line (\d+)", warning)[1])
    assert 1 < line - 1000 * (night - 1) <= 1001


@pytest.mark.parametrize("cells", RULES)
@pytest.mark.parametrize("shuffled", [False, True])
def test_sound_nights_are_silent(cells, shuffled):
    layout, profile = layout_of(clicks(), cells), Profile()
    for night in range(10):
        rows = clicks(night)
        if shuffled:
            # Shuffled, nothing shows that `slot` is no ordinary category.
            rows = rows.sample(frac=1, random_state=0).assign(slot="")
        assert watch_of(rows, layout, profile).warnings() == []
        profile = profile_of(rows, layout, profile)


def test_slices_orders_and_small_files_are_silent():
    layout, rows = layout_of(clicks()), clicks(1, 6000)
    profile = profile_of(clicks(), layout)
    one_user = rows[:1000].assign(user="u999999999", country="de", state=None, age=44, mobile=True)
    cases = [rows[rows.country == "de"], rows[rows.price > 60], rows[:200].assign(site=None), one_user[:200], one_user]
    cases += [rows.sort_values(name) for name in ("state", "country", "price", "user", "click", "age")]
    for case in cases:
        assert watch_of(case, layout, profile).warnings() == []


@pytest.mark.parametrize(("candidates", "users"), [(200, 60), (500, 2), (1000, 12)])
def test_requests_whose_candidates_share_a_user_are_silent(candidates, users):
    layout = layout_of(clicks())
    profile = profile_of(clicks(), layout)
    for night in range(1, 5):
        rows = clicks(night, candidates * users)
        shared = ["user", "country", "state", "age", "mobile"]
        rows[shared] = rows[shared].iloc[rows.index // candidates].reset_index(drop=True)
        assert watch_of(rows, layout, profile).warnings() == []
    assert list(problems(watch_of(rows.assign(site=None), layout, profile))) == ["site"]


def test_a_lasting_change_stops_being_named_and_a_passing_one_leaves_no_trace():
    layout = layout_of(clicks())
    profile = profile_of(pd.concat([clicks(night, 1000) for night in range(8)]), layout)
    for name, broken, _ in (BREAKS[kind] for kind in ("null", "re-keyed", "booleans", "cents", "default number")):
        first, second = (rows.assign(**{name: broken(rows[name])}) for rows in (clicks(8, 1000), clicks(9, 1000)))
        learned = profile_of(first, layout, profile)
        assert list(problems(watch_of(first, layout, profile))) == [name]
        assert not problems(watch_of(second, layout, learned))
        assert not problems(watch_of(clicks(9, 1000), layout, learned))


def test_a_column_that_was_mended_is_named_when_it_breaks_again():
    layout = layout_of(clicks())
    nights = [clicks(night, 1000) for night in range(8)]
    nights[4]["site"] = None
    profile = profile_of(pd.concat(nights), layout)
    assert list(problems(watch_of(clicks(8, 1000).assign(site=None), layout, profile))) == ["site"]


def test_blocks_and_shares_make_no_difference():
    layout, rows = layout_of(clicks()), clicks(1, 6000)
    rows.loc[4000:, "site"] = None
    profile = profile_of(clicks(), layout)
    assert watch_of(rows, layout, profile, block_bytes=5000).figures() == watch_of(rows, layout, profile).figures()
    whole = Watch(profile, layout, finds_leaks=True)
    for start in range(0, 6000, 1500):
        whole.merge(pickle.loads(pickle.dumps(watch_of(rows[start : start + 1500], layout, profile))))
    assert list(problems(whole)) == ["site"]


def test_news_names_a_break_once_before_the_rows_end():
    layout, rows = layout_of(clicks()), clicks(1, 12_000)
    rows.loc[1500:, "site"] = None
    watch, news = Watch(profile_of(clicks(), layout), layout, finds_leaks=False), []
    for batch in read(rows, layout, block_bytes=8000):
        watch.add(batch)
        news += [(batch.lines[-1], each) for each in watch.news()]
    [(line, warning)] = news
    assert line < 10_000
    assert "'site' has gone missing" in warning
    assert watch.warnings() == []
    assert watch.figures()["broken_columns"] == 1


def test_many_broken_columns_share_a_warning():
    table = pd.DataFrame(np.random.default_rng(0).random((400, 30))).add_prefix("c").assign(click=1)
    warnings = compared(table, table.assign(**{f"c{each}": None for each in range(25)})).warnings()
    assert len(warnings) == 10
    assert warnings[-1].startswith("16 more columns have broken: 'c9', ")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adult", "amazon", "california", "diamonds", "electricity", "hotels", "weather"])
def test_real_tables_are_silent_night_after_night(name):
    parts = [pd.read_parquet(real_data(f"tables/{name}/{part}.parquet")) for part in ("train", "test")]
    table = pd.concat(parts).rename(columns={"label": "click"})
    layout, profile = layout_of(table[:10]), Profile()
    for rows in np.array_split(np.arange(len(table)), 10):
        assert watch_of(table.iloc[rows], layout, profile).warnings() == []
        profile = profile_of(table.iloc[rows], layout, profile)
