"""Feature names, `model top` and `model info`."""

from pathlib import Path

import mmh3
import numpy as np
import pytest

from streamlearn.pipeline.model_file import read_model_file, write_model_file
from tests.support import blocks_of, click_lines, learned_content, write

LINES = click_lines(300)


def top(cli, model, *options):
    return {each["name"]: each for each in cli("model", "top", model, "-n", 999, "--json", *options).json["features"]}


def test_names_survive_continuing_and_merging(cli):
    days = [write(f"{site}.vw", f"1 |s site={site}\n0 |s other\n" * 20) for site in "ab"]
    for day in days:
        cli("train", day, "--names", "-f", f"{day}.model")
    cli("train", days[1], "-i", "a.vw.model", "-f", "continued")
    cli("model", "merge", "a.vw.model", "b.vw.model", "-f", "merged")
    for model in ("continued", "merged"):
        found = top(cli, model)
        assert found.keys() == {"s^site=a", "s^site=b", "s^other", "Constant"}
        assert found["s^site=b"]["weight"] > 0 > found["s^other"]["weight"]
        assert found["s^site=a"]["index"] == mmh3.hash("site=a", mmh3.hash("s", signed=False), signed=False) % 2**22


def test_crowded_names_depend_on_neither_batches_nor_breaks_and_admit_a_late_feature(cli):
    """A name of digits is its own hash, so these all compete for one set of eight."""
    rivals = [number * pow(0x9E3779B1, -1, 2**32) % 2**32 for number in range(60)]
    chosen = [*np.random.default_rng(0).choice(rivals[:-1], 500), *[rivals[-1], rivals[0], rivals[1]] * 20]
    lines = [f"{row % 2} | {number}\n" for row, number in enumerate(chosen)]
    cli("train", write("all.vw", lines), "--names", "-f", "whole")
    with blocks_of(300):
        cli("train", write("first.vw", lines[:251]), "--names", "-f", "parts")
    with blocks_of(700):
        cli("train", write("rest.vw", lines[251:]), "-i", "parts", "-f", "parts")
    assert learned_content("whole") == learned_content("parts")
    found = {name: each["index"] for name, each in top(cli, "whole").items() if name not in (None, "Constant")}
    assert str(rivals[-1]) in found
    assert len(found) <= 8
    assert all(int(name) % 2**22 == index for name, index in found.items())


@pytest.mark.parametrize(
    "command", ["train", "train --shuffle --passes 2 --holdout-off", "train --cache c", "tune --try l2=0"]
)
def test_names_change_no_prediction_and_come_through_a_spool(cli, command):
    arguments = [*command.split(), write("rows.vw", LINES), "-q", "ua"]
    cli(*arguments, "-f", "plain")
    cli(*arguments, "--names", "-f", "named")
    assert cli("predict", "rows.vw", "-i", "plain").out == cli("predict", "rows.vw", "-i", "named").out
    rows = cli("features", "rows.vw", "-i", "named", "--json").rows
    expected = {name: index for row in rows for name, (index, _) in zip(row["names"], row["features"], strict=True)}
    found = top(cli, "named")
    assert {name: expected[name] for name in found} == {name: each["index"] for name, each in found.items()}
    assert len(found) == len(set(expected.values()))
    assert "--names" in cli("model", "top", "plain").err
    assert "--names" in cli("model", "export", "plain", "--column", "ad", code=1).err


def test_a_shared_bucket_goes_by_its_most_frequent_feature(cli):
    cli("train", write("rows.vw", "1 | 1\n" + "0 | 17\n" * 3), "-b", 4, "--noconstant", "--names", "-f", "model")
    assert cli("model", "top", "model").out.splitlines()[1].endswith(" 1  17  (+1)")


def test_softmax_names_each_class_and_a_terminal_is_sent_only_text(cli):
    cli("train", write("rows.vw", "cat |a fur\nbird |a \x9b2J\n" * 20), "--loss", "softmax", "--names", "-f", "model")
    found = cli("model", "top", "model", "--column", "a", "--json").json["features"]
    assert {(each["class"], each["name"]) for each in found if each["weight"] > 0} == {
        ("cat", "a^fur"),
        ("bird", "a^\x9b2J"),
    }
    assert "\x9b" not in cli("model", "top", "model").out


def test_later_names_need_a_higher_count(cli):
    cli("train", write("rows.vw", "1 |a x\n"), "--names", "-f", "model")
    header, arrays = read_model_file("model")
    del header["checksum"]
    write_model_file("late", header, arrays | {"names.given": np.array([2 * 2**18])})
    cli("train", write("rows.vw", "0 |a often\n" * 4 + "1 |a seldom\n" * 3), "-i", "late", "-f", "late")
    assert top(cli, "late").keys() == {"a^x", "a^often", "Constant", None}


def test_info_advises_on_a_crowded_table(cli):
    write("rows.vw", [f"{row % 2} |a f{row}\n" for row in range(2000)])
    for bits in (10, 18):
        cli("train", "rows.vw", "-b", bits, "-f", bits)
    crowded, roomy = (cli("model", "info", bits, "--json").json for bits in (10, 18))
    assert (crowded["rows"], crowded["positive_share"], roomy["advice"]) == (2000, 0.5, None)
    assert crowded["occupancy"] == pytest.approx(1 - np.exp(-2001 / 1024), abs=0.03)
    assert crowded["estimated_features"] == pytest.approx(2001, rel=0.1)
    assert "-b 14" in cli("model", "info", 10).out


def test_the_learning_curve_is_drawn_or_refused_before_reading(cli):
    cli("train", write("rows.vw", LINES), "--passes", 3, "--validate", "rows.vw", "--plot", "curve.svg")
    assert "kept: pass 3" in Path("curve.svg").read_text()
    assert ".png" in cli("train", write("bad.vw", "oops"), "--plot", "curve.txt", code=2).err
