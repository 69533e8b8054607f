import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from streamlearn.jobs.judging import importance
from tests.support import blocks_of, log_loss, write

EFFECTS = np.array([-1.5, -0.5, 0.5, 1.5])


def clicks(count, seed, bias=-1.0):
    rng = np.random.default_rng(seed)
    site, price = rng.integers(4, size=count), rng.normal(size=count).round(2)
    frame = pd.DataFrame({"site": np.array(list("abcd"))[site], "price": price, "fixed": "same"})
    frame["noise"] = rng.choice(list("uvwxyz"), count)
    frame["y"] = (rng.random(count) < expit(bias + EFFECTS[site] + 0.6 * price)) * 1
    return frame


def importances(cli, *arguments):
    return cli("evaluate", *arguments, "-i", "model", "--importance", "--json").json["importance"]


@pytest.fixture
def held_out():
    clicks(4000, 0).to_csv("train.csv", index=False)
    frame = clicks(3000, 1)
    frame.to_csv("test.csv", index=False)
    return frame


def exact_rise(cli, frame, column, loss):
    """The loss over every pair of a row and a value of the column, less the loss of the rows as they are."""

    def loss_of(rows):
        rows.to_csv("changed.csv", index=False)
        return loss(rows, cli("predict", "changed.csv", "-i", "model").numbers)

    shares = frame.groupby(column).w.sum() / frame.w.sum()
    changed = sum(share * loss_of(frame.assign(**{column: value})) for value, share in shares.items())
    return changed, loss_of(frame)


@pytest.mark.parametrize(
    "command",
    [
        ["train", "-b", 12],
        ["train", "-b", 12, "--optimizer", "adagrad"],
        ["train", "-b", 12, "--cross", "site,noise", "--numeric", "price"],
        ["train", "-b", 12, "--model", "fm"],
        ["train", "-b", 12, "--model", "ffm"],
        ["train", "-b", 12, "--model", "deep"],
        ["train", "-b", 12, "--loss", "softmax"],
        ["nb", "--kind", "mixed"],
        ["discriminant", "--categorical", "site,fixed,noise"],
        ["knn", "--neighbors", 200, "--categorical", "site,fixed,noise"],
    ],
    ids=lambda command: " ".join(map(str, command)),
)
def test_every_model_ranks_its_columns(cli, held_out, command):
    cli(*command, "train.csv", "--label", "y", "-f", "model")
    found = importances(cli, "test.csv")
    assert list(found)[:2] == ["site", "price"]
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert found["fixed"] == 0
    assert found["noise"] < 0.002


def test_it_is_the_rise_in_log_loss_even_where_rows_are_sorted_and_weighted(cli, held_out):
    cli("train", "train.csv", "--label", "y", "-b", 12, "-f", "model")
    frame = held_out.sort_values("site").assign(w=lambda rows: np.where(rows.site == "a", 4, 1))
    frame.to_csv("test.csv", index=False)
    with blocks_of(2000):
        found = importances(cli, "test.csv", "--weight", "w")
    changed, plain = exact_rise(cli, frame, "site", lambda rows, p: log_loss(rows.y.repeat(rows.w), p.repeat(rows.w)))
    assert found["site"] == pytest.approx(changed - plain, rel=0.05)


def test_for_numbers_it_is_the_rise_in_rmse(cli, held_out):
    frame = held_out.assign(y=held_out.price + 3 * (held_out.site == "a"), w=1)
    frame.to_csv("test.csv", index=False)
    cli("train", "test.csv", "--label", "y", "--loss", "squared", "-b", 12, "-f", "model")
    changed, plain = exact_rise(cli, frame, "site", lambda rows, p: np.mean((rows.y - p) ** 2))
    assert importances(cli, "test.csv")["site"] == pytest.approx(changed**0.5 - plain**0.5, rel=0.03)


def test_a_sample_keeps_rare_clicks_whatever_the_blocks(cli, monkeypatch):
    frame = clicks(20_000, 2, bias=-4).assign(w=1).sort_values("site")
    frame.to_csv("test.csv", index=False)
    clicks(20_000, 3, bias=-4).to_csv("train.csv", index=False)
    cli("train", "train.csv", "--label", "y", "-b", 12, "-f", "model")
    monkeypatch.setattr(importance, "SAMPLE_CELLS", 60_000)
    command = ["evaluate", "test.csv", "-i", "model", "--importance", "--json"]
    found = cli(*command).json
    assert frame.y.sum() < found["importance_rows"] < 3000
    changed, plain = exact_rise(cli, frame, "site", lambda rows, p: log_loss(rows.y, p))
    assert found["importance"]["site"] == pytest.approx(changed - plain, rel=0.15)
    with blocks_of(3000):
        assert cli(*command, "--threads", 2).json == found


def test_namespaces_get_the_credit_for_their_crosses_and_ngrams(cli):
    rng = np.random.default_rng(0)
    lines = []
    for user, ad, order, noise in rng.integers(2, size=(3000, 4)):
        label = int(rng.random() < expit(4 * (user ^ ad) + 2 * order - 3))
        words = "not good" if order else "good not"
        rare = "|rare r " if noise else ""
        lines.append(f"{label} |user u{user} {rare}|a^d a{ad} |text {words} | same\n")
    cli("train", write("train.vw", lines[:2000]), "-q", "ua", "--ngram", "t2", "-b", 12, "-f", "model")
    found = importances(cli, write("test.vw", lines[2000:]))
    assert min(found["user"], found["a^d"]) > found["text"] > 0.05
    assert found["rare"] < 0.002
    assert found["(default)"] == 0


def test_gates_and_refusals(cli, held_out):
    cli("train", "train.csv", "--label", "y", "-b", 12, "-f", "model")
    command = ["evaluate", "test.csv", "--importance"]
    assert "importance.site is" in cli(*command, "-i", "model", "--require", "importance.site<0.01", code=1).err
    assert "needs -i MODEL" in cli(*command, "--predictions", "test.csv", code=2).err
    assert "can't be used with --dask" in cli(*command, "-i", "model", "--dask", "local", code=2).err


def test_a_namespace_with_a_caret_has_one_name_throughout(cli):
    rows = write("carets.vw", [f"{row % 2} |a^b x{row % 2} |c y\n" for row in range(200)])
    cli("train", rows, "-f", "carets")
    figures = cli("evaluate", rows, "-i", "carets", "--importance", "--json").json
    assert set(figures["importance"]) == set(figures["columns"]) == {"a^b", "c"}
