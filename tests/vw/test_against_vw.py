"""Scripts give outputs of the same shape as under the real VW, and a loss that is at most 2% worse."""

import operator
import re
from pathlib import Path

import pytest

from tests.support import real_data
from tests.vw.both import run_script

LOGISTIC = "--loss_function logistic"
SCRIPTS = [
    "-d prices.vw -p out",
    "--data prices.vw -f m; -t -i m -d prices.test -p out -r raw",
    "--data=prices.vw --loss_function=classic -b18 -qua -P 500",
    "-d prices.vw --loss_function quantile -p out",
    "-d prices.vw --loss_function quantile --quantile_tau 0.9 -f m;"
    "-d prices.test -t -i m --loss_function quantile --quantile_tau 0.9",
    "-d prices.vw --min_prediction 15 --max_prediction 25 -f m -p first; -d prices.test -t -i m -p out",
    "-d prices.vw --max_prediction 22 -r raw -p out",
    "-d prices.vw -l 10 --power_t 0.4 --initial_t 1 --constant 20",
    "-d prices.vw --sgd -l 0.05 --progress 1.5",
    "-d prices.vw --adaptive --normalized --invariant --save_resume --ring_size 512 --random_seed 3",
    "-d prices.vw --noconstant --hash all --hash_seed 7 -f m; -d prices.test -i m -t",
    "-d prices.vw -f m; -d prices.vw -i m -f m; -d prices.test -i m --testonly",
    "-d counts.vw --loss_function poisson --link poisson -f m -p first; -d counts.test -t -i m -p out -r raw"
    " --loss_function poisson",
    "-d clicks.vw -p stdout",
    "-d clicks.vw --classweight 1:2,0:0.5",
    f"-d clicks.vw {LOGISTIC} --logistic_min 0 --link logistic -p out --dont_output_best_constant",
    "-d signs.vw --binary -f m; -d signs.test -t -i m -p out",
    "-d signs.vw --loss_function hinge -p out",
    "-d signs.vw --loss_function hinge --binary -P 1000",
    f"-d signs.vw {LOGISTIC} -p out -r raw",
    f"-d signs.vw {LOGISTIC} --link logistic -f m; -d signs.test -t -i m -p out {LOGISTIC}",
    f"-d signs.vw {LOGISTIC} -f m; -d bare.test -t -i m --link=glf1 -p stdout",
    f"-d signs.vw {LOGISTIC} -f m --quiet; -d signs.test -t -i m -p stdout -r stdout --quiet",
    f"-d signs.vw {LOGISTIC} --binary --classweight=-1:3 -p out",
    f"-d signs.gz --compressed {LOGISTIC} -q ua -b 20",
    f"-d signs.csv {LOGISTIC} -f model.pkl -p out.csv; -d signs.csv {LOGISTIC} -f model.pkl -p out.csv",
    f"-d signs.vw {LOGISTIC} -q :: --l2 1e-6",
    f"-d signs.vw {LOGISTIC} -q ua ut --cubic uat --interactions aa",
    f"-d signs.vw {LOGISTIC} --ngram t2 --skips t1 -f m; -d signs.test -t -i m {LOGISTIC}",
    f"-d signs.vw {LOGISTIC} --ignore t",
    f"-d signs.vw {LOGISTIC} --keep u a --ignore a",
    f"-d signs.vw {LOGISTIC} --ignore_linear a -q ua",
    f"-d signs.vw {LOGISTIC} --ftrl --ftrl_alpha 0.1 --ftrl_beta 1 --l1 0.1",
    f"-d signs.vw {LOGISTIC} --l1 1e-5 -l 0.5",
    f"-d signs.vw {LOGISTIC} --coin --examples 2000 -p out",
    f"-d signs.vw {LOGISTIC} -f m; -d signs.test -i m -q ua {LOGISTIC}",
    f"-d signs.vw {LOGISTIC} --holdout_after 2000 -p out",
    f"-d signs.vw {LOGISTIC} -c --passes 3 -p out -f m; -d signs.test -t -i m {LOGISTIC}",
    f"-d signs.vw {LOGISTIC} -k --cache_file rows --passes 2 --holdout_period 4 -P 1000",
    f"-d signs.vw {LOGISTIC} -c -k --passes 4 --holdout_off --decay_learning_rate 0.9",
    f"-d signs.vw --cache_file rows; --cache_file rows --no_stdin --passes 2 {LOGISTIC} -q ua -p out",
    f"-d weighted.vw {LOGISTIC} -P 700",
    f"-d some.vw {LOGISTIC} -p out -P 250",
    "-d classes.vw --oaa 4 -p out -r raw",
    f"-d classes.vw --oaa 4 {LOGISTIC} -f m -q ua -r raw; -d classes.test -t -i m -p out",
    f"-d classes.vw --oaa 4 {LOGISTIC} --probabilities -f m -p first; -d classes.test -t -i m --probabilities -p out",
    f"-d classes.vw --oaa=4 {LOGISTIC} --scores -p out",
    "-d classes.vw --oaa 4 --classweight 1:2,2:0.5 --classweight 4:3",
    f"-d classes.vw --oaa 4 {LOGISTIC} -c --passes 3 --holdout_period 2 --early_terminate 5",
    "-d zeroed.vw --oaa 4 -f m; -d zeroed.test -t -i m -p out",
    f"-d zeroed.vw --oaa 4 --indexing 0 {LOGISTIC} --probabilities -p out",
    "-d animals.vw --oaa 4 --named_labels cat,dog,emu,fox -f m -r raw; -d animals.test -t -i m -p out",
    f"-d animals.vw --oaa 4 --named_labels fox,dog,cat,emu {LOGISTIC} --probabilities -p out -c --passes 2"
    " --holdout_off",
]
LOSSES = ("average loss", "average multiclass log loss")


def shape_of(text, has_classes):
    """The lines, with a mark for each prediction. Tags and the classes before colons stay."""
    text = re.sub(r"(?<=:)-?\d(\.\d{0,8}[1-9])?(e-\d\d)?(?=\s)|(?<=:)-?\d\d(\.\d{0,3}[1-9])?(?=\s)", "#", text)
    chosen = r"\d|cat|dog|emu|fox" if has_classes else r"-?\d+(\.\d{6})?"
    return re.sub(rf"^({chosen})(?=\s)", "#", text, flags=re.MULTILINE).splitlines()


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_runs_as_under_vw(script, vw, ours):
    has_classes = "--oaa" in script
    # VW counts the features that --ignore_linear removes.
    counts_alike = "--ignore_linear" not in script
    # All but the losses and the prediction.
    exact_cells = operator.itemgetter(2, 3, 4, 7, *([6] if counts_alike else []))
    for theirs, found in zip(run_script(script, "theirs", vw), run_script(script, "ours", ours), strict=True):
        assert "warning" not in found.err
        assert shape_of(found.out, has_classes) == shape_of(theirs.out, has_classes)
        assert [exact_cells(row) for row in found.table] == [exact_cells(row) for row in theirs.table]
        assert list(found.summary) == list(theirs.summary)
        for name, expected in theirs.summary.items():
            figure, _, mark = found.summary[name].partition(" ")
            assert mark == expected.partition(" ")[2]
            if expected == "n.a.":
                assert figure == expected
            elif name in LOSSES:
                assert float(figure) <= 1.02 * float(expected.removesuffix(" h"))
            elif counts_alike or name != "total feature number":
                assert float(figure) == pytest.approx(float(expected), rel=1e-5, abs=2e-6), name
    assert {path.name for path in Path("ours").iterdir()} == {path.name for path in Path("theirs").iterdir()}
    for name in {"out", "out.csv", "raw", "first"} & set(script.replace(";", " ").split()):
        assert shape_of(Path("ours", name).read_text(), has_classes) == shape_of(
            Path("theirs", name).read_text(), has_classes
        )


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_real_log_is_learned_at_least_as_well_with_vws_usual_rate(loss, vw, ours):
    train, test = (real_data(f"criteo/{name}.vw.gz") for name in ("train", "test"))
    script = f"-d {train} --loss_function {loss} -l 0.5 -f m; -d {test} --loss_function {loss} -t -i m"
    for theirs, found in zip(run_script(script, "theirs", vw), run_script(script, "ours", ours), strict=True):
        assert found.loss <= theirs.loss
