"""`model compact`, held to the full model that it comes from."""

import pickle
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import streamlearn
from streamlearn.errors import ModelError, SettingsError
from streamlearn.pipeline.model_file import read_model_file, write_model_file
from streamlearn.pipeline.storage import load
from tests.support import DATA, STORED, click_lines, labels_of, real_data, stored_case, write

LINES = click_lines(2000)


@pytest.fixture
def models(cli):
    """The files `full` and `small`."""
    cli("train", write("rows.vw", LINES), "-q", "ua", "--names", "-f", "full")
    return cli("model", "compact", "full", "-f", "small", "--json").json


@pytest.mark.parametrize("optimizer", ["bayes", "adagrad"])
@pytest.mark.parametrize(("ending", "options"), [("vw", []), ("tsv", ["--no-header", "--label", 1])])
def test_a_quarter_of_the_size_for_the_same_loss(cli, optimizer, ending, options):
    cli("train", real_data(f"criteo/train.{ending}.gz"), *options, "--optimizer", optimizer, "-f", "full")
    cli("model", "compact", "full", "-f", "small")
    test = real_data(f"criteo/test.{ending}.gz")
    full, small = (cli("evaluate", test, "-i", model, "--json").json["log_loss"] for model in ("full", "small"))
    assert small - full < 0.0002
    assert Path("small").stat().st_size < Path("full").stat().st_size / 4


@pytest.mark.parametrize("optimizer", ["bayes", "adagrad"])
def test_dropping_many_small_negative_weights_shifts_no_scores(cli, optimizer):
    rng = np.random.default_rng(0)
    ids = rng.integers(20_000, size=(20_000, 10))
    lines = [f"{int(rng.random() < 0.005)} |a {' '.join(map(str, row))}\n" for row in ids]
    cli("train", write("rows.vw", lines[:15_000]), "--optimizer", optimizer, "-f", "full")
    figures = cli("model", "compact", "full", "-f", "small", "--json").json
    full, small = (cli("predict", write("new.vw", lines[15_000:]), "-i", name).numbers for name in ("full", "small"))
    assert figures["buckets_kept"] < figures["buckets_used"]
    assert small.mean() == pytest.approx(full.mean(), rel=0.005)


@pytest.mark.parametrize("model", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_stored_model_is_compacted_or_refused(cli, model):
    case = stored_case(model)
    if case["command"] != "train" or model.stem.startswith(("deep", "compact", "vw-compact")):
        assert str(model) in cli("model", "compact", model, "-f", "small", code=2).err
        assert not Path("small").exists()
        return
    cli("model", "compact", model, "-f", "small")
    rows = model.with_name(case["rows"])
    full, small = (streamlearn.load(path) for path in (model, "small"))
    method = "predict_proba" if case["show"] else "predict"
    np.testing.assert_allclose(getattr(small, method)(rows), getattr(full, method)(rows), atol=0.005)


def test_it_reports_sizes_and_keeps_what_it_knew(cli, models):
    assert [models["full_bytes"], models["bytes"]] == [Path(name).stat().st_size for name in ("full", "small")]
    assert 0 < models["expected_extra_log_loss"] < 0.0002
    full, small = (cli("model", "info", name, "--json").json for name in ("full", "small"))
    assert small["kind"] == "compact"
    for name in ("rows", "settings", "files", "profile", "buckets_used"):
        assert small[name] == full[name]
    assert "sound" in cli("model", "verify", "small").out
    assert load("small").model.memory_bytes == load("full").model.memory_bytes / 4


def test_names_are_kept_when_asked_for(cli, models):
    assert "'model compact'" in cli("model", "top", "small").err
    cli("model", "compact", "full", "--names", "-f", "named")
    [strongest] = cli("model", "top", "named", "-n", 1, "--column", "user", "--json").json["features"]
    weights = {
        each["name"]: each["weight"] for each in cli("model", "top", "full", "-n", 99, "--json").json["features"]
    }
    assert strongest["weight"] == pytest.approx(weights[strongest["name"]], abs=0.002)


def test_explanations_are_those_of_the_full_model(cli):
    table = ["y,site,price\n", *(f"{int(row % 3 == 0)},s{row % 6},{row % 9}\n" for row in range(300))]
    cli("train", write("rows.csv", table), "--label", "y", "-f", "full")
    cli("model", "compact", "full", "-f", "small")
    write("new.csv", "site,price\ns0,3\nnew,1000\n")
    full, small = (cli("predict", "new.csv", "-i", name, "--explain", 3).out for name in ("full", "small"))
    for ours, theirs in zip(small.split(), full.split(), strict=True):
        (name, _, amount), (full_name, _, full_amount) = ours.rpartition(":"), theirs.rpartition(":")
        assert name == full_name
        assert amount == full_amount or float(amount) == pytest.approx(float(full_amount), abs=0.005)


def test_a_scorer_gives_what_predict_does(cli, models):
    lines, scorer = [line.split(" ", 2)[2].strip() for line in LINES[:50]], streamlearn.Scorer("small")
    np.testing.assert_allclose(scorer.score(lines), cli("predict", "rows.vw", "-i", "small").numbers[:50], atol=1e-6)
    np.testing.assert_allclose(scorer.score(["|ad a1"], shared="|user u3"), scorer.score(["|user u3 |ad a1"]), 1e-6)


@pytest.mark.parametrize(
    "command",
    [
        "train more.vw -i small -f new",
        "train more.vw -i small --change -q aa -f new",
        "train rows.vw -i small --skip-learned -f new",
        "train more.vw --checkpoint small --resume -f new",
        "model merge full small -f new",
        "model merge small -f new",
        "model compact small -f new",
    ],
)
def test_what_needs_the_state_is_refused(cli, models, command):
    write("more.vw", click_lines(50, seed=1))
    assert "small is compact" in cli(*command.split(), code=2).err
    assert not Path("new").exists()


def test_it_has_no_uncertainty(cli, models):
    result = cli("predict", "rows.vw", "-i", "small", "--uncertainty", code=2)
    assert "--uncertainty needs" in result.err
    assert not result.out


def test_an_estimator_scores_and_pickles_but_does_not_continue(cli, models):
    estimator = pickle.loads(pickle.dumps(streamlearn.load("small")))
    assert (estimator.predict("rows.vw") == labels_of(LINES)).mean() > 0.7
    with pytest.raises(SettingsError, match="is compact"):
        estimator.partial_fit("rows.vw")


def test_it_never_replaces_its_source(cli, models):
    before = Path("full").read_bytes()
    Path("link").symlink_to("full")
    Path("twin").hardlink_to("full")
    for name in ("full", "./full", "link", "twin", Path("full").resolve().as_uri()):
        assert "would replace the full model" in cli("model", "compact", "full", "-f", name, code=2).err
    assert Path("full").read_bytes() == before
    cli("model", "compact", "full", "-f", shutil.copy("full", "live"))
    assert Path("live").read_bytes() == Path("small").read_bytes()


def test_the_docs_are_enough_to_read_its_arrays(cli, models):
    def numbers(stream, width):
        planes = np.frombuffer(zlib.decompress(stream), np.uint8).reshape(width, -1).astype(np.int64)
        return sum(plane << 8 * place for place, plane in enumerate(planes))

    with safe_open("small", "np") as file:
        gaps, weights, totals = map(file.get_tensor, ("gaps", "weights", "totals"))
    folded, columns = numbers(weights, 2), load("full").model.parameters()
    expected = columns["weight"][columns["index"].searchsorted(numbers(gaps, 4).cumsum())]
    np.testing.assert_allclose(np.where(folded % 2, -(folded + 1), folded) / 2 * totals[3], expected, atol=totals[3])


@pytest.mark.parametrize(
    ("name", "content"),
    [("gaps", 0), ("gaps", 255), ("scales", 0), ("scales", 255), ("weights", None), ("profile.codes", 255)],
)
def test_streams_of_impossible_numbers_are_refused(name, content):
    header, arrays = read_model_file(str(DATA / "models/2/compact.model"))
    del header["checksum"]
    size = len(zlib.decompress(arrays[name]))
    arrays[name] = np.frombuffer(zlib.compress(bytes(10**7) if content is None else bytes([content]) * size), np.uint8)
    write_model_file("odd", header, arrays)
    with pytest.raises(ModelError, match="not a valid model"):
        load("odd")
