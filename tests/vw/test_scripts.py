"""What scripts do around VW: pipes, caches, models that go on, and mistakes that must lose nothing."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import blocks_of, process, spawn, write
from tests.vw.both import ROWS, Ran, numbers_in, write_data

LOGISTIC = "--loss_function logistic"


def rows_read(*arguments, stdin):
    result = process("vw", *arguments, stdin=stdin)
    assert result.code == 0, result.err
    return int(Ran(*result[1:]).summary["number of examples"])


def test_stdin_is_the_default_and_is_preferred_to_its_stale_cache():
    assert rows_read("-c", stdin=b"1 | a\n2 | b\n") == 2
    assert rows_read("-c", stdin=b"1 | a\n2 | b\n3 | c\n") == 3
    assert rows_read("-c", stdin=b"") == 3


def test_a_loop_that_reads_its_settings_from_stdin_keeps_them(ours):
    ours("-d signs.vw --cache_file rows")
    with open(write("rates", "0.1\n0.5\n")) as rates:
        with spawn("vw", "--cache_file", "rows", stdin=rates) as child:
            assert f"number of examples = {ROWS}".encode() in child.communicate(timeout=200)[1]
        assert os.lseek(rates.fileno(), 0, os.SEEK_CUR) == 0


def test_a_line_on_a_pipe_is_answered_at_once(ours):
    ours("-d classes.vw --oaa 4 -f m")
    with spawn("vw", "-t", "-i", "m", "-p", "/dev/stdout", "--quiet", bufsize=0, stderr=subprocess.DEVNULL) as child:
        for tag in (b"one", b"two"):
            child.stdin.write(tag + b"|user u1\n")
            assert child.stdout.readline().split()[1:] == [tag]
        child.stdin.close()
        assert child.wait(60) == 0


@pytest.mark.parametrize(
    "flags",
    ["-d prices.vw -c -k --passes 2 --holdout_period 7 --constant 9", "-d zeroed.vw --oaa 4 --probabilities -q ua"],
)
def test_nothing_depends_on_where_batches_end(ours, flags):
    whole = ours(f"{flags} -P 90 -p stdout")
    with blocks_of(3000):
        assert ours(f"{flags} -P 90 -p stdout") == whole


def test_a_changed_file_is_read_again_and_a_deleted_one_comes_from_its_cache(ours):
    write("a", "1 | x\n")
    ours("-d a -c")
    assert "using cache_file = a.cache" in ours("-d a -c").err
    assert "creating cache_file = a.cache" in ours("-d a -c -k").err
    write("a", "1 | x\n2 | y\n")
    assert ours("-d a -c").summary["number of examples"] == "2"
    Path("a").unlink()
    assert ours("-d a -c -b 20 -q ::").summary["number of examples"] == "2"
    assert ours("-d a -c --examples 1").summary["number of examples"] == "1"
    assert "other flags" in ours("-d a -c --hash all", code=1).err
    write("a.cache", Path("a.cache").read_bytes()[:-3])
    assert "not a whole cache" in ours("-d a -c", code=1).err


def test_a_cache_of_a_few_rows_is_not_taken_for_all(ours):
    ours("-d signs.vw -c --examples 10 --noop")
    assert ours("-d signs.vw -c").summary["number of examples"] == str(ROWS)


@pytest.mark.parametrize("compressed", ["", "--compressed"])
def test_a_cache_of_vws_is_neither_read_nor_replaced(vw, ours, compressed):
    vw(f"-d signs.vw --cache_file rows {compressed}")
    before = Path("rows").read_bytes()
    assert "cache of VW's own" in ours("--cache_file rows --no_stdin", code=1).err
    expected = ours("-d signs.vw --cache_file rows -k --passes 2").summary
    assert ours("--cache_file rows --no_stdin --passes 2").summary == expected
    assert Path("rows").read_bytes() == before
    os.utime("rows.streamlearn", (0, 0))
    ours("--cache_file rows --no_stdin", code=1)


def test_a_model_of_vws_can_be_continued_in_place(vw, ours, cli):
    vw(f"-d signs.vw {LOGISTIC} --link logistic -f m")
    vw(f"-d signs.test {LOGISTIC} -i m -f theirs")
    vw("-d signs.vw -t -i theirs -p expected")
    ours(f"-d signs.test {LOGISTIC} -i m -f m")
    ours("-d signs.vw -t -i m -p found")
    cli("predict", "signs.vw", "-i", "m", "-p", "native")
    for name in ("found", "native"):
        np.testing.assert_allclose(numbers_in(name), numbers_in("expected"), atol=1e-3)


def test_a_model_of_vws_is_told_that_its_classes_count_from_zero(vw, ours):
    vw("-d zeroed.vw --oaa 4 -f m")
    assert "give --indexing 0" in ours("-d zeroed.test -t -i m").err
    command = "-d zeroed.test -t -i m --indexing 0 -p stdout"
    assert ours(command).out == vw(command).out


def test_going_on_equals_one_run(ours):
    write_data("prices.vw prices.test")
    write("both", Path("prices.vw").read_bytes() + Path("prices.test").read_bytes())
    ours("-d both -q ua -f whole")
    ours("-d prices.vw -q ua -f m")
    ours("-d prices.test -q ua -i m -f m")
    assert ours("-d both -t -i m -p stdout").out == ours("-d both -t -i whole -p stdout").out


def test_a_model_keeps_its_loss_and_refuses_what_contradicts_it(ours):
    ours(f"-d signs.vw {LOGISTIC} -f m")
    assert ours("-d signs.test -i m").summary == ours(f"-d signs.test -i m {LOGISTIC}").summary
    for flags in ("--loss_function hinge", "-b 20", "--oaa 3", "--hash all"):
        assert " m" in ours(f"-d signs.test -i m {flags}", code=2).err


def test_native_models_and_commands_mix_with_it(ours, cli):
    write_data("signs.vw signs.test classes.vw")
    cli("train", "signs.vw", "-f", "native")
    expected = cli("predict", "signs.test", "-i", "native").numbers
    ours("-d signs.test -t -i native --link logistic -p out")
    np.testing.assert_allclose(numbers_in("out"), expected, atol=2e-6)
    cli("train", "classes.vw", "--loss", "softmax", "-f", "found")
    assert ours("-d classes.vw -t -i found -p stdout").out == cli("predict", "classes.vw", "-i", "found").out
    ours("-d signs.vw -f m")
    assert "count twice" in cli("train", "signs.vw", "-i", "m", code=1).err
    cli("nb", "signs.vw", "--kind", "bernoulli", "-f", "bayes")
    assert "streamlearn predict" in ours("-d signs.vw -t -i bayes", code=2).err


def test_the_best_pass_is_saved(ours):
    rng = np.random.default_rng(0)
    write("noise", [f"{rng.choice([-1, 1])} | a{rng.integers(300)} b{rng.integers(300)}\n" for _ in range(1000)])
    ran = ours(f"-d noise {LOGISTIC} --vw_rule -c --passes 20 --early_terminate 2 --save_per_pass -f m")
    assert ran.summary["passes used"] == "3"
    best, first, last = (ours(f"-d noise -t -i {name} -p stdout").out for name in ("m", "m.1", "m.3"))
    assert best == first != last


def test_passes_are_not_saved_beside_a_device(ours):
    Path("nowhere").symlink_to(os.devnull)
    ours("-d signs.vw --save_per_pass -f nowhere")
    assert not Path("nowhere.1").exists()


def test_sorted_labels_are_learned_with_a_warning(ours):
    write("sorted", ["-1 | a\n"] * 500 + ["1 | b\n"] * 500)
    assert "sorted by label" in ours(f"-d sorted {LOGISTIC} -f m").err
    assert Path("m").exists()


def test_zero_is_the_negative_label_unless_the_range_is_given(ours):
    with_zeros = ours(f"-d clicks.vw {LOGISTIC} -p stdout")
    assert "label 0 is taken as negative" in with_zeros.err
    assert with_zeros.out == ours(f"-d signs.vw {LOGISTIC} -p stdout").out
    ours(f"-d clicks.vw {LOGISTIC} --logistic_min -1 --link logistic -p out")
    assert numbers_in("out").mean() > 0.7


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_classes_count_from_zero_even_if_that_shows_late(ours, loss):
    write("rows", ["1 | a\n", "2 | b\n"] * 20 + ["0 | c\n", "1 | a\n", "2 | b\n"] * 20)
    ours(f"-d rows --oaa 3 --loss_function {loss} -f m")
    write("new", "| a\n| b\n7 | c\n")
    assert ours("-d new -t -i m -p stdout").out.split() == ["1", "2", "0"]


@pytest.mark.parametrize(
    ("flags", "rows", "cause"),
    [
        (LOGISTIC, "1 | a\n2 | b\n", "rows, line 2: logistic loss takes labels from -1 to 1, not 2"),
        ("--loss_function poisson", "1 | a\n-1 | b\n", "rows, line 2: poisson loss takes labels 0 or more"),
        ("--oaa 3", "3 | a\n0 | b\n", "rows, line 2: the label '0' is not one of 1 to 3"),
        ("--oaa 2 --named_labels a,b", "a | a\nc | b\n", "rows, line 2: the label 'c' is not one of --named_labels"),
        ("", "1 | a\n1 | b:1x\n", "rows, line 2: the feature 'b:1x'"),
        ("", "", "no row was learned"),
        ("", "| a\n", "no row was learned"),
    ],
)
def test_a_bad_run_replaces_nothing(ours, flags, rows, cause):
    ours("-d signs.vw -f m -p out")
    before = Path("m").read_bytes(), Path("out").read_bytes()
    assert cause in ours(f"-d {write('rows', rows)} {flags} -f m -p out", code=1).err
    assert (Path("m").read_bytes(), Path("out").read_bytes()) == before


def test_skipped_rows_keep_their_place_and_are_not_counted(ours):
    lines = ["2 | a\n", "bad\n", "2 | a\n"]
    ran = ours(f"-d {write('rows', lines)} --skip-bad 1 -p stdout")
    assert ran.out.split() == ["0", "nan", "2"]
    assert (ran.summary["number of examples"], ran.loss) == ("2", 2)


@pytest.mark.parametrize("flag", ["-f", "-p", "-r", "--readable_model", "--invert_hash", "--cache_file"])
@pytest.mark.parametrize("victim", ["signs.vw", "signs.test"])
def test_no_output_replaces_data(ours, flag, victim):
    write_data(victim)
    before = Path(victim).read_bytes()
    assert "would overwrite" in ours(f"-d signs.vw -k {flag} {victim}", code=2).err
    assert Path(victim).read_bytes() == before


def test_a_script_can_run_again_over_vws_outputs_and_its_own(vw, ours):
    command = "-d animals.vw --oaa 4 --named_labels cat,dog,emu,fox -f m -p p.csv -r r.tsv --invert_hash i"
    vw(command)
    assert ours(command) == ours(command)


def test_no_rows_are_no_error_where_nothing_is_lost(vw, ours):
    write("empty", "\n")
    assert ours("-d empty -f blank").summary == vw("-d empty").summary
    assert ours("-d signs.vw -t -i blank").loss == vw("-d signs.vw -t").loss
    ours("-d signs.vw -f m --readable_model first")
    ours("-i m --no_stdin --readable_model second")
    assert Path("second").read_text() == Path("first").read_text()
