"""The kinds of fault that any command could have, tried on every command that they can reach."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn.models import memory
from tests.support import STORED, click_lines, write

LINES = click_lines(120)
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"y": RNG.integers(2, size=60), "a": RNG.integers(9, size=60) / 4, "b": RNG.integers(9, size=60)})
# Each ends in the option that names its output.
LEARNERS = {
    "train": "train -b 10 -f",
    "tune": "tune -b 10 --try learning-rate=0.1,0.5 -f",
    "nb": "nb -b 10 -f",
    "discriminant": "discriminant --gamma 0.5 -f",
    "knn": "knn -f",
    "pca": "pca -f",
}
USERS = {"predict": "predict -i model -p", "evaluate": "evaluate -i model --report"}
WRITERS = LEARNERS | USERS | {"tsne": "tsne -p"}
CONTINUERS = [name for name in LEARNERS if name != "tune"]
CLASSIFIERS = [name for name in LEARNERS if name != "pca"]
PARQUET = TABLE.to_parquet()
BAD_INPUT = {
    "cut gzip": ("cut.vw.gz", gzip.compress("".join(LINES).encode())[:400], "cut short"),
    "cut parquet": ("cut.parquet", PARQUET[: len(PARQUET) // 2], "cut short"),
    "stray text": ("bad.vw", [*LINES[:2], "1 |a x:3rd\n"], "line 3"),
    "binary": ("bad.vw", bytes(range(256)), "line 1"),
    "csv as vw": ("bad.vw", TABLE.to_csv(), "line 1"),
    "nan value": ("bad.vw", [*LINES[:2], "1 |a x:nan\n"], "line 3"),
    "infinite weight": ("bad.vw", [*LINES[:2], "1 inf |a x\n"], "line 3"),
}


def old_output(name):
    return Path(write("out", STORED[0].read_bytes() if name in LEARNERS else "the old output")).read_bytes()


@pytest.fixture
def run(cli):
    """Runs a command on some inputs, with its output in `out`. `predict` and `evaluate` first get a model."""

    def call(name, *inputs, code=0, out="out"):
        is_table = str(inputs[0]).endswith((".csv", ".tsv", ".parquet"))
        label = ["--label", "y"] * is_table
        if name in USERS and not Path("model").exists():
            rows = write("first.csv", TABLE.to_csv(index=False)) if is_table else write("first.vw", LINES)
            cli("train", rows, *label, "-b", 10, "-l", 0.5, "-f", "model")
        command = ["features", "--json"] if name == "features" else [*WRITERS[name].split(), out]
        return cli(*command, *inputs, *label, code=code)

    return call


@pytest.fixture
def outcome(cli, run):
    """What a command makes of some inputs, in a form that doesn't name them."""

    def call(name, *inputs, probe):
        result = run(name, *inputs, *["--json"] * (name == "evaluate"))
        if name in LEARNERS:
            return cli("predict", probe, "-i", "out").out
        if name == "evaluate":
            return result.json | {"already_learned_files": None}
        return Path("out").read_text() if name == "predict" else result.out

    return call


@pytest.mark.parametrize("name", [*WRITERS, "features"])
def test_bad_input_is_named_and_replaces_nothing(run, name):
    old = old_output(name)
    for path, content, cause in BAD_INPUT.values():
        Path("model").unlink(missing_ok=True)
        error = run(name, write(path, content), code=1).err
        assert path in error
        assert cause in error
        assert Path("out").read_bytes() == old
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("name", [*LEARNERS, "evaluate", "tsne"])
def test_nothing_to_learn_replaces_nothing(run, name):
    old = old_output(name)
    for rows in [""] + ["|a x\n|a y\n"] * (name not in ("pca", "tsne")):
        assert "none.vw" in run(name, write("none.vw", rows), code=1).err
        assert Path("out").read_bytes() == old


@pytest.mark.parametrize("name", [*CLASSIFIERS, "evaluate"])
@pytest.mark.parametrize("label", ["nan", "inf"])
def test_a_label_that_is_not_finite_is_named(run, name, label):
    assert "line 3" in run(name, write("bad.vw", [*LINES[:2], f"{label} |a x\n", *LINES]), code=1).err


@pytest.mark.parametrize("name", [*CONTINUERS, *USERS, "features"])
def test_a_damaged_model_gives_nothing(cli, run, name):
    run(name if name in LEARNERS else "train", write("rows.vw", LINES), out="model")
    good = Path("model").read_bytes()
    for content in (b"hello", good[:-1], good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]):
        write("model", content)
        result = run(name, "rows.vw", *["-i", "model"] * (name not in USERS), code=1)
        assert result.err.startswith("error: model is")
        assert not result.out
        assert not Path("out").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", [*LEARNERS, *USERS])
def test_a_full_disk_is_an_error(run, name):
    Path("full").symlink_to("/dev/full")
    assert "full: No space left" in run(name, write("rows.vw", LINES), out="full", code=1).err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", [*LEARNERS, "evaluate", "features"])
def test_a_lost_stdout_is_an_error_and_a_closed_pipe_is_quiet(run, name):
    (reader, pipe), stdout = os.pipe(), os.dup(1)
    os.close(reader)
    for descriptor, code in ((pipe, 141), (os.open("/dev/full", os.O_WRONLY), 1)):
        os.dup2(descriptor, 1)
        try:
            result = run(name, write("rows.vw", LINES), "--json", code=code)
        finally:
            os.dup2(stdout, 1)
            os.close(descriptor)
        assert ("error: can't write stdout: No space left" in result.err) == (code == 1)
    os.close(stdout)


@pytest.mark.parametrize("name", [*LEARNERS, *USERS, "features"])
def test_parts_threads_and_label_conventions_change_nothing(outcome, name):
    expected = outcome(name, write("rows.vw", LINES), probe="rows.vw")
    for part, content in {"b.vw": LINES[50:], "a.vw": LINES[:50], "_SUCCESS": "", ".a.vw.crc": "crc\0"}.items():
        write(f"parts/{part}", content)
    assert outcome(name, "parts", "--threads", 3, probe="rows.vw") == expected
    assert outcome(name, "parts/a.vw", "parts/b.vw", "--threads", 1, probe="rows.vw") == expected
    if name != "features":
        signed = [line.replace("0", "-1", line.startswith("0")) for line in LINES]
        assert outcome(name, write("signed.vw", signed), probe="rows.vw") == expected


@pytest.mark.parametrize("name", [*LEARNERS, *USERS, "features"])
def test_formats_and_column_orders_agree(outcome, name):
    expected = outcome(name, write("t.csv", TABLE.to_csv(index=False)), probe="t.csv")
    write("t.tsv", TABLE[["b", "y", "a"]].to_csv(index=False, sep="\t"))
    assert outcome(name, "t.tsv", probe=write("t.parquet", PARQUET)) == expected
    assert outcome(name, "t.parquet", probe="t.tsv") == expected


@pytest.mark.parametrize("name", LEARNERS)
def test_a_model_holds_its_columns_and_settings(cli, run, name):
    run(name, write("t.csv", TABLE.to_csv(index=False)), "--hash-seed", 3, out="model")
    write("renamed.csv", TABLE.rename(columns={"b": "c"}).to_csv(index=False))
    for command in ["predict", *[name] * (name != "tune"), *["evaluate"] * (name != "pca")]:
        assert "no column 'b'" in cli(command, "renamed.csv", "-i", "model", code=1).err
        assert "conflicts with model" in cli(command, "t.csv", "-i", "model", "--drop", "a", code=2).err
        cli(command, "t.csv", "-i", "model", *["--relearn"] * (command == name))


@pytest.mark.parametrize("name", [*LEARNERS, "features"])
def test_a_cross_of_a_name_that_no_row_has_draws_a_warning(run, name):
    assert (
        "warning: no row has a namespace or column named 'app'"
        in run(name, write("rows.vw", LINES), "--cross", "user,app").err
    )


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("size", ["1e-30", "1e30"])
def test_extreme_values_give_finite_predictions(cli, run, name, size):
    run(name, write("rows.vw", [f"1 |ad price:{size}\n", *LINES]))
    assert np.isfinite(cli("predict", "rows.vw", "-i", "out").numbers).all()


@pytest.mark.parametrize("name", ["train", "tune", "nb"])
def test_a_model_too_large_is_refused_before_reading(cli, monkeypatch, name):
    monkeypatch.setattr(memory, "usable_bytes", lambda: 2**30)
    command = LEARNERS[name].replace("-b 10", "-b 32").split()
    assert " bytes " in cli(*command, "model", write("bad.vw", "oops"), code=1).err


@pytest.mark.parametrize("name", ["train", "tune"])
def test_a_cache_is_never_stale(outcome, name):
    outcome(name, write("rows.vw", LINES), "--cache", "cache", probe="rows.vw")
    for rows, options in ((LINES[::-1], []), (None, ["--hash-seed", 1])):
        arguments = [write("rows.vw", rows) if rows else "rows.vw", *options]
        cached = outcome(name, *arguments, "--cache", "cache", probe="rows.vw")
        assert cached == outcome(name, *arguments, probe="rows.vw")
