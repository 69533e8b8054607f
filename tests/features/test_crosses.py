import itertools
import math

import mmh3
import numpy as np
import pytest

from tests.support import read_rows, write


def fold(hashes):
    folded = 0
    for hashed in hashes:
        folded = (folded * 16777619 ^ hashed) % 2**32
    return folded


@pytest.mark.parametrize("term", ["ab", "aa", "aab", "abb", "bca", "aaaa"])
def test_products_equal_itertools(term):
    sizes = {"a": 19, "b": 35, "c": 2}
    groups = {
        letter: [(mmh3.hash(f"f{n}", mmh3.hash(letter, signed=False), signed=False), n + 1) for n in range(size)]
        for letter, size in sizes.items()
    }
    line = "1 " + "".join(
        f"|{letter}" + "".join(f" f{n}:{n + 1}" for n in range(size)) for letter, size in sizes.items()
    )
    runs = [
        itertools.combinations_with_replacement(groups[key], len(list(run))) for key, run in itertools.groupby(term)
    ]
    choices = [sum(choice, ()) for choice in itertools.product(*runs)]
    expected = [(fold(h for h, _ in choice), math.prod(value for _, value in choice)) for choice in choices]
    rows = read_rows(write("rows.vw", (line + "\n") * 30), interactions=[term], ignore_linear="abc", noconstant=True)
    assert [row[-1] for row in rows] == [expected] * 30


def test_a_row_larger_than_a_chunk():
    line = "1 |a " + " ".join(map(str, range(800))) + "\n"
    rows = read_rows(write("rows.vw", "1 |a x\n" + line + "1 |a x\n"), interactions=["aa"], noconstant=True)
    assert [len(row[-1]) for row in rows] == [2, 800 + 800 * 801 // 2, 2]


def test_products_stay_finite_and_non_zero():
    [(*_, found)] = read_rows(write("rows.vw", "1 |a x:1e30 y:-1e-30"), interactions=["aaa"])
    assert all(np.isfinite(value) and value for _, value in found)


def test_too_many_products_are_refused(cli):
    path = write("rows.vw", "1 |a x\n1 |a " + " ".join(map(str, range(50_000))))
    error = cli("train", path, "--interactions", "aaaaaaaa", code=1).err
    assert "rows.vw, line 2" in error
    assert "the limit is 4,194,304" in error


def test_too_many_wildcard_terms_are_refused(cli):
    path = write("rows.vw", "1 " + "".join(f"|{chr(letter)} x " for letter in range(65, 91)))
    assert "200,000 terms" in cli("train", path, "--interactions", "::::::::", code=2).err


def test_a_letter_that_no_row_has_draws_a_warning(cli):
    error = cli("train", write("rows.vw", "1 |user x\n0 |ad y\n"), "-q", "uz", "-q", "ua", "--quiet").err
    assert [line for line in error.splitlines() if "namespace" in line] == [
        "warning: no row has a namespace or column that begins with 'z', so its interactions are empty"
    ]


def test_names(cli):
    path = write("rows.vw", "1 |user age:3 city:Rome |x gone | :5 :6 |ad shoe\n")
    [row] = cli("features", path, "--json", "--cubic", "uua", "--ignore", "x").rows
    assert row["names"] == [
        *("user^age", "user^city^Rome", ":0", ":1", "ad^shoe", "Constant"),
        *("ad^shoe*user^age*user^age", "ad^shoe*user^age*user^city^Rome", "ad^shoe*user^city^Rome*user^city^Rome"),
    ]
    assert "ad^shoe*user^age" in cli("features", path, "-q", "au").out


def test_cross_takes_whole_names(cli):
    path = write("rows.vw", "1 |user a |url b |ad c |app d\n")
    result = cli("features", path, "--json", "--cross", "user,ad", "--cross", "usr,ad")
    assert [name for name in result.rows[0]["names"] if "*" in name] == ["ad^c*user^a"]
    assert "no row has a namespace or column named 'usr'" in result.err


def test_bins_in_vw_lines(cli):
    path = write("rows.vw", "1 |n x:5 y:0 |note z:5 w:0\n1 |n x:7.9\n1 |n x:8\n")
    first, same, other = cli("features", path, "--json", "--bin", "n", "--noconstant").rows
    assert first["names"] == ["n^x^[4,8)", "n^y^[0]", "note^z"]
    assert [value for _, value in first["features"]] == [1, 1, 5]
    assert first["features"][0] == same["features"][0] != other["features"][0]
