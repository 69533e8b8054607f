"""The accumulators, against scikit-learn and against themselves in parts."""

import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from streamlearn.metrics import evaluation as module
from streamlearn.metrics.evaluation import Evaluation
from streamlearn.metrics.score_table import ScoreTable
from streamlearn.metrics.scored import Problem, Scored, Task

BINARY = Task(Problem.BINARY, threshold=0.5)
SHAPES = {
    "small": expit,
    "near one": lambda logits: expit(logits + 25),
    "raw": lambda logits: logits + 14,
    "narrow": lambda logits: 0.3 + 1e-9 * logits,
    "tied": lambda logits: expit(logits.round(2)),
}


def clicks(rows, bias, spread):
    rng = np.random.default_rng(1)
    logits = rng.normal(bias, spread, rows)
    return (rng.random(rows) < expit(logits)) * 1.0, rng.lognormal(size=rows).astype(np.float32).astype(float), logits


def evaluated(labels, weights, scores, slices=None):
    evaluation = Evaluation([BINARY], ["0", "1"], None if slices is None else list("abc"))
    rows = Scored(labels, weights, scores, (scores >= 0.5) * 1.0, 0 * labels)
    evaluation.add([rows], None if slices is None else (np.arange(len(labels)), slices))
    return evaluation


@pytest.mark.parametrize("shape", SHAPES)
def test_ranking_is_right_at_one_click_in_a_thousand(shape, monkeypatch):
    """With an eighth of the real table, so that fewer rows overflow it."""
    monkeypatch.setattr(module, "SCORE_ENTRIES", 2**16)
    labels, weights, logits = clicks(150_000, -13.7, 4)
    scores = SHAPES[shape](logits)
    evaluation = evaluated(labels, weights, scores)
    found = evaluation.summary()
    assert len(evaluation.tallies[0].table) <= 2**16
    assert found["positive_rate"] == pytest.approx(0.001, rel=0.5)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, scores, sample_weight=weights), abs=1e-5)
    expected = metrics.average_precision_score(labels, scores, sample_weight=weights)
    assert found["average_precision"] == pytest.approx(expected, abs=1e-5)


def test_scores_come_back_exactly_and_in_order():
    edges = np.array([0, 5e-324, 0.25, 0.5, 0.75, 1, 2, 3e38])
    scores = np.unique([sign * np.nextafter(edges, way) for sign in (1, -1) for way in (0, edges, np.inf)])
    table = ScoreTable(1000)
    table.add(np.append(scores[::-1], -0.0), *np.ones((2, len(scores) + 1)))
    np.testing.assert_array_equal(table.scores(), scores)


@pytest.mark.parametrize("seed", range(5))
def test_a_full_table_is_the_same_however_it_was_split(seed):
    rng = np.random.default_rng(seed)
    scores, weights = rng.normal(size=5000).round(3), rng.integers(1, 9, (2, 5000)) * 1.0
    whole, merged = ScoreTable(64), ScoreTable(256)
    whole.add(scores, *weights)
    for rows in np.array_split(rng.permutation(5000) if seed else scores.argsort(), 3 + 10 * seed):
        part = ScoreTable(256)
        part.add(scores[rows], *weights[:, rows])
        merged.merge(part)
    merged.limit(64)
    assert 32 < len(whole) <= 64
    np.testing.assert_array_equal(*([each.scores(), *each.sums, each.mixed] for each in (whole, merged)))


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for name in expected:
            assert_same(found[name], expected[name])
    else:
        assert found == (pytest.approx(expected, rel=1e-12) if isinstance(expected, float) else expected)


def test_pickled_parts_merge_into_the_whole(monkeypatch):
    monkeypatch.setattr(module, "SCORE_ENTRIES", 2**10)
    labels, weights, logits = clicks(9000, -1, 1)
    columns = labels, weights, expit(logits), np.sort(np.arange(9000) % 3)
    merged, *others = (evaluated(*(column[at : at + 3000] for column in columns)) for at in (6000, 0, 3000))
    for other in others:
        merged.merge(pickle.loads(pickle.dumps(other)))
    assert_same(merged.summary(), evaluated(*columns).summary())


@pytest.mark.parametrize("problem", [Problem.MULTICLASS, Problem.REGRESSION])
def test_parts_with_a_baseline_and_their_own_classes_merge(problem):
    rng = np.random.default_rng(0)
    labels, choices, values = np.arange(90) // 30, rng.integers(3, size=(2, 90)), rng.random((2, 90))

    def part(rows, classes):
        number = np.array([classes.index(name) for name in "abc"] if classes else [0, 1, 2], float)
        evaluation, ones = Evaluation([Task(problem)] * 2, classes), np.ones(90)[rows]
        evaluation.add(
            [Scored(number[labels[rows]], ones, values[at, rows], number[choices[at, rows]], ones) for at in (0, 1)]
        )
        return evaluation

    has_classes = problem is Problem.MULTICLASS
    merged = part(slice(40), list("cab" * has_classes))
    merged.merge(pickle.loads(pickle.dumps(part(slice(40, 90), list("bca" * has_classes)))))
    assert_same(merged.summary(), part(slice(90), list("abc" * has_classes)).summary())


def test_chunks_and_batches_of_any_size_give_the_same_sums(monkeypatch):
    monkeypatch.setattr("streamlearn.metrics.scored.CHUNK_ROWS", 64)
    labels, weights, logits = clicks(1000, -1, 1)
    rows, summaries = Scored(labels, weights, expit(logits), (logits >= 0) * 1.0, 0 * labels), []
    for step in (7, 1000):
        evaluation = Evaluation([BINARY], ["0", "1"], ["all"])
        for start in range(0, 1000, step):
            part = Scored(*(column[start : start + step] for column in rows))
            evaluation.add([part], (np.arange(len(part.labels)), np.zeros(len(part.labels))))
        summaries.append(evaluation.summary())
    assert summaries[0] == summaries[1]
    expected = metrics.confusion_matrix(labels, logits >= 0, sample_weight=weights)
    np.testing.assert_allclose(summaries[0]["confusion"], expected)
    expected = metrics.roc_auc_score(labels, logits, sample_weight=weights)
    assert [summaries[0]["auc"], summaries[0]["slices"]["all"]["auc"]] == pytest.approx([expected] * 2)
