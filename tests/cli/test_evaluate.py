import gzip
import html
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics

from tests.support import click_lines, labels_of, process, write

RNG = np.random.default_rng(0)
ROWS = 600
WEIGHTS = RNG.integers(1, 40, ROWS) / 4
WEIGHTED = {"sample_weight": WEIGHTS}
SCORES = expit(RNG.normal(-2, 1.5, ROWS)).round(2).clip(0.01, 0.99)
CLICKS = (RNG.random(ROWS) < SCORES) * 1
SITES = RNG.choice(["a", "b", "007", ""], ROWS)
NAMES = np.array(["<script>", "=1+1", "New York"])
SHARES = softmax(RNG.normal(size=(ROWS, 3)), axis=1)
KINDS = NAMES[(RNG.random(ROWS)[:, None] > SHARES.cumsum(axis=1)).sum(axis=1)]
LINES = click_lines(ROWS)
TABLE = ["rows.csv", "--label", "y", "--weight", "w"]


def lines(name, values):
    return write(name, [f"{value}\n" for value in values])


def table(labels):
    pd.DataFrame({"id": np.arange(ROWS), "y": labels, "w": WEIGHTS, "site": SITES}).to_csv("rows.csv", index=False)
    return TABLE


def assert_figures(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def predicted(cli, *arguments):
    cli("predict", *arguments, "-p", "exact.parquet")
    return pd.read_parquet("exact.parquet")


@pytest.fixture
def model(cli):
    cli("train", write("rows.vw", LINES), "-b", 12, "-q", "ua", "-f", "model")
    return "model"


def test_two_classes_equal_scikit_learn(cli):
    costs = write("costs.csv", "actual,1,0\n0,1,0\n1,0,6\n")
    options = ["--predictions", lines("p", SCORES), "--threshold", 0.2, "--costs", costs, "--json"]
    found, called = cli("evaluate", *table(CLICKS), *options).json, SCORES >= 0.2
    rate, loss = np.average(CLICKS, weights=WEIGHTS), metrics.log_loss(CLICKS, SCORES, **WEIGHTED)
    thresholds = np.unique(SCORES)
    precision, recall, _ = metrics.precision_recall_curve(CLICKS, SCORES, **WEIGHTED)
    f1s = 2 * precision * recall / np.maximum(precision + recall, 1e-30)
    means = [np.average(np.where(CLICKS, 6 * (at > SCORES), at <= SCORES), weights=WEIGHTS) for at in thresholds]
    assert_figures(
        found,
        rows=ROWS,
        log_loss=loss,
        normalized_entropy=loss / metrics.log_loss(CLICKS, np.full(ROWS, rate), **WEIGHTED),
        calibration=np.average(SCORES, weights=WEIGHTS) / rate,
        brier=metrics.brier_score_loss(CLICKS, SCORES, **WEIGHTED),
        auc=metrics.roc_auc_score(CLICKS, SCORES, **WEIGHTED),
        average_precision=metrics.average_precision_score(CLICKS, SCORES, **WEIGHTED),
        accuracy=metrics.accuracy_score(CLICKS, called, **WEIGHTED),
        majority_accuracy=1 - rate,
        precision=metrics.precision_score(CLICKS, called, **WEIGHTED),
        recall=metrics.recall_score(CLICKS, called, **WEIGHTED),
        specificity=metrics.recall_score(CLICKS, called, pos_label=0, **WEIGHTED),
        f1=metrics.f1_score(CLICKS, called, **WEIGHTED),
        best_f1=f1s.max(),
        best_f1_threshold=thresholds[f1s.argmax()],
        mean_cost=means[thresholds.searchsorted(0.2)],
        best_cost=min(means),
        best_cost_threshold=thresholds[np.argmin(means)],
    )
    assert found["confusion"] == metrics.confusion_matrix(CLICKS, called, **WEIGHTED).tolist()


@pytest.mark.parametrize("form", ["lines", "p.csv", "p.parquet"])
def test_many_classes_equal_scikit_learn(cli, form):
    frame = pd.DataFrame(SHARES, columns=[f"p_{name}" for name in NAMES])
    frame.to_csv("p.csv"), frame.to_parquet("p.parquet")
    lines("lines", [" ".join(map("{}:{}".format, NAMES, row)) + " 12:30" for row in SHARES])
    found, called = cli("evaluate", *table(KINDS), "--predictions", form, "--json").json, NAMES[SHARES.argmax(axis=1)]
    assert_figures(found, log_loss=metrics.log_loss(KINDS, SHARES, **WEIGHTED))
    assert found["confusion"] == metrics.confusion_matrix(KINDS, called, **WEIGHTED).tolist()
    for average in ("macro", "micro", None):
        expected = metrics.precision_recall_fscore_support(KINDS, called, average=average, **WEIGHTED)
        for name, value in zip(("precision", "recall", "f1"), expected, strict=False):
            ours = found[f"{average}_{name}"] if average else [found["per_class"][each][name] for each in NAMES]
            assert ours == pytest.approx(value)


def test_one_class_against_the_rest(cli):
    pd.DataFrame(SHARES, columns=[f"p_{name}" for name in NAMES]).to_csv("p.csv")
    found = cli("evaluate", *table(KINDS), "--predictions", "p.csv", "--positive", "new york", "--json").json
    assert_figures(found, auc=metrics.roc_auc_score(KINDS == "New York", SHARES[:, 2], **WEIGHTED))


def test_regression_equals_scikit_learn_despite_an_offset(cli):
    labels, guesses = 1e9 + CLICKS * 3, 1e9 + SCORES
    assert_figures(
        cli("evaluate", *table(labels), "--predictions", lines("p", guesses), "--json").json,
        rmse=metrics.root_mean_squared_error(labels, guesses, **WEIGHTED),
        mae=metrics.mean_absolute_error(labels, guesses, **WEIGHTED),
        r2=metrics.r2_score(labels, guesses, **WEIGHTED),
    )


def test_raw_scores_are_ranked_and_a_link_makes_them_probabilities(cli):
    command = ["evaluate", *table(2 * CLICKS - 1), "--predictions", lines("p", stats.logistic.ppf(SCORES)), "--json"]
    raw = cli(*command).json
    assert_figures(raw, auc=metrics.roc_auc_score(CLICKS, SCORES, **WEIGHTED), threshold=0)
    assert raw["log_loss"] is None
    assert "--link logistic" in raw["undefined"]["log_loss"]
    assert_figures(cli(*command, "--link", "logistic").json, log_loss=metrics.log_loss(CLICKS, SCORES, **WEIGHTED))


def test_a_late_label_that_contradicts_the_first_ones_is_refused(cli):
    rows = write("rows.vw", ["1 |a\n0 |a\n" * 6000, "7 |a\n"])
    assert "line 12001" in cli("evaluate", rows, "--predictions", lines("p", [1.5] * 12001), code=1).err
    assert cli("evaluate", rows, "--predictions", "p", "--loss", "squared", "--json").json["rows"] == 12001


def test_untidy_files_give_the_same_figures(cli):
    expected = cli("evaluate", *table(CLICKS), "--predictions", lines("p", SCORES), "--json").json
    write("crlf", b"\xef\xbb\xbf" + b"\r\n\r\n".join(b" %r\tcaf\xe9" % score for score in SCORES.tolist()))
    write("p.gz", gzip.compress(Path("p").read_bytes()))
    lines("bare.csv", SCORES), lines("parts/1", SCORES[:99]), lines("parts/2", SCORES[99:])
    lines("named.csv", ["Score", *SCORES])
    lines("wide.csv", ["a;b;prediction", *(f'"x\ny";0.5;{score}' for score in SCORES)])
    for name in ("crlf", "p.gz", "bare.csv", "parts", "named.csv", "wide.csv"):
        assert cli("evaluate", *TABLE, "--predictions", name, "--json").json == expected, name
    assert cli("evaluate", *TABLE, "--predictions", "wide.csv", "--prediction-column", "B", "--json").json["auc"] == 0.5


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("p", SCORES[1:], "599 predictions, and the input has more rows: there is none for rows.csv, line 601"),
        ("p", [*SCORES, 0.5], "601 predictions, and the input has 600 rows"),
        ("p", [], "no predictions"),
        ("p", [*SCORES[1:], "oops"], "p, line 600: 'oops' is not a finite number"),
        ("p", [*SCORES[1:], "inf"], "p, line 600: 'inf' is not"),
        ("p", ["nan", *SCORES[1:]], "rows.csv, line 2: p has no prediction"),
        ("p", ["\0"], "not lines of predictions"),
        ("p", [f"0.5 {row + (row == 7)}" for row in range(ROWS)], "p, line 8 has the tag '8'"),
        ("p", ["0:0.5 1:0.2"] * ROWS, "p, line 1: these are not probabilities"),
        ("p", ["0:0.5 1:0.5", "1:0.5 0:0.5"], "p, line 2: the class '0'"),
        ("p.csv", ["a,b", "1,2"], "--prediction-column"),
        ("p.csv", ["a,prediction", "1,2,3"], "p.csv, line 2: the row has 3 cells, and the table has 2 columns"),
        ("p.parquet", ["hello"], "can't read p.parquet"),
    ],
)
def test_bad_predictions_are_refused(cli, name, values, message):
    write("old.html", "old")
    result = cli(
        "evaluate", *table(CLICKS), "--tag", "id", "--predictions", lines(name, values), "--report", "old.html", code=1
    )
    assert message in result.err
    assert (result.out, Path("old.html").read_text()) == ("", "old")


@pytest.fixture(params=[8, 2**22])
def block_bytes(request, monkeypatch):
    monkeypatch.setattr("streamlearn.readers.predictions.BLOCK_BYTES", request.param)


@pytest.mark.usefixtures("block_bytes")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", 'id,y,prediction\n5" nail,1,0.9\n"b\nc",0,0.2\n"d""",1,0.4\n'),
        ("t.csv", 'id, y, prediction\n "a,b" , 1, "0.9"\nc, 0, 0.2\nd, 1, 0.4'),
        ("t.csv", '"a,b,c,d";id;y;prediction\n,;a;1;0.9\n;b;0;0.2\n;c;1;0.4\n'),
        ("t.csv", "\ufeff\r\ny,prediction,id\r\n1,0.9,é\r\n \r\n0,0.2,b\r\n1,0.4,c\r\n\r\n"),
        ("t.csv", "\ufeffid,y,prediction\na,1,0.9\n\ufeffid,y,prediction\nb,0,0.2\nc,1,0.4\n"),
        ("t.tsv", 'id\ty\tprediction\n"a\t1\t0.9\n"b" c\t0\t0.2\n"d\te"\t1\t0.4\n'),
        ("t.tsv", "a,b,c,d,e\tid\ty\tprediction\n\ta\t1\t0.9\n\tb\t0\t0.2\n\tc\t1\t0.4\n"),
    ],
)
def test_one_untidy_table_is_both_the_input_and_the_predictions(cli, name, text):
    found = cli("evaluate", write(name, text.encode()), "--label", "y", "--tag", "id", "--predictions", name, "--json")
    assert_figures(found.json, rows=3, log_loss=-np.log([0.9, 0.8, 0.4]).mean())


@pytest.mark.usefixtures("block_bytes")
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"c", "the row has 1 cells, and the table has 2 columns"),
        (b'"c"d,0.4', "a quoted cell goes on after its closing quote"),
        (b'"c,0.4\nd,0.5', "a quote is opened and not closed"),
        (b"caf\xe9,0.4", "the text is not UTF-8"),
        (b"c\0,0.4", "there is a NUL byte"),
        (b"prediction,note", "this is a header that differs"),
        (b"c,oops", "'oops' is not a finite number"),
    ],
)
def test_a_bad_row_of_predictions_is_named_by_its_line(cli, row, message):
    write("p.csv", b'note,prediction\n"a\na",0.9\n\nb,0.2\n' + row + b"\n")
    result = cli("evaluate", write("rows.vw", "1 |a\n0 |a\n1 |a\n"), "--predictions", "p.csv", code=1)
    assert f"p.csv, line 6: {message}" in result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\nprediction,"a\n0.5,1\n', "p.csv, line 2: the header has a quote that isn't closed"),
        ("prediction\n", "p.csv has no predictions"),
    ],
)
def test_a_bad_header_of_predictions_is_refused(cli, text, message):
    result = cli("evaluate", write("rows.vw", "1 |a\n"), "--predictions", write("p.csv", text.encode()), code=1)
    assert message in result.err


@pytest.mark.usefixtures("block_bytes")
@pytest.mark.parametrize(("header", "empty", "row"), [("prediction", "", "0.9"), ("tag,prediction", ",", ",0.9")])
def test_an_empty_row_of_predictions_keeps_its_place(cli, header, empty, row):
    rows = write("rows.vw", "|a\n" * 500 + "1 |a\n")
    found = cli("evaluate", rows, "--predictions", lines("p.csv", [header, row, *[empty] * 499, row]), "--json").json
    assert_figures(found, rows=1, log_loss=-np.log(0.9))


def test_commas_in_classes_do_not_hide_the_delimiter(cli):
    write("p.csv", "p_a,b,c;p_d\n0.9;0.1\n0.2;0.8\n")
    found = cli("evaluate", write("rows.tsv", "y\tx\na,b,c\t1\nd\t1\n"), "--label=y", "--predictions=p.csv", "--json")
    assert_figures(found.json, log_loss=-np.log([0.9, 0.8]).mean())


def test_a_table_of_predictions_may_come_through_a_pipe():
    rows = write("rows.vw", "1 |a\n0 |a\n")
    options = ["--predictions", "-", "--prediction-column", "score", "--json"]
    found = process("evaluate", rows, *options, stdin=b'note,score\n"a\nb",0.9\nc,0.2').json
    assert_figures(found, log_loss=-np.log([0.9, 0.8]).mean())


@pytest.mark.parametrize("options", ["-p p", "-p p.csv", "-p p --probabilities", "-p p.parquet --probabilities"])
def test_a_model_and_its_predictions_agree_on_untidy_rows(cli, model, options):
    rows = write("test.vw", ["bad\n", *LINES, "\n|user u1\n", "1 0 |user u2\n"])
    cli("predict", rows, "-i", model, "--skip-bad", 1, *options.split())
    for source in (["-i", model], ["--predictions", options.split()[1]]):
        found = cli("evaluate", rows, *source, "--skip-bad", 1, "--json").json
        assert (found["rows"], found["skipped"], found["ignored"]) == (ROWS, 1, 2)
        expected = metrics.log_loss(labels_of(LINES), predicted(cli, "rows.vw", "-i", model).prediction)
        assert found["log_loss"] == pytest.approx(expected, abs=1e-6)


def test_undefined_figures_are_null_with_a_reason(cli, model):
    command = ["evaluate", write("none.vw", "0 |user u1\n"), "-i", model, "--baseline", model, "--report", "r.html"]
    found = cli(*command, "--json").json
    assert found["log_loss"] > 0
    assert found["undefined"]["auc"] == "no row is positive"
    assert {name for name in found if found[name] is None} == found["undefined"].keys()
    assert re.search(r"ROC AUC +- +- +no row is positive", cli(*command).out)
    assert "no row of" in cli("evaluate", write("new.vw", "|a x\n"), "-i", model, code=1).err


def test_aggregated_rows_count_as_their_impressions(cli, model):
    cli("train", "rows.vw", "-b", 4, "-f", "old")
    counts = {"1 |user u1": 3, "0 |user u1": 97, "1 |user u2": 5, "0 |user u2": 20, "0 |user u3": 9, "1 |user u3": 1}
    write("each.vw", [f"{line}\n" * count for line, count in counts.items()])
    write("sums.vw", [line.replace("|", f"{count} |") + "\n" for line, count in counts.items()])
    each, sums = (
        cli("evaluate", name, "-i", model, "--baseline", "old", "--json").json for name in ("each.vw", "sums.vw")
    )
    assert_figures(sums, **{name: value for name, value in each.items() if isinstance(value, float)})
    for name in ("log_loss", "auc"):
        assert_figures(sums["comparison"][name], **each["comparison"][name])


def test_slices_of_a_column_that_the_model_uses(cli):
    cli("train", *table(CLICKS), "--tag", "id", "-b", 12, "-f", "model")
    scores = predicted(cli, "rows.csv", "-i", "model").prediction
    slices = cli("evaluate", "rows.csv", "-i", "model", "--by", "Site", "--json").json["slices"]
    assert slices.keys() == set(SITES)
    for name, found in slices.items():
        rows = name == SITES
        assert_figures(
            found, rows=rows.sum(), log_loss=metrics.log_loss(CLICKS[rows], scores[rows], sample_weight=WEIGHTS[rows])
        )
    unweighted = cli("evaluate", "rows.csv", "-i", "model", "--weight", "", "--json").json
    assert_figures(unweighted, log_loss=metrics.log_loss(CLICKS, scores))
    assert "did you mean 'site'" in cli("evaluate", "rows.csv", "-i", "model", "--by", "sit", code=1).err


@pytest.mark.parametrize("form", ["csv", "parquet", "pipe"])
@pytest.mark.parametrize("by", ["site", "hour", "y"])
def test_slices_leave_the_order_of_tags_checked(cli, form, by):
    rows = pd.DataFrame({"y": CLICKS, "site": SITES, "hour": np.arange(ROWS) % 3, "prediction": SCORES})
    rows = pd.concat([rows] * 4, ignore_index=True).rename_axis("id").reset_index()
    rows.to_parquet("rows.parquet")
    rows.to_csv("rows.csv", index=False)

    def evaluate(order):
        rows.loc[order, ["id", "prediction"]].to_csv("p.csv", index=False)
        options = ["--label", "y", "--tag", "id", "--predictions", "p.csv", "--by", by, "--json"]
        if form == "pipe":
            return process("evaluate", "--format", "csv", *options, stdin=Path("rows.csv").read_bytes())
        return cli("evaluate", f"rows.{form}", *options, code=None)

    slices = evaluate(rows.index).json["slices"]
    assert slices.keys() == set(rows[by].astype(str))
    for name, part in rows.groupby(by):
        assert_figures(slices[str(name)], log_loss=metrics.log_loss(part.y, part.prediction, labels=[0, 1]))
    refused = evaluate([*rows.index[:-2], len(rows) - 1, len(rows) - 2])
    assert refused.code == 1
    assert "in the order of the rows" in refused.err


def test_slices_of_ragged_rows_an_empty_column_and_lists(cli):
    options = ["--label", "y", "--predictions", write("p.txt", "0.9\n0.2\nnan\n"), "--json", "--by"]
    path = write("rows.csv", 'y,none,g\n1,," a,b "\n0,,c\n1\n')
    assert cli("evaluate", path, "--skip-bad", 1, *options, "G").json["slices"].keys() == {"a,b", "c"}
    assert cli("evaluate", path, "--skip-bad", 1, *options, "none").json["slices"].keys() == {""}
    assert "no column 'typo'" in cli("evaluate", path, *options, "typo", code=1).err
    pd.DataFrame({"y": [1, 0, None], "g": [[1], [2, 3], []]}).to_parquet("rows.parquet")
    assert "holds lists" in cli("evaluate", "rows.parquet", *options, "g", code=1).err


@pytest.mark.parametrize("form", ["csv", "vw"])
@pytest.mark.parametrize(
    ("labels", "positive", "predictions", "rate"),
    [
        ("none none click", "clicked", "0.1 0.2 0.9", None),
        ("0 1 0", "yes", "0.1 0.2 0.9", None),
        ("a b a", "d", "a b c", None),
        ("a b a", "c", "a b c", 0),
        ("none None none", "click", "0.1 0.2 0.9", 0),
        ("0 0.0 -0", "1", "0.1 0.2 0.9", 0),
        ("none view CLICK", "click", "0.1 0.2 0.9", 1 / 3),
        ("5.0 +5 1", "5", "0.1 0.2 0.9", 2 / 3),
    ],
)
def test_a_positive_that_matches_nothing_is_refused_unless_it_can_be_meant(
    cli, form, labels, positive, predictions, rate
):
    header, row, options = ("y,x\n", "{},a\n", ["--label", "y"]) if form == "csv" else ("", "{} | a\n", [])
    for number, label in enumerate(labels.split()):
        write(f"rows/{number}.{form}", header + row.format(label))
    options += ["--predictions", write("p.txt", predictions.replace(" ", "\n")), "--positive", positive, "--json"]
    result = cli("evaluate", "rows", *options, code=int(rate is None))
    if rate is None:
        assert f"is '{positive}', which --positive names" in result.err
    else:
        assert_figures(result.json, positive_rate=rate)
        assert "warning" not in result.err


def test_a_models_own_positive_is_no_typo_but_needs_its_own_labels(cli):
    cli("train", write("t.vw", "click | a\nnone | b\nview | c\n"), "--positive", "click", "-f", "clicks")
    assert cli("evaluate", write("day.vw", "none | a\nview | b\n"), "-i", "clicks", "--json").json["auc"] is None
    assert "no label in" in cli("evaluate", write("other.vw", "0 | a\n1 | b\n"), "-i", "clicks", code=1).err


def test_each_feature_of_a_namespace_is_a_slice(cli, model):
    rows = write("test.vw", "1 |s a b a\n|s c\n0 |s b |sx d\n1 |user u1\n")
    slices = cli("evaluate", rows, "-i", model, "--by", "s", "--json").json["slices"]
    assert {name: (each["rows"], each["positive_rate"]) for name, each in slices.items()} == {
        "a": (1, 1),
        "b": (2, 0.5),
        "": (1, 1),
    }
    refused = cli("evaluate", rows, "-i", model, "--by", "typo", "--report", "r.html", code=1)
    assert "has the namespace 'typo'" in refused.err
    assert not refused.out
    assert not Path("r.html").exists()
    many = write("many.vw", [f"1 |s v{row}\n" for row in range(10_001)])
    assert "limit of 10,000 slices" in cli("evaluate", many, "-i", model, "--by", "s", code=1).err


@pytest.mark.parametrize("seed", [0, 5])
def test_a_baseline_gets_paired_intervals(cli, model, seed):
    cli("train", write("few.vw", LINES[:200]), "-b", 12, "--hash-seed", seed, "-f", "old")
    found = cli("evaluate", "rows.vw", "-i", model, "--baseline", "old", "--json").json["comparison"]
    clicked = labels_of(LINES) > 0
    scores = [predicted(cli, "rows.vw", "-i", name).prediction.to_numpy() for name in (model, "old")]
    low, high = stats.ttest_rel(*(-np.log(np.where(clicked, each, 1 - each)) for each in scores)).confidence_interval()
    assert_figures(found["log_loss"], low=low, high=high)
    wins = np.subtract(*(np.sign(each[clicked, None] - each[~clicked]) / 2 for each in scores))
    error = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    assert_figures(found["auc"], difference=wins.mean(), high=wins.mean() + stats.t.ppf(0.975, ROWS - 1) * error)


def test_a_pipe_gives_the_same_figures_and_is_never_read_twice(cli, model):
    def piped(*options, code=0):
        reader, writer = os.pipe()
        os.write(writer, "".join(LINES).encode())
        os.close(writer)
        with open(reader):
            return cli("evaluate", f"/dev/fd/{reader}", "-i", model, "--json", *options, code=code)

    cli("train", "rows.vw", "-b", 8, "--hash-seed", 1, "-f", "seeded")
    assert piped("--baseline", model).out == cli("evaluate", "rows.vw", "-i", model, "--json", "--baseline", model).out
    assert "not a pipe" in piped("--baseline", "seeded", code=2).err


def test_results_do_not_depend_on_blocks(cli, model, monkeypatch):
    monkeypatch.setattr("streamlearn.metrics.scored.CHUNK_ROWS", 500)
    write("whole.vw", LINES * 3)
    for at in range(0, ROWS * 3, 333):
        write(f"parts/{at:06}.vw", (LINES * 3)[at : at + 333])
    options = ["-i", model, "--by", "ad", "--json"]
    assert cli("evaluate", "whole.vw", *options).out == cli("evaluate", "parts", "--threads", 1, *options).out


def test_requirements_gate_the_exit_code(cli, model):
    command = ["evaluate", "rows.vw", "-i", model, "--baseline", model, "--json", "--allow-learned", "--require"]
    cli(*command, "auc >= 0.6", "--require", "log_loss<=baseline.log_loss", "--require", "comparison.auc.low>-1e-9")
    failed = cli(*command, "auc>0.999", "--report", "r.html", code=1)
    assert re.search(r"auc>0.999 is not met: auc is 0\.\d+", failed.err)
    assert not failed.json["requirements"][0]["met"]
    assert "NOT MET" in Path("r.html").read_text()
    assert "because no row was predicted" in cli(*command, "precision>=0", "--threshold", 1, code=1).err
    assert "did you mean 'auc'" in cli(*command, "AUC>0.5", code=2).err
    assert "in quotes" in cli(*command, "auc", code=2).err


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-i model --predictions rows.vw",
        "--predictions rows.vw",
        "-i model --threshold 2",
        "-i model --threshold nan",
        "-i model --link logistic",
        "-i model --loss squared",
        "-i model --positive spam",
        "-i model --report model",
        "-i model --report -",
        "-i model --require rmse<1",
    ],
)
def test_bad_usage_exits_with_2(cli, model, options):
    assert "rror: " in cli("evaluate", "rows.vw", *options.split(), code=2).err


@pytest.mark.parametrize(("kind", "charts"), [("binary", 6), ("classes", 2), ("numbers", 4)])
def test_the_report_is_self_contained_and_names_stay_text(cli, kind, charts):
    pd.DataFrame(SHARES, columns=[f"p_{name}" for name in NAMES]).to_csv("<b>.csv")
    pd.DataFrame({"y": KINDS, "n": CLICKS, "<i>": np.where(CLICKS, "<script>", "\x1b[2J")}).to_csv(
        "rows.csv", index=False
    )
    options = {
        "binary": ["--label", "y", "--positive", "<script>"],
        "classes": ["--label", "y"],
        "numbers": ["--label", "n", "--loss", "squared", "--prediction-column", "p_=1+1"],
    }
    out = cli(
        "evaluate", "rows.csv", *options[kind], "--predictions", "<b>.csv", "--by", "<i>", "--report", "r.html"
    ).out
    page = Path("r.html").read_text()
    assert page.count("<svg") == charts
    assert html.escape("<script>") in page
    assert not re.search(r"<script|<b>|<i>|\x1b|https?:|src=|href=|url\(|\bnan\b", page)
    assert "\x1b" not in out
