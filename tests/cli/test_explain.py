import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from tests.support import blocks_of, click_lines, write

LEARNERS = ["bayes", "adagrad"]
ALL = 900


def shop(count, seed, spread=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "site": rng.choice(["a", "b", "c", None], count),
            "price": rng.lognormal(2, spread, count).round(2),
            "visits": rng.integers(3000 * spread, size=count),
            "when": pd.Timestamp("2024-03-04") + pd.to_timedelta(rng.integers(168, size=count), "h"),
            "note": rng.choice(["buy now now", "not now", ""], count),
        }
    )
    frame["y"] = (rng.random(count) < expit((frame.site == "a") * (frame.price > 7) * 3 - 1)) * 1
    return frame


def parsed(result):
    """For each line, its prediction as written and its contributions by name."""
    rows = []
    for line in result.out.splitlines():
        head, *fields = line.split("\t")
        pairs = [field.rpartition(":") for field in fields]
        assert len({name for name, _, _ in pairs}) == len(pairs)
        rows.append((head, {name: float(amount) for name, _, amount in pairs}))
    return rows


def reasons(cli, path, count=ALL, *options):
    return [row for _, row in parsed(cli("predict", path, "-i", "model", "--explain", count, *options))]


def sums(rows):
    return np.array([sum(row.values()) for row in rows])


@pytest.fixture
def tables():
    shop(1500, 0).to_csv("train.csv", index=False)
    frame = shop(120, 1, spread=2)
    frame.to_csv("new.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--numeric price --cross site,visits --text note --ngram 2",
        "--loss squared -q pv --noconstant",
        "--optimizer adagrad --cross site,visits --bin price",
        "--optimizer ftrl --l1 0.01 --loss squared --numeric price",
        "--optimizer sgd --l2 0.001 -l 0.1",
        "--model fm",
        "--model ffm",
        "--model fm --optimizer adagrad --loss squared",
        "--model ffm --optimizer adagrad",
        "--model deep",
    ],
)
def test_contributions_add_up_to_the_score(cli, tables, options):
    cli("train", "train.csv", "--label", "y", "-b", 14, *options.split(), "-f", "model")
    plain = cli("predict", "new.csv", "-i", "model")
    result = cli("predict", "new.csv", "-i", "model", "--explain", ALL)
    heads, rows = zip(*parsed(result), strict=True)
    assert list(heads) == plain.out.splitlines()
    assert sums(rows) == pytest.approx(plain.numbers if "squared" in options else logit(plain.numbers), abs=5e-5)
    with blocks_of(700):
        assert cli("predict", "new.csv", "-i", "model", "--explain", ALL, "--threads", 2).out == result.out


@pytest.mark.parametrize("optimizer", LEARNERS)
@pytest.mark.parametrize("model", ["linear", "fm", "ffm"])
def test_a_feature_gets_its_own_term_and_half_of_its_pairs(cli, model, optimizer):
    rng = np.random.default_rng(0)
    lines = [f"{u ^ a} |user u{u} |ad a{a} price:{p}\n" for u, a, p in rng.integers([2, 2, 5], size=(3000, 3))]
    cli("train", write("train.vw", lines), "-b", 12, "--model", model, "--optimizer", optimizer, "-f", "model")
    write("new.vw", "|user u1 |ad a0 price:3\n|ad a0 price:3\n|user u1\n|\n")
    whole, without, alone, empty = logit(cli("predict", "new.vw", "-i", "model").numbers)
    row = reasons(cli, "new.vw")[0]
    assert row.keys() == {"(intercept)", "user^u1", "ad^a0", "ad^price=3"}
    assert row["(intercept)"] == pytest.approx(empty, abs=1e-4)
    assert row["user^u1"] == pytest.approx((whole - without + alone - empty) / 2, abs=1e-4)


@pytest.mark.parametrize(("optimizer", "price"), [("bayes", "price^9.5"), ("adagrad", "price^[8,16)")])
def test_a_cell_is_one_contribution_even_in_a_cross(cli, tables, optimizer, price):
    options = ["--optimizer", optimizer, "--cross", "site,visits", "--cross", "price,site", "--text", "note"]
    cli("train", "train.csv", "--label", "y", *options, "-f", "model")
    write("new.csv", "site,price,visits,when,note\na,9.5,2500,2024-03-05 07:00:00,now now\n")
    names = {name.removesuffix(" (unseen)") for name in reasons(cli, "new.csv")[0]}
    cells = {"site^a", price, "visits^2500", "when^hour=7,weekday=tue", "note^now"}
    assert {frozenset(name.split("*")) for name in names - cells - {"(intercept)"}} == {
        frozenset(["site^a", "visits^2500"]),
        frozenset(["site^a", price]),
    }
    assert cells < names
    assert len(names) == 8


def test_a_number_beyond_those_seen_counts_as_the_nearest(cli, tables):
    cli("train", "train.csv", "--label", "y", "--drop", "site,when,note,price", "-f", "model")
    most = pd.read_csv("train.csv").visits.max()
    seen, beyond = reasons(cli, write("new.csv", f"visits\n{most}\n123456789012\n"))
    assert beyond["visits^123456789012 (unseen)"] == seen[f"visits^{most}"] != 0


@pytest.mark.parametrize("optimizer", LEARNERS)
def test_the_largest_come_first_and_unseen_values_last(cli, optimizer):
    cli("train", write("train.vw", click_lines(800)), "-q", "ua", "--optimizer", optimizer, "-f", "model")
    write("new.vw", "0 1 0.25 'first |user u1 |ad a2 a99 price:20\nbad\n")
    every = reasons(cli, "new.vw", ALL, "--skip-bad", 1)[0]
    assert every["(initial)"] == 0.25
    assert [name for name in every if "unseen" in name] == ["ad^a99 (unseen)", "user^u1*ad^a99 (unseen)"]
    assert list(every) == sorted(every, key=lambda name: -abs(every[name]))
    (head, few), skipped = parsed(cli("predict", "new.vw", "-i", "model", "--explain", 2, "--skip-bad", 1))
    assert head.endswith(" first")
    assert list(few.items()) == [*list(every.items())[:2], ("ad^a99 (unseen)", 0)]
    assert skipped == ("nan", {})


@pytest.mark.parametrize("optimizer", LEARNERS)
def test_a_class_is_explained_against_the_others(cli, tables, optimizer):
    options = ["--loss", "softmax", "--optimizer", optimizer, "-b", 14, "-f", "model"]
    for label in ("site", "y"):
        cli("train", "train.csv", "--label", label, *options)
        cli("predict", "new.csv", "-i", "model", "--probabilities", "--explain", 9, "-p", f"{label}.parquet")
        found = pd.read_parquet(f"{label}.parquet")
        logs = np.log(found.filter(regex="^p_"))
        wanted = logs.p_1 - logs.p_0 if label == "y" else logs.max(axis=1) - logs.mean(axis=1)
        assert found.filter(like="contribution_").sum(axis=1).to_numpy() == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet"])
def test_tables_hold_the_same_reasons_and_text_stays_text(cli, ending):
    rows = pd.DataFrame({"y": [1, 0] * 50, "=cmd()": ['a\t"b\nc', "d"] * 50, "n": "x"})
    rows.to_csv("train.csv", index=False)
    cli("train", "train.csv", "--label", "y", "-f", "model")
    rows.head(2).assign(n=["x", "new"]).to_csv("new.csv", index=False)
    lines = reasons(cli, "new.csv", 1)
    assert [list(row) for row in lines] == [['=cmd()^a "b c'], ["=cmd()^d", "n^new (unseen)"]]
    cli("predict", "new.csv", "-i", "model", "--explain", 1, "-p", f"out.{ending}")
    if ending == "parquet":
        found, mark = pd.read_parquet("out.parquet"), ""
    else:
        found, mark = pd.read_csv(f"out.{ending}", sep="," if ending == "csv" else "\t"), "'"
    assert list(found) == ["prediction", "feature_1", "contribution_1", "unseen"]
    assert list(found.feature_1) == [mark + '=cmd()^a\t"b\nc', mark + "=cmd()^d"]
    assert list(found.contribution_1) == pytest.approx(sums(lines), abs=1e-5)
    assert list(found.unseen.fillna("")) == ["", "n^new"]


def test_rows_with_nothing_to_list(cli):
    cli("train", write("train.vw", click_lines(50)), "--noconstant", "-f", "model")
    assert reasons(cli, write("new.vw", "|\n|\n")) == [{}, {}]


def test_what_cannot_be_explained_is_refused(cli):
    cli("nb", write("rows.vw", click_lines(50)), "-f", "counts")
    assert "evaluate --importance" in cli("predict", "rows.vw", "-i", "counts", "--explain", 3, code=2).err
    cli("train", "rows.vw", "-f", "model")
    assert "at most" in cli("predict", "rows.vw", "-i", "model", "--explain", 1001, "-p", "out.csv", code=2).err


@pytest.mark.parametrize("name", ["out.txt", "out.csv", "out.parquet"])
def test_earlier_reasons_may_be_replaced(cli, name):
    cli("train", write("rows.vw", "1 |a x\n0 |a y\n"), "-f", "model")
    cli("predict", "rows.vw", "-i", "model", "--explain", 3, "-p", name)
    assert cli("predict", "rows.vw", "-i", "model", "--explain", 2, "-p", name, code=None).code == 0
