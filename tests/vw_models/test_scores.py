"""An imported model scores, and goes on learning, as the real VW does."""

import gzip
import itertools
import shlex
from pathlib import Path

import numpy as np
import pytest

from streamlearn.pipeline.storage import load, save
from streamlearn.pipeline.vw.importer import imported
from tests.support import blocks_of, labels_of, learned_content, log_loss, real_data, write
from tests.vw_models.real_vw import lines, numbers_in, printed, trained, vw

LOGISTIC = "--loss_function logistic --link logistic"
OAA = "--oaa 3 --loss_function logistic"
# VW's flags, the kind of label, and what `model import` has to be told.
CASES = [
    ("", "numbers", ""),
    (LOGISTIC, "signs", ""),
    (f"{LOGISTIC} -q ua -q tt --cubic uat -b 20", "signs", ""),
    (f"{LOGISTIC} -q :: --interactions uuat --interactions a:: -b 12", "signs", ""),
    (f"{LOGISTIC} -q '\\x20u' --ignore_linear ua", "signs", ""),
    (f"{LOGISTIC} --ngram 2 --ngram t3 --skips t1 -q ta", "signs", ""),
    (f"{LOGISTIC} --hash all --hash_seed 11 --noconstant", "signs", ""),
    (f"{LOGISTIC} --ignore t --ignore a", "signs", ""),
    (f"{LOGISTIC} --keep ua --ignore u", "signs", ""),
    (f"{LOGISTIC} --sgd -l 0.3 --power_t 0.3", "signs", ""),
    (f"{LOGISTIC} --adaptive -l 0.2", "signs", ""),
    (f"{LOGISTIC} --normalized -l 2", "signs", ""),
    (f"{LOGISTIC} --invariant", "signs", ""),
    (f"{LOGISTIC} --adaptive --normalized --power_t 0.7", "signs", ""),
    (f"{LOGISTIC} --initial_t 4 -b 10", "signs", ""),
    (f"{LOGISTIC} --l2 0.002", "signs", "--l2 0.002"),
    (f"{LOGISTIC} --l1 0.0005 --l2 0.0001", "signs", "--l1 0.0005 --l2 0.0001"),
    (f"{LOGISTIC} --l1 0.0005 --predict_only_model", "signs", "--l1 0.0005"),
    (f"{LOGISTIC} --ftrl", "signs", ""),
    (f"{LOGISTIC} --ftrl --ftrl_alpha 0.2 --ftrl_beta 0.5 --l1 0.7 --l2 2 -q ua", "signs", ""),
    (f"{LOGISTIC} --ftrl --ftrl_alpha 0.2 --ftrl_beta 0.5 --l2 2", "signs", "--l2 2"),
    (f"{LOGISTIC} --ftrl --ftrl_alpha 0.1 --predict_only_model", "signs", "--ftrl-alpha 0.1"),
    (f"{LOGISTIC} --ftrl --predict_only_model", "signs", ""),
    (f"{LOGISTIC} --sparse_weights --id night", "signs", ""),
    (f"{LOGISTIC} --random_weights --constant 0.3 -b 9", "signs", ""),
    ("--passes 3 -k --cache_file cache", "numbers", ""),
    ("--link glf1", "signs", ""),
    ("--sgd -l 0.05", "numbers", "--loss squared"),
    ("--ftrl --ftrl_alpha 0.1", "numbers", "--loss squared"),
    ("--loss_function hinge", "signs", "--loss hinge"),
    ("--loss_function quantile --quantile_tau 0.8", "numbers", "--loss quantile --quantile-tau 0.8"),
    ("--loss_function poisson --link poisson", "counts", ""),
    (f"{OAA} -q ua --ngram t2 -b 14", "1 to 3", ""),
    (f"{OAA} --ftrl", "1 to 3", ""),
    ("--oaa 3", "1 to 3", "--loss squared"),
]
UNSAVED = {"--loss_function", "--quantile_tau", "--l1", "--l2", "--ftrl_alpha", "--ftrl_beta"}


def unsaved(flags):
    words = shlex.split(flags)
    return " ".join(f"{name} {value}" for name, value in itertools.pairwise(words) if name in UNSAVED)


def starts_otherwise(flags):
    """Here the L1 penalty so far is applied to the weights at once, and a model without state is given some."""
    return ("--l1" in flags and "--ftrl" not in flags) or "--predict_only_model" in flags


def predictions(cli, rows, model, flags):
    """Ours and VW's."""
    show = ["--probabilities"] if "--oaa" in flags else []
    ours = numbers_in(cli("predict", rows, "-i", "model", *show).out)
    theirs = printed(f"-t -i {model} -d {rows} {' '.join(show)}")
    # Where there are three classes, ours come after the likeliest.
    return ours[:, -3:] if show else ours, theirs


@pytest.mark.parametrize(("flags", "labels", "told"), CASES)
def test_scores_and_further_learning(cli, flags, labels, told):
    cli("model", "import", trained(flags, labels), "-f", "model", *told.split())
    far = [*lines(labels, 30, 2, stretch=30), *lines(labels, 30, 3, stretch=1e4)]
    write("test.vw", [*lines(labels, 200, 1), *far])
    np.testing.assert_allclose(*predictions(cli, "test.vw", "vw.model", flags), rtol=1e-5, atol=1e-5)

    if starts_otherwise(flags):
        return
    cli("train", write("more.vw", lines(labels, 400, 4)), "-i", "model", "-f", "model")
    vw(f"-d more.vw -i vw.model -f vw.later {unsaved(flags)}")
    ours, theirs = predictions(cli, write("test.vw", lines(labels, 200, 1)), "vw.later", flags)
    np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=5e-3)


@pytest.mark.parametrize(("flags", "labels", "told"), [case for case in CASES if starts_otherwise(case[0])])
def test_learning_that_starts_otherwise_is_no_worse(cli, flags, labels, told):
    cli("model", "import", trained(flags, labels, 3000), "-f", "model", *told.split())
    cli("train", write("more.vw", lines(labels, 300, 4)), "-i", "model", "-f", "model")
    vw(f"-d more.vw -i vw.model -f vw.later {unsaved(flags)}")
    rows = list(lines(labels, 2000, 1))
    truth = labels_of(rows)
    ours, theirs = predictions(cli, write("test.vw", rows), "vw.later", flags)
    assert log_loss(truth, ours) < 1.005 * log_loss(truth, theirs)


CRITEO = [
    "",
    LOGISTIC,
    f"{LOGISTIC} -b 22 -q ic",
    f"{LOGISTIC} -b 20 -q ::",
    f"{LOGISTIC} -b 20 --cubic iii --ignore_linear i",
    f"{LOGISTIC} --ngram c2 --skips c1",
    f"{LOGISTIC} --ftrl --ftrl_alpha 0.05 --l1 1 --l2 1",
    f"{LOGISTIC} --hash all --hash_seed 7 --noconstant",
    f"{LOGISTIC} --sgd -l 0.1 --ignore i",
    f"{LOGISTIC} --sgd -l 0.0001",
    f"{LOGISTIC} --adaptive --invariant -l 0.1 --keep c",
    f"{LOGISTIC} --l1 1e-6 --l2 1e-6",
    f"{LOGISTIC} --l1 1e-6 --predict_only_model",
    "--link glf1 --normalized -l 0.5",
]


@pytest.mark.parametrize("flags", CRITEO)
def test_criteo(cli, flags):
    train, test = (real_data(f"criteo/{name}.vw.gz") for name in ("train", "test"))
    vw(f"-d {shlex.quote(str(train))} -f vw.model {flags}")
    cli("model", "import", "vw.model", "-f", "model")
    write("test.vw", gzip.decompress(test.read_bytes()))
    np.testing.assert_allclose(*predictions(cli, "test.vw", "vw.model", flags), rtol=0, atol=1e-4)


def test_the_first_rows_do_not_undo_a_model_without_state(cli):
    cli("model", "import", trained(f"{LOGISTIC} --predict_only_model", count=3000), "-f", "model")
    rows = list(lines("signs", 2000, 1))
    before = cli("predict", write("test.vw", rows), "-i", "model").numbers
    cli("train", write("more.vw", lines("signs", 100, 4)), "-i", "model", "-f", "model")
    after = cli("predict", "test.vw", "-i", "model").numbers
    assert log_loss(labels_of(rows), after) < 1.02 * log_loss(labels_of(rows), before)


def test_raw_scores_are_not_limited_and_logistic_gives_probabilities(cli):
    cli("model", "import", trained("--loss_function logistic"), "-f", "model", "--loss", "logistic")
    write("test.vw", [*lines("signs", 50, 1), *lines("signs", 50, 1, stretch=1e3), "1 1 2.5 |user u1\n"])
    scores = printed("-t -i vw.model -d test.vw -r vw.raw")
    cli("predict", "test.vw", "-i", "model", "-p", "out", "-r", "raw")
    assert abs(np.loadtxt("vw.raw")).max() > 100
    np.testing.assert_allclose(np.loadtxt("raw"), np.loadtxt("vw.raw"), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(np.loadtxt("out"), 1 / (1 + np.exp(-scores)), atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "labels", "told"),
    [
        ("--oaa 3", "1 to 3", ""),
        (OAA, "1 to 3", ""),
        ("--oaa 3 --indexing 0", "0 to 2", ""),
        ("--oaa 3", "0 to 2", "--indexing 0"),
        ("--oaa 3 --named_labels low,mid,high", "names", ""),
    ],
)
def test_classes(cli, flags, labels, told):
    """Far from the training rows, scores reach the end of their range and tie."""
    cli("model", "import", trained(flags, labels), "-f", "model", *told.split())
    write("test.vw", [*lines(labels, 100, 1), *lines(labels, 100, 2, stretch=300)])
    vw(f"-t -i vw.model -d test.vw -p vw.out {told}")
    assert cli("predict", "test.vw", "-i", "model").out.split() == Path("vw.out").read_text().split()


def test_the_default_namespace_as_a_space(cli):
    """VW writes such a model, and can't read it."""
    write("test.vw", lines("signs", 50, 1))
    cli("model", "import", trained(f"{LOGISTIC} -q ' u' -q 'a '"), "-f", "model")
    trained(f"{LOGISTIC} -q '\\x20u' -q 'a\\x20'")
    np.testing.assert_allclose(*predictions(cli, "test.vw", "vw.model", ""), atol=1e-5)


def test_learning_depends_on_no_break(cli):
    cli("model", "import", trained("--l1 1e-4 --l2 0.5", "numbers"), "-f", "model", "--loss", "squared", "--l2", 0.5)
    rows = [*lines("numbers", 300, 4), "40 |user u1\n", *lines("numbers", 100, 5)]
    at_once = cli("train", write("all.vw", rows), "-i", "model", "-f", "whole", "-p", "-").out
    with blocks_of(500):
        first = cli("train", write("first.vw", rows[:150]), "-i", "model", "-f", "parts", "-p", "-").out
        rest = cli("train", write("rest.vw", rows[150:]), "-i", "parts", "-f", "parts", "-p", "-").out
    assert first + rest == at_once
    assert learned_content("whole", "profile") == learned_content("parts", "profile")
    assert load("whole").vw.highest == 40


def test_the_library_takes_what_vw_does_not_store(cli):
    flags = "--loss_function quantile --quantile_tau 0.2 --l2 0.001"
    pipeline = imported(trained(f"{flags} -q ua -l 0.3", "numbers"), options=[*flags.split(), "-l", "0.1"])
    labels = labels_of(lines("numbers", 600, 0))
    assert pipeline.vw.options == ("--quadratic", "ua", "--learning_rate", "0.1")
    assert (pipeline.vw.lowest, pipeline.vw.highest) == pytest.approx((min(labels), max(labels)))
    save(pipeline, "model")
    cli("train", write("more.vw", lines("numbers", 300, 4)), "-i", "model", "-f", "model")
    vw(f"-d more.vw -i vw.model -f vw.later {flags} -l 0.1")
    np.testing.assert_allclose(*predictions(cli, "more.vw", "vw.later", ""), atol=2e-3)
