import mmh3
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn.batch import MAX_ROW_FEATURES
from streamlearn.readers.blocks import MAX_LINE_BYTES
from tests.support import click_lines, read_rows, write

NAME_BYTES = [byte for byte in range(1, 256) if byte not in b"\t\n\r :|"]
names = st.one_of(
    st.lists(st.sampled_from(NAME_BYTES), min_size=1, max_size=70).map(bytes),
    st.from_regex(rb"[0-9]{1,20}[a-z]?", fullmatch=True),
    st.from_regex(rb"[a-z0-9=]{1,40}", fullmatch=True),
)


def vw_hash(name, seed, mode):
    if mode == "strings":
        name = name.strip(bytes(range(0x21)))
        if not name or name.isdigit():
            return (int(name or 0) + seed) % 2**32
    return mmh3.hash(name, seed, signed=False)


@given(names, st.lists(names, max_size=40), st.integers(0, 2**32 - 1), st.sampled_from(["strings", "all"]))
def test_hashes_equal_mmh3(namespace, features, seed, mode):
    path = write("rows.vw", b"1 |" + b" ".join([namespace, *features]))
    [(*_, found)] = read_rows(path, hash=mode, hash_seed=seed, noconstant=True)
    assert found == [(vw_hash(name, vw_hash(namespace, seed, mode), mode), 1) for name in features]


def test_rows_longer_than_the_hash_queue():
    features = [b"f" * (number % 37) + b"=%d" % number for number in range(3000)]
    line = b"1 | " + b" ".join(features)
    rows = read_rows(write("rows.vw", line + b"\n" + line + b" bad:1x\n" + line), noconstant=True, skip_bad=1)
    expected = [(mmh3.hash(name, signed=False), 1) for name in features]
    assert [row[-1] for row in rows] == [expected, [], expected]


@given(
    st.lists(
        st.from_regex(r"[-+]?([0-9]{1,22}\.?[0-9]{0,22}|\.[0-9]{1,9})([eE](-[0-9]{1,3}|\+?[0-9]))?", fullmatch=True)
    )
)
def test_numbers_equal_pythons(texts):
    [(*_, found)] = read_rows(write("rows.vw", "1 |" + "".join(f" x:{text}" for text in texts)), noconstant=True)
    expected = [value for text in texts if (value := np.float32(float(text)))]
    np.testing.assert_allclose([value for _, value in found], expected, rtol=1e-7)


@given(st.lists(st.sampled_from([*(bytes([b]) for b in b" \t\r\n\n||::'01-.ea\0\1"), b"nan", b"\xef\xbb\xbf", b"1 |"])))
def test_any_bytes_read_alike_in_any_blocks(pieces):
    path = write("rows.vw", b"".join(pieces))
    assert read_rows(path, skip_bad=999, block_bytes=3) == read_rows(path, skip_bad=999)


@pytest.mark.parametrize("line", ["|\n", "| a b c d e f g h\n", "||||||||\n", "\n", "x\n"])
def test_the_densest_input_fits_the_buffers(line):
    assert len(read_rows(write("rows.vw", line * 30_000), skip_bad=10**6)) == 30_000 * (line != "\n")


@pytest.mark.parametrize(("block_bytes", "threads"), [(1, 1), (50, 3), (997, 2)])
def test_blocks_and_threads_change_nothing(block_bytes, threads):
    path = write("rows.vw", click_lines(300))
    options = {"interactions": ["::"]}
    assert read_rows(path, block_bytes=block_bytes, threads=threads, **options) == read_rows(path, **options)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 |a x:3rd y", "'x:3rd' has stray text"),
        ("1 |a x:nan", "'x:nan' is not a finite"),
        ("1 |a x:-inf", "'x:-inf' is not a finite"),
        ("1 |a:1e30 x:1e30", "'x:1e30' is not a finite"),
        ("nan |a x", "label 'nan'"),
        ("2 |a x", "label '2' is not 0, 1, -1"),
        ("1 inf |a x", "importance 'inf'"),
        ("1 1 nan |a x", "initial score 'nan'"),
        ("1 1 0 5 |a x", "one item too many"),
        ("7\t1 |a x", "tab before"),
        ("1,red,3.5", "not a VW line"),
        ("1 |a x\r0 |a y", "carriage return"),
        ("1 |a \0\x01\x02", "binary"),
        ("1 |a \x1b[2J:1x", r"'\x1b[2J:1x'"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(cli, line, cause):
    error = cli("train", write("bad.vw", f"1 |a x\n\n{line}\n0 |a y\n"), "-f", "model", code=1).err
    assert "bad.vw, line 3: " in error
    assert cause in error


def test_line_numbers_span_blocks_and_restart_in_each_file(cli):
    first, second = write("a.vw", click_lines(10)), write("b.vw", [*click_lines(10) * 9000, "oops\n"])
    assert "b.vw, line 90001: " in cli("train", first, second, code=1).err


def test_a_line_past_the_limit_is_refused(cli):
    error = cli("train", write("long.vw", "1 |a x\n1 |a " + "x" * 2 * MAX_LINE_BYTES), code=1).err
    assert "long.vw, line 2: the line exceeds the limit of 16 MiB" in error


def test_a_line_at_the_limit_is_read():
    name = b"x" * (MAX_LINE_BYTES - 4)
    rows = read_rows(write("long.vw", b"1 | " + name + b"\n0 | y\n"), noconstant=True)
    assert [row[-1] for row in rows] == [[(mmh3.hash(text, signed=False), 1)] for text in (name, b"y")]


def test_a_row_past_the_feature_limit_is_refused(cli):
    error = cli("train", write("wide.vw", "1 |a" + " x" * MAX_ROW_FEATURES), code=1).err
    assert "wide.vw, line 1: the row exceeds the limit of 4,194,304 features" in error
