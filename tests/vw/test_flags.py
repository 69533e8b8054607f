"""VW's grammar, the refusal of what isn't supported, and --dry-run."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from streamlearn.errors import SettingsError
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.flags import FLAGS, Role
from tests.support import ROOT
from tests.vw.both import numbers_in, write_data


@pytest.mark.parametrize(
    ("short", "plain"),
    [
        ("-b20 -qab -l.5", "--bit_precision 20 --quadratic ab --learning_rate 0.5"),
        ("--data=a.vw --oaa=3", "-d a.vw --oaa 3"),
        ("-kct -d a.vw", "-k -c -t -d a.vw"),
        ("-tim", "-t -i m"),
        ("--loss_f logistic --holdout_o --pass 2", "--loss_function logistic --holdout_off --passes 2"),
        ("-q ab cd --ignore x", "-q ab -q cd --ignore x"),
        ("-b 20 -b 20 -c -c", "-b 20 -c"),
        ("--min_prediction -1 --classweight -1:2 1:3", "--min_prediction=-1 --classweight=-1:2 --classweight=1:3"),
        ("--ngram 2 a2 --ngram 3", "--ngram 3 --ngram a2"),
        ("--loss-function hinge", "--loss_function hinge"),
    ],
)
def test_spellings(short, plain):
    assert CommandLine(short.split()) == CommandLine(plain.split())


def test_every_option_of_vw_is_read_as_vw_reads_it_or_refused():
    pyvw = pytest.importorskip("vowpalwabbit.pyvw")
    groups = [group for each in pyvw.get_all_vw_options().values() for _, group in each]
    options = {option.name: option for group in groups for option in group}
    for name, option in options.items():
        if name in FLAGS:
            assert (FLAGS[name].values is None, FLAGS[name].letter) == (option.is_flag(), option.short_name), name
        else:
            with pytest.raises(SettingsError, match=f"doesn't support --{name};"):
                CommandLine([f"--{name}"])
    # The executable takes --onethread itself.
    assert FLAGS.keys() - options.keys() == {"onethread", *(name for name in FLAGS if FLAGS[name].role is Role.EXTRA)}


def test_unsupported_flags_are_refused_together(ours):
    refusal = ours(
        "-d signs.vw --cb 3 --passes x --search_task sequence --lda=4 -x --lrq ab2 --pases 2 -f m", code=2
    ).err
    assert "--cb, --search_task, --lda, -x, --lrq, --pases;" in refusal
    assert "--model fm" in refusal
    assert "did you mean --passes" in refusal
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-b 18 -b 20", "twice"),
        ("-f --quiet", "needs a value"),
        ("--binary=1", "no value"),
        ("--holdout", "support --holdout"),
        ("--loss_function expectile", "not one of"),
        ("-q abc", "exactly 2"),
        ("--skips 1", "needs --ngram"),
        ("--l1 1 --power_t 2", "error: --power-t"),
        ("-l 0", "above 0"),
        ("--max_prediction nan", "finite"),
        ("--min_prediction 1", "give both"),
        ("--classweight 1", "whole number"),
        ("--named_labels a,b", "needs --oaa"),
        ("--oaa 3 --named_labels a,b", "as many"),
        ("--oaa 3 --binary", "one score"),
        ("--oaa 1000000000", "at most"),
        ("--daemon", "give -i"),
    ],
)
def test_bad_usage(ours, flags, cause):
    assert cause in ours(f"-d signs.vw {flags}", code=2).err


def test_rates_are_said_once_to_be_replaced(ours):
    plain, tuned = ours("-d signs.vw"), ours("-d signs.vw -l 0.5 --power_t 1 --l2 0.1 --ftrl --compressed")
    assert re.findall("self-tuning.*", tuned.err) == ["self-tuning learner replaces -l, --power_t, --l2, --ftrl"]
    assert tuned.summary == plain.summary
    assert ours("-d signs.vw -l 0.5 --quiet") == ("", "")


def test_dry_run_prints_native_commands_that_do_the_same(ours, cli):
    script = [
        "-d signs.vw --loss_function logistic --link logistic -q ua --ngram t2 --classweight 1:2 -l 0.5 -f m",
        "-d signs.test -t -i m -p out",
    ]
    printed = [ours(f"{command} --dry-run").out.splitlines() for command in script]
    assert printed[0][1:] == ["# the self-tuning learner replaces -l", "# only 'streamlearn vw' acts on --link"]
    assert not Path("m").exists()
    for lines in printed:
        cli(*shlex.split(lines[0])[1:])
    native = numbers_in("out")
    for command in script:
        ours(command)
    np.testing.assert_allclose(numbers_in("out"), native, atol=2e-6)


def test_data_may_be_an_argument(ours):
    write_data("signs.vw")
    assert (
        ours("signs.vw --binary").summary
        == ours("--binary -- signs.vw").summary
        == ours("--binary -d signs.vw").summary
    )


def test_the_manual_and_the_help_name_every_flag(ours):
    manual, shown = (ROOT / "docs" / "from-vw.md").read_text(), ours("--help").out
    for name, flag in FLAGS.items():
        assert f"--{name}" in shown
        if flag.role in (Role.RUN, Role.FEATURES, Role.EXTRA):
            assert re.search(rf"[` ](--{name}|-{flag.letter or '--'})\b", manual), name
