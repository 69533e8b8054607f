"""What every model owes, on lines and on a table with gaps, weights, and late classes and features."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamlearn.labels.target import Target
from streamlearn.models.online import OnlineModel
from streamlearn.models.scratch import Scratch
from streamlearn.pipeline.storage import load, save
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import Buckets, Learning
from tests.contract.cases import COMBINED, LISTED
from tests.support import batches_for, files, predictions_for, recipe, write

ROWS = 300
# These sum their rows in runs, so a break moves the last bits.
ROUNDED = ("discriminant", "pca")


def written_rows(ending, target):
    rng, lines = np.random.default_rng(0), []
    for row in range(ROWS):
        label = rng.integers(3 if target is Target.CLASS and row > 150 else 2)
        user, size, price = rng.integers(4) + label + 3 * (row > 200), rng.normal(5 + label), rng.lognormal(3)
        label, weight = ("" if row % 13 == 7 else label), (0 if row % 11 == 10 else rng.integers(1, 9) / 4)
        if ending == "csv":
            lines.append(f"{label},{weight},u{user},{size:.3f},{'' if row % 7 == 6 else round(price, 2)}\n")
        else:
            start, late = (f"{label} {weight} " if label != "" else ""), (" |late x" if row in (200, 250) else "")
            lines.append(f"{start}|user u{user} |ad size:{size:.3f} price:{price:.2f}{late}\n")
    return lines


class Subject:
    """One case, on one form of the rows."""

    def __init__(self, case, ending):
        self.case, self.ending = case, ending
        self._lines = written_rows(ending, case.target)

    def rows(self, start=0, stop=ROWS):
        header = ["y,w,user,size,price\n"] if self.ending == "csv" else []
        return write(f"{start}-{stop}.{self.ending}", header + self._lines[start:stop])

    def blank(self):
        settings = dict(self.case.settings)
        if self.ending == "csv":
            settings |= {"label": "y", "weight": "w", "categorical": "user"}
        if issubclass(self.case.kind, Buckets) and self.case.kind(**self.case.settings).complete().bits:
            settings["bits"] = 14
        return recipe(self.case.kind, **settings).to_train(None, files(self.rows()), Reading(), names=False)

    def trained(self, start=0, stop=ROWS):
        pipeline = self.blank()
        learn(pipeline, self.rows(start, stop))
        return pipeline

    def assert_same(self, ours, theirs):
        np.testing.assert_allclose(predictions_for(ours, self.rows()), predictions_for(theirs, self.rows()), atol=1e-8)
        assert ours.model.rows == theirs.model.rows


def learn(pipeline, path, **reading):
    """Any progressive predictions. Under softmax, those of the first class."""
    model, scratch = pipeline.model, Scratch()
    found = [model.learn(batch, scratch) for batch in batches_for(pipeline, path, model.target, **reading)]
    return [value for each in found if each is not None for value in each.reshape(len(each), -1)[:, 0].tolist()]


def stored(pipeline):
    return save(pipeline, "model")


def subjects(cases):
    pairs = [(case, ending) for case in cases for ending in case.endings]
    return pytest.fixture(params=pairs, ids=lambda pair: f"{pair[0]} {pair[1]}")


@subjects(LISTED + COMBINED)
def subject(request):
    return Subject(*request.param)


@subjects([case for case in LISTED + COMBINED if case.kind is Learning])
def online(request):
    return Subject(*request.param)


def test_block_size_and_threads_change_nothing(subject):
    whole, pieces = subject.blank(), subject.blank()
    assert learn(whole, subject.rows()) == learn(pieces, subject.rows(), block_bytes=100, threads=3)
    assert stored(whole) == stored(pieces)
    np.testing.assert_allclose(
        predictions_for(whole, subject.rows()), predictions_for(whole, subject.rows(), block_bytes=100), atol=1e-12
    )


def test_resuming_equals_an_unbroken_run(subject):
    whole = subject.blank()
    expected = learn(whole, subject.rows())
    for cut in (1, 4, 8, 151):
        stored(subject.trained(stop=cut))
        resumed = load("model")
        assert learn(resumed, subject.rows(cut)) == expected[cut:]
        subject.assert_same(resumed, whole)
        assert subject.case.kind.family in ROUNDED or stored(resumed) == stored(whole)


def test_saving_is_exact_and_predicting_and_empty_batches_change_nothing(subject):
    pipeline = subject.trained()
    before, expected = stored(pipeline), predictions_for(pipeline, subject.rows())
    empty = next(batches_for(pipeline, subject.rows(), pipeline.model.target)).slice(0, 0)
    pipeline.model.learn(empty, Scratch())
    assert pipeline.model.predict(empty, Scratch()).shape == (0, *expected.shape[1:])
    assert stored(pipeline) == before == stored(load("model"))
    np.testing.assert_array_equal(predictions_for(load("model"), subject.rows()), expected)


def test_later_learning_leaves_the_arrays_that_were_taken(subject):
    pipeline, taken = subject.trained(stop=100), []
    for batch in batches_for(pipeline, subject.rows(100), pipeline.model.target, block_bytes=1500):
        taken += [(array, array.copy()) for array in pipeline.model.arrays().values()]
        pipeline.model.predict(batch, Scratch())
        pipeline.model.learn(batch, Scratch())
    assert all(array.tobytes() == copy.tobytes() for array, copy in taken)
    subject.assert_same(pipeline, subject.trained())


def test_threads_can_share_a_model(subject):
    pipeline = subject.trained()
    model, batch = pipeline.model, next(batches_for(pipeline, subject.rows()))
    parts = [batch.slice(start, ROWS) for start in range(0, 240, 10)]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda part: model.predict(part, Scratch()), parts))
    for part, predictions in zip(parts, found, strict=True):
        np.testing.assert_array_equal(predictions, model.predict(part, Scratch()))


@pytest.mark.parametrize("order", [1, -1])
def test_merged_halves_have_all_the_rows(subject, order):
    merged, other = [subject.trained(stop=140), subject.trained(140)][::order]
    merged.model.merge([subject.blank().model, other.model])
    stored(merged)
    merged, whole = load("model"), subject.trained()
    if isinstance(whole.model, OnlineModel):
        assert merged.model.rows == whole.model.rows
        assert np.isfinite(predictions_for(merged, subject.rows())).all()
    else:
        subject.assert_same(merged, whole)


@pytest.mark.parametrize("row", [201, 252])
def test_a_progressive_prediction_is_what_predict_gave(online, row):
    pipeline, path = online.trained(stop=row), online.rows(row, row + 1)
    [batch] = batches_for(pipeline, path, pipeline.model.target)
    expected = pipeline.model.predict(batch, Scratch())
    np.testing.assert_array_equal(pipeline.model.learn(batch, Scratch()), expected)


def test_a_model_merged_with_its_twin_predicts_as_before(online):
    pipeline = online.trained(stop=294)
    expected = predictions_for(pipeline, online.rows())
    pipeline.model.merge([online.trained(stop=294).model])
    # Twice the rows weaken the baseline's prior, and an unfinished minibatch takes its step.
    np.testing.assert_allclose(predictions_for(pipeline, online.rows()), expected, atol=0.1)


def test_a_change_leads_from_its_base_to_the_model(online):
    base, learned = (online.trained(stop=stop).model for stop in (120, ROWS))
    changes = base.changes(base.settings)
    change = changes.since(base.arrays(), learned.arrays())
    bands = [changes.band(change, low, low + 2**13) for low in (0, 2**13)]
    found = changes.applied(base.arrays(), changes.joined(bands))
    assert found.keys() == learned.arrays().keys()
    assert all(np.array_equal(found[name], array, equal_nan=True) for name, array in learned.arrays().items())


def test_an_unseen_feature_adds_nothing(online):
    if online.ending == "vw":
        known, more = "|user u3\n", "|user u3 |new x:1e30 y\n"
    else:
        known, more = "user,size,price\nother,5,\n", "user,size,price\nnew,5,\n"
    pipeline = online.trained()
    ours, theirs = (predictions_for(pipeline, write(f"new.{online.ending}", text)) for text in (known, more))
    np.testing.assert_array_equal(ours, theirs)
