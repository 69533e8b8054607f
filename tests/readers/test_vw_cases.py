"""Lines with what Vowpal Wabbit 9.11.9 made of each."""

import json

import numpy as np
import pytest

from tests.support import DATA, write

CASES = [json.loads(line) for line in (DATA / "vw_cases.jsonl").read_text().splitlines()]


def show(cli, case, code):
    content = case["input"].encode() if case["input"] is not None else bytes.fromhex(case["input_hex"])
    return cli("features", write("case.vw", content), "--json", *case["flags"], code=code)


def assert_same(rows, examples):
    assert len(rows) == len(examples)
    for row, example in zip(rows, examples, strict=True):
        assert all(row[key] == example[key] for key in ("label", "importance", "initial", "tag"))
        ours, theirs = np.array(sorted(row["features"])), np.array(sorted(example["features"]))
        assert ours[:, 0].tolist() == theirs[:, 0].tolist()
        np.testing.assert_allclose(ours[:, 1], theirs[:, 1], rtol=1e-5)


def cases(expect):
    return pytest.mark.parametrize("case", [pytest.param(c, id=str(c["id"])) for c in CASES if c["expect"] == expect])


@cases("same")
def test_well_formed_lines_give_vw_features(cli, case):
    assert_same(show(cli, case, 0).rows, case["examples"])


@cases("refuse")
def test_lines_where_vw_loses_data_are_refused(cli, case):
    result = show(cli, case, 2 if case["error"] else 1)
    assert not result.out
    assert case["error"] or "case.vw, line 1: " in result.err


@cases("open")
def test_hazards_are_refused_or_read_as_meant(cli, case):
    result = show(cli, case, None)
    if case["id"] in (42, 75, 77, 83, 115, 133):
        assert_same(result.rows, case["examples"])
    elif case["id"] in (28, 63, 70):
        clean = {28: "1 |\n", 63: "1 |u red\n", 70: ""}[case["id"]]
        assert result.rows == cli("features", write("clean.vw", clean), "--json").rows
    elif case["id"] in (76, 78):
        assert [row["tag"][:4] for row in result.rows] == ["save"]
    elif case["id"] == 12:
        assert result.rows[0]["label"] == case["input"].split()[0]
    elif case["id"] == 52:
        assert result.rows[0]["names"] == ["u^grade^e", "u^cell^E4", "u^dash^-", "u^dot^.", "u^grade^f", "Constant"]
    else:
        assert result.code in (1, 2)
        assert "rror" in result.err
