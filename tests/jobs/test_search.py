"""`tune --search crosses` and `--try drop`, against planted crosses and against plain runs of `train`."""

import gzip
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn.jobs.search.residuals import Column, Errors
from streamlearn.jobs.search.screen import score
from tests.support import blocks_of, process, real_data, write

SEARCH = ["--search", "crosses", "-b", 18]


def table(rows, sizes, planted=(), seed=0):
    """Categories and their scores. A planted pair is a chessboard, so neither column has an effect of its own."""
    random = np.random.default_rng(seed)
    codes = [random.integers(size, size=rows) for size in sizes]
    scores = np.zeros(rows)
    for place, size in enumerate(sizes):
        if not any(place in pair for pair in planted):
            scores += random.normal(0, 0.4, size)[codes[place]]
    for first, second in planted:
        scores += 3 * ((codes[first] + codes[second]) % 2) - 1.5
    return pd.DataFrame({f"c{place:02}": [f"v{code}" for code in each] for place, each in enumerate(codes)}), scores


def clicks(scores):
    return (np.random.default_rng(7).random(len(scores)) < 1 / (1 + np.exp(-scores))).astype(int)


def save(frame, labels, name="t.csv"):
    frame.assign(y=labels).to_csv(name, index=False)
    return [name, "--label", "y"]


@pytest.fixture
def small():
    frame, scores = table(2000, [2, 4, 3, 5], [(0, 1)])
    return save(frame, clicks(scores))


def test_two_planted_crosses_among_20_columns(cli):
    frame, scores = table(20_000, [2, 2, 6, 10, 20, 50, 200, 3, 7, 100] * 2, [(0, 1), (6, 12)])
    labels = clicks(scores)
    train = save(frame[:16_000], labels[:16_000])
    save(frame[16_000:], labels[16_000:], "test.csv")
    found = cli("tune", *train, *SEARCH, "-f", "best", "--json").json
    assert (found["crosses"], found["reads"]) == ([["c00", "c01"], ["c06", "c12"]], 3)
    cli("train", *train, "-b", 18, "-f", "plain")
    best, plain = (cli("evaluate", "test.csv", "-i", name, "--json").json["log_loss"] for name in ("best", "plain"))
    assert best < plain - 0.1


@pytest.mark.parametrize("options", [[], ["--optimizer", "sgd"], ["--loss", "squared"]])
def test_additive_data_gets_no_cross(cli, options):
    frame, scores = table(5000, [2, 3, 5, 10, 50, 200] * 2)
    rows = save(frame, scores if "squared" in options else clicks(3 * scores))
    found = cli("tune", *rows, *SEARCH, *options, "--json").json
    assert (found["crosses"], found["reads"], len(found["trials"])) == ([], 2, 1)


def test_the_printed_options_train_the_saved_model(cli):
    frame, scores = table(2000, [2, 4, 3], [(0, 1)])
    rows = save(frame.rename(columns={"c00": "Size, $cm"}), clicks(scores))
    options = shlex.split(cli("tune", *rows, *SEARCH, "--names", "-f", "best").out.splitlines()[-1])
    assert options == ["--cross", "c01,size? $cm"]
    cli("train", *rows, "-b", 18, *options, "--names", "-f", "model")
    assert Path("best").read_bytes() == Path("model").read_bytes()


@pytest.mark.parametrize("options", [[], ["--numeric", "a,b"]])
def test_a_product_of_numbers(cli, options):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(-3, 3, (6000, 4)).round(1) * 1000, columns=list("abcd"))
    rows = save(frame, frame.a * frame.b + 1000 * frame.c)
    assert cli("tune", *rows, *SEARCH, "--loss", "squared", *options, "--json").json["crosses"] == [["a", "b"]]


@pytest.mark.parametrize("classes", [2, 3, 11])
def test_softmax(cli, classes):
    frame = pd.DataFrame(np.random.default_rng(0).integers(classes, size=(3000, 4)), columns=list("abcd"))
    rows = save(frame, [f"class {number}" for number in (frame.b + frame.d) % classes])
    assert cli("tune", *rows, *SEARCH, "--loss", "softmax", "--json").json["crosses"] == [["b", "d"]]


def test_lines_are_crossed_by_whole_names(cli):
    frame, scores = table(4000, [2, 4, 3, 2, 2], [(0, 1), (3, 4)])
    lines = [
        f"{label} |user {a} |u^rl {b} |ad {c} | x={d} y={e}\n"
        for label, (a, b, c, d, e) in zip(clicks(scores), frame.to_numpy(), strict=True)
    ]
    found = cli("tune", write("rows.vw", ["1 |ad v0\n", *lines]), *SEARCH, "--json").json
    assert sorted(found["crosses"]) == [["", ""], ["u^rl", "user"]]


def test_a_cross_that_is_given_is_kept_and_not_found_again(cli):
    frame, scores = table(3000, [2, 4, 2, 6], [(0, 1), (2, 3)])
    rows = save(frame, clicks(scores))
    assert cli("tune", *rows, *SEARCH, "--cross", "c0[01],c0[01]", "-f", "best", "--json").json["crosses"] == [
        ["c02", "c03"]
    ]
    cli("predict", "t.csv", "-i", "best", "--cross", "c00,c01", "--cross", "c02,c03")


def test_beside_tries_each_variant_is_trained_with_and_without(cli, small):
    found = cli("tune", *small, *SEARCH, "--try", "l=0.3,1e9", "--try", "drop=none,c00", "--json").json
    options = [tuple(trial["options"].values()) for trial in found["trials"]]
    assert options[0] == ("0.3", "none", "found")
    assert sorted(options[1:3]) == [("0.3", "c00", "none"), ("0.3", "none", "none")]
    assert (len(options), found["reads"]) == (6, 4)


def test_validation_rows_can_overrule_a_cross(cli, small):
    frame, scores = table(1000, [2, 4, 3, 5], [(0, 1)])
    save(frame, clicks(-scores), "later.csv")
    found = cli("tune", *small, *SEARCH, "--validate", "later.csv", "--json").json
    assert found["crosses"] == []
    assert [(each["cross"], each["kept"]) for each in found["candidates"]] == [(["c00", "c01"], False)]


def test_a_search_can_go_by_auc(cli, small):
    found = cli("tune", *small, *SEARCH, "--metric", "auc", "--json").json
    crossed, plain = (trial["auc"] for trial in found["trials"])
    assert found["crosses"] == [["c00", "c01"]]
    assert found["candidates"][0]["gain"] == pytest.approx(crossed / plain - 1)


def test_sorted_rows_need_a_shuffle(cli):
    frame, scores = table(3000, [2, 4, 3, 5], [(0, 1)])
    labels = clicks(scores)
    rows = save(frame.iloc[labels.argsort(kind="stable")], np.sort(labels))
    assert "--shuffle" in cli("tune", *rows, *SEARCH, code=1).err
    assert cli("tune", *rows, *SEARCH, "--shuffle", "--json").json["crosses"] == [["c00", "c01"]]


def test_a_thinned_sample_does_not_depend_on_blocks(cli, small, monkeypatch):
    monkeypatch.setattr("streamlearn.jobs.search.residuals._BUDGET", 28 * 500)
    whole = cli("tune", *small, *SEARCH, "--json")
    with blocks_of(900):
        pieces = cli("tune", *small, *SEARCH, "--json", "--threads", 1)
    [line] = [line for line in whole.err.splitlines() if line.startswith("screened")]
    assert 350 < int(line.split()[-2]) <= 500
    assert line in pieces.err
    assert whole.json["crosses"] == pieces.json["crosses"] == [["c00", "c01"]]


@pytest.mark.parametrize("options", [SEARCH, ["--try", "drop=c02,none,c00"]])
def test_a_pipe_gives_the_same_as_a_file(cli, small, options):
    piped = process("tune", "--format", "csv", *small[1:], *options, stdin=gzip.compress(Path("t.csv").read_bytes()))
    assert (piped.code, piped.out) == (0, cli("tune", *small, *options).out)


@pytest.mark.parametrize("options", [SEARCH, ["--try", "drop=c02,none,c00"]])
def test_a_cache_changes_nothing(cli, small, options):
    expected = cli("tune", *small, *options).out
    cli("train", *small, "--drop", "c03", "--cache", "cache")
    assert [cli("tune", *small, *options, "--cache", "cache").out for _ in range(2)] == [expected] * 2


def test_a_warning_is_given_once(cli, small):
    write("t.csv", [Path("t.csv").read_text(), "too,short\n"])
    assert cli("tune", *small, *SEARCH, "--skip-bad", 1, "--quiet").err.count("line 2002") == 1


def test_refusals(cli, small):
    assert "--search" in cli("tune", *small, code=2).err
    assert "no rows" in cli("tune", write("empty.vw", ""), *SEARCH, code=1).err
    wide = save(pd.DataFrame(np.eye(257)), np.arange(257) % 2, "wide.csv")
    assert "at most 256 columns" in cli("tune", *wide, *SEARCH, code=2).err
    lines = write("wide.vw", [f"{number % 2} |n{number} x\n" for number in range(257)])
    assert "at most 256 namespaces" in cli("tune", lines, *SEARCH, code=2).err


def test_a_score_follows_its_definition():
    random = np.random.default_rng(0)
    codes, values = random.integers(3, size=(2, 300, 2)), random.uniform(0.5, 2, (2, 300, 2)).astype(np.float32)
    residuals = (codes[0, :, 0] == codes[1, :, 1]) + random.normal(size=300)
    curvatures = random.uniform(0.5, 1.5, 300)
    sums, forecasts = np.zeros((2, 3, 3)), np.zeros(300)
    for row in range(300):
        products = np.outer(values[0, row], values[1, row])
        cells = np.ix_(codes[0, row], codes[1, row])
        forecasts[row] = ((sums[0] / (sums[1] + 20))[cells] * products).sum()
        np.add.at(sums[0], cells, residuals[row] * products)
        np.add.at(sums[1], cells, curvatures[row] * products**2)
    scale = np.linalg.lstsq((forecasts * curvatures**0.5)[:, None], residuals / curvatures**0.5, rcond=None)[0].item()
    gain = scale * forecasts @ residuals - (scale * forecasts) ** 2 @ curvatures / 2
    certainty = forecasts @ residuals / np.linalg.norm(forecasts * residuals)
    offsets = np.arange(0, 601, 2, np.int32)
    first, second = (Column(offsets, codes[at].ravel().astype(np.int32), values[at].ravel(), 3) for at in range(2))
    found = score(first, second, Errors(residuals[:, None], curvatures[:, None]))
    assert found == pytest.approx((scale, gain, certainty), rel=1e-5)


@pytest.mark.slow
def test_real_crosses_lower_the_test_loss(cli):
    folder = real_data("tables/amazon")
    cli("tune", folder / "train.parquet", "--label", "label", "--search", "crosses", "-f", "best")
    cli("train", folder / "train.parquet", "--label", "label", "-f", "plain")
    best, plain = (cli("evaluate", folder / "test.parquet", "-i", name, "--json").json for name in ("best", "plain"))
    assert best["log_loss"] < 0.98 * plain["log_loss"]


class TestDrop:
    @pytest.mark.parametrize("options", [[], ["--model", "ffm", "-b", 12, "--passes", 2], ["--cross", "c*,c*"]])
    def test_trials_equal_separate_runs_and_the_best_is_saved(self, cli, small, options):
        found = cli("tune", *small, *options, "--try", "drop=c02,c0[23],C00+c02", "-f", "best", "--json").json
        assert found["reads"] == len(found["trials"]) == 3
        for trial in found["trials"][::-1]:
            drop = trial["options"]["drop"].replace("+", ",")
            alone = cli("train", *small, *options, "--drop", drop, "-f", "model", "--json").json
            assert trial["log_loss"] == alone["log_loss"]
        assert Path("best").read_bytes() == Path("model").read_bytes()

    def test_the_best_model_needs_no_dropped_column(self, cli, small):
        cli("tune", *small, "--drop", "c00", "--try", "drop=c01", "-f", "best")
        assert len(cli("predict", write("new.csv", "c02,c03\nv0,v1\n"), "-i", "best").numbers) == 1

    def test_reads_are_ranked_by_the_metric(self, cli, small):
        trials = cli("tune", *small, "--try", "drop=c02,none,c03", "--metric", "auc", "--json").json["trials"]
        aucs = [trial["auc"] for trial in trials]
        assert (len(aucs), aucs) == (3, sorted(aucs, reverse=True))

    def test_it_stops_if_every_read_diverges(self, cli, small):
        tries = ["--try", "drop=c00,none", "--try", "l=1e9"]
        assert "-l" in cli("tune", *small, *tries, code=1).err

    def test_refusals(self, cli, small):
        assert "'c9'" in cli("tune", *small, "--try", "drop=none,c9", code=2).err
        assert "is for tables" in cli("tune", write("rows.vw", "1 |a x\n"), "--try", "drop=none,a", code=2).err
