"""Under VW's own rule, and with VW's models, every printed number is VW's."""

import re
from pathlib import Path

import numpy as np
import pytest

from streamlearn.report.vw_lines import class_number_lines, score_lines
from tests.support import batches, write
from tests.vw.both import run_script

NUMBER = re.compile(r"(?<![\w.\[])-?\d+(?:\.\d*)?(?:e[-+]\d+)?")
LOGISTIC = "--loss_function logistic"
READABLE = "--predict_only_model --invert_hash names --readable_model weights"


def assert_same(found, expected):
    assert NUMBER.sub("#", found).split() == NUMBER.sub("#", expected).split()
    ours, theirs = (np.array(NUMBER.findall(text), float) for text in (found, expected))
    np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=5e-3)


def assert_same_outputs(found, expected):
    assert_same(found.err[found.err.index("average  since") :], expected.err[expected.err.index("average  since") :])
    assert_same(found.out, expected.out)


@pytest.mark.parametrize(
    "script",
    [
        "-d prices.vw --passes 3 -c --holdout_off --decay_learning_rate 0.5 --constant 20 -p stdout -r stdout",
        "-d prices.vw --l1 1e-5 --l2 1e-6 -l 2 --min_prediction 10 --max_prediction 25 -p stdout",
        f"-d weighted.vw {LOGISTIC} --ftrl --ftrl_alpha 0.2 --l1 1 --link glf1 -f m; -d some.test -t -i m -p stdout",
        f"-d signs.vw {LOGISTIC} --l1 1e-6 -f m; -d signs.test {LOGISTIC} --l1 1e-6 -l 0.5 -i m --binary -p stdout",
        "-d signs.vw --loss_function hinge --sgd -l 0.1 -c --passes 2 --holdout_off --classweight=-1:2 -p stdout",
        "-d classes.vw --oaa 4 --scores -p stdout -q ua",
        f"-d zeroed.vw --oaa 4 --indexing 0 --passes 2 --holdout_off -c {LOGISTIC}",
    ],
)
def test_vws_rule_learns_where_the_flags_need_it(script, vw, ours):
    for expected, found in zip(run_script(script, "theirs", vw), run_script(script, "ours", ours), strict=True):
        assert_same_outputs(found, expected)


@pytest.mark.parametrize(
    ("training", "use"),
    [
        ("-d prices.vw -q ua", "-d prices.test -t -p stdout -r stdout"),
        ("-d prices.vw --predict_only_model", "-d prices.test -t -p stdout --ignore u"),
        (f"-d signs.vw {LOGISTIC} --link logistic --ngram t2", "-d signs.test -t -p stdout"),
        (f"-d signs.vw {LOGISTIC} --binary", f"-d some.test {LOGISTIC} -p stdout"),
        (f"-d signs.vw {LOGISTIC} -q ua", f"-d signs.test {LOGISTIC} -c --passes 30 -p stdout"),
        ("-d animals.vw --oaa 4 --named_labels cat,dog,emu,fox", "-d animals.test -t -p stdout -r stdout"),
        (f"-d classes.vw --oaa 4 {LOGISTIC}", "-d classes.test -t --probabilities -p stdout"),
    ],
)
def test_a_model_of_vws_is_imported(training, use, vw, ours):
    vw(f"{training} -f m")
    expected = vw(f"{use} -i m")
    assert_same_outputs(ours(f"{use} -i m"), expected)


@pytest.mark.parametrize("options", ["-d signs.vw -q ua", f"-d classes.vw --oaa 4 {LOGISTIC}"])
def test_a_readable_model_has_vws_names_indices_and_weights(options, vw, ours):
    run_script(f"{options} {READABLE}", "theirs", vw)
    run_script(f"{options} {READABLE} --vw_rule", "same", ours)
    run_script(f"{options} {READABLE}", "ours", ours)
    for name in ("names", "weights"):
        expected, same, found = (
            re.sub("Checksum.*", "", Path(folder, name).read_text()) for folder in ("theirs", "same", "ours")
        )
        assert_same(same, expected)
        assert re.sub(r":[^:]*\n", "\n", found) == re.sub(r":[^:]*\n", "\n", expected)


def test_a_readable_model_has_as_many_lines_and_columns_as_vws_with_its_state(vw, ours):
    vw("-d prices.vw --readable_model theirs")
    ours("-d prices.vw --readable_model ours")
    theirs, found = (NUMBER.sub("#", Path(name).read_text()) for name in ("theirs", "ours"))
    assert found.splitlines() == [line.rstrip() if line[0] == "#" else line for line in theirs.splitlines()]


def audited(text):
    """Each prediction's line, and each line of features in the order of their names, without VW's sums of squares."""
    return "\n".join(" ".join(sorted(re.sub(r"@\S+", "", line).split("\t"))) for line in text.splitlines())


@pytest.mark.parametrize("options", ["-d prices.vw -q ua --ngram t2", f"-d classes.vw --oaa 4 {LOGISTIC} -p stdout"])
def test_an_audit_lists_what_vws_does(options, vw, ours):
    command = f"{options} --examples 20 --audit"
    expected = audited(vw(command).out)
    assert_same(audited(ours(f"{command} --vw_rule").out), expected)
    assert NUMBER.sub("#", audited(ours(command).out)) == NUMBER.sub("#", expected)


def test_audited_weights_add_up_to_the_score(ours):
    lines = ours(f"-d signs.vw {LOGISTIC} -q ua --examples 30 -a -c --passes 2").out.splitlines()
    assert len(lines) == 120
    for prediction, features in zip(lines[::2], lines[1::2], strict=True):
        terms = [float(value) * float(weight) for value, weight in re.findall(r"([^:]+):([^:]+)@", features)]
        assert sum(terms) == pytest.approx(float(prediction.split()[0]), abs=1e-4)
        assert (np.diff(np.abs(terms)) < 1e-5).all()


def test_readable_weights_give_the_models_scores(ours):
    ours("-d prices.vw -f m --invert_hash names --predict_only_model")
    weights = {line.split(":")[0]: float(line.split(":")[2]) for line in Path("names").read_text().splitlines()[11:]}
    expected = weights["Constant"] + weights["user^u3"] + 0.5 * weights["ad^size"]
    write("row", "|user u3 |ad size:0.5\n")
    assert float(ours("-d row -t -i m -r stdout").out) == pytest.approx(expected, abs=1e-3)


def test_numbers_have_the_digits_of_printf():
    rng = np.random.default_rng(0)
    edges = [0, 1, -1, 0.5, 1e-4, 9.999999e-5, 0.9999999, 999999.5, 1e6, 100000, 1e-30, 123456.7, 2**40]
    numbers = np.append(edges, rng.normal(size=500) * 10.0 ** rng.integers(-9, 9, 500)).astype(np.float32)
    rows = next(batches(write("rows.vw", ["| a\n"] * len(numbers))))
    beside_class = bytes(class_number_lines(rows, numbers[:, None], ["c"])).decode().split()
    assert beside_class == [f"c:{number:g}" for number in numbers.tolist()]
    plain = [f"{number:.0f}" if number.is_integer() else f"{number:f}" for number in numbers.tolist()]
    assert bytes(score_lines(rows, numbers)).decode().split() == plain


def test_a_model_goes_on_at_vws_rate_under_initial_t(vw, ours):
    flags = "-d signs.vw --sgd --initial_t 100 -l 0.01"
    vw(f"{flags} -f theirs")
    ours(f"{flags} --vw_rule -f ours")
    assert_same(ours(f"{flags} -i ours -p stdout").out, vw(f"{flags} -i theirs -p stdout").out)
