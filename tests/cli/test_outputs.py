"""Users' text in tables and on a terminal, and what an output's name promises."""

import contextlib
import csv
import os
import pty
import re
from pathlib import Path

import pandas as pd
import pytest

from tests.support import spawn, write

IDS = ["r1", "-Ab3_x", "-a-9_Q==", "@ann", "@zoë.b", "+4930123", "-1.5e+3", '5" disk', "a,b", "'x"]
FORMULAS = ["=1+1", "=A1", "=cmd|' /C calc'!A0", "@SUM(1)", "-2+3", '+HYPERLINK("http://x")', "-cmd|x!A0", "@a\n=1"]
AWKWARD = ['"quoted"', '"open', "a\tb"]
HOSTILE = "a\x1b[2J\x07\x9b31m\u202ez"


def train_with_tags(cli, tags):
    rows = pd.DataFrame({"id": tags, "y": [at % 2 for at in range(len(tags))], "x": tags})
    rows.to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "--label", "y", "--tag", "id", "--categorical", "x", "--names", "-f", "model")


@pytest.mark.parametrize(("path", "separator"), [("p.csv", ","), ("p.tsv", "\t")])
def test_ids_come_back_unchanged_and_formulas_stay_text(cli, path, separator):
    train_with_tags(cli, [*IDS, *AWKWARD, *FORMULAS])
    cli("predict", "rows.csv", "-i", "model", "-p", path)
    found = pd.read_csv(path, sep=separator)
    assert found["id"].tolist() == [*IDS, *AWKWARD, *("'" + text for text in FORMULAS)]
    judging = ["evaluate", "rows.csv", "--json"]
    from_file = cli(*judging, "--label", "y", "--tag", "id", "--predictions", path).json
    assert from_file["log_loss"] == pytest.approx(cli(*judging, "-i", "model").json["log_loss"])


def test_tsv_has_quotes_only_where_a_reader_needs_them(cli):
    train_with_tags(cli, [*IDS, *AWKWARD])
    cli("predict", "rows.csv", "-i", "model", "-p", "p.tsv", "--threshold", 0.5, "--probabilities")
    header, *rows = (line.split("\t") for line in Path("p.tsv").read_text().splitlines())
    assert header == ["id", "prediction", "p_0", "p_1"]
    assert [row[0] for row in rows[: len(IDS)]] == IDS
    assert {row[1] for row in rows[: len(IDS)]} <= {"0", "1"}
    assert [row["tag"] for row in cli("features", "p.tsv", "--tag", "id", "--json").rows] == [*IDS, *AWKWARD]

    cli("model", "export", "model", "-o", "w.tsv")
    cli("model", "export", "model", "-o", "w.pq")
    expected = pd.read_parquet("w.pq").replace({"name": {"x^a\tb": "x^a\ufffdb"}})
    for quoting in (csv.QUOTE_NONE, csv.QUOTE_MINIMAL):
        pd.testing.assert_frame_equal(pd.read_csv("w.tsv", sep="\t", quoting=quoting), expected, check_dtype=False)


@pytest.mark.parametrize(
    "command",
    [
        *(f"model export model -o w.{ending}" for ending in ("onnx", "json", "XLSX", "npy", "csv.gz")),
        *(f"predict rows.vw -i model -p w.{ending}" for ending in ("json", "jsonl", "xlsx", "arrow", "html")),
        *(f"evaluate rows.vw -i model --report w.{ending}" for ending in ("pdf", "csv", "json")),
        "train rows.vw -p w.json",
        "tsne rows.vw -p w.png",
    ],
)
def test_an_ending_of_another_format_is_refused_before_any_work(cli, command):
    write("rows.vw", "1 | x:bad:row\n")
    write("model", "not a model")
    assert "name the file without" in cli(*command.split(), code=2).err
    assert sorted(os.listdir()) == ["model", "rows.vw"]  # noqa: PTH208


def test_other_names_keep_working(cli):
    train_with_tags(cli, IDS)
    printed = cli("predict", "rows.csv", "-i", "model").out
    for name in ("scores", "scores.txt", "out.2024-01-02", "p.pred", "p.json.old"):
        cli("predict", "rows.csv", "-i", "model", "-p", name)
        assert Path(name).read_text() == printed
    cli("predict", "rows.csv", "-i", "model", "-p", "p.PQ")
    assert pd.read_parquet("p.PQ")["id"].tolist() == IDS


def on_terminal(*arguments):
    screen, terminal = pty.openpty()
    shown = b""
    with spawn(*arguments, stdout=terminal) as child:
        os.close(terminal)
        # Linux ends a terminal's output with an error.
        with contextlib.suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        assert child.wait(60) == 0, child.stderr.read()
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize(
    "command",
    [
        "predict {rows} -i model",
        "predict {rows} -i model --probabilities -p /dev/stdout",
        "train {rows} --loss softmax -p -",
        "tsne {rows} --perplexity 2 --iterations 10",
        "features {rows}",
        "pca {rows}",
        "evaluate {rows} -i model --by n",
        "model info model",
        "model top model",
        "model export model",
    ],
)
def test_users_text_stays_text_on_a_terminal(cli, command):
    text = HOSTILE.encode() + b"\x9b\xff"
    rows = write("\x1b[1m.vw", b"".join(b"%d%s '%s |n %d%s\n" % (at % 3, text, text, at, text) for at in range(9)))
    cli("nb", rows, "--names", "-f", "model")
    shown = on_terminal(*command.format(rows=rows).split())
    assert re.search(r"\\x1b\[2J", shown)
    assert shown.replace("\n", "").isprintable()


def test_a_file_name_stays_text_on_a_terminal(cli):
    cli("train", write("rows.vw", "1 | a\n0 | b\n"), "-f", "\x1b[2J")
    assert on_terminal("model", "verify", "\x1b[2J").startswith("\\x1b[2J is sound")


def test_files_and_pipes_get_the_text_as_it_is(cli):
    train_with_tags(cli, [HOSTILE, "plain"])
    assert HOSTILE in cli("predict", "rows.csv", "-i", "model").out
    assert HOSTILE in cli("model", "export", "model").out
    for command in ("predict rows.csv -i model -p", "model export model -o"):
        cli(*command.split(), "out.tsv")
        assert HOSTILE in Path("out.tsv").read_text()
