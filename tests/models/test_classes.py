"""How the one-pass classifiers number their classes, and when they are binary."""

import numpy as np
import pytest

from streamlearn.labels.seen_classes import SeenClasses
from streamlearn.labels.target import Target
from tests.support import batches, write


def seen(labels, positive=None):
    path = write("t.vw", [f"{label} |a x\n" for label in labels.split(",")])
    batch = next(batches(path, Target.BINARY if positive else Target.CLASS, positive=positive))
    classes = SeenClasses(by_positive=positive is not None)
    return classes, classes.grow(batch).tolist(), batch


def test_classes_are_numbered_as_first_learned():
    classes, numbers, _ = seen("z 0,b,,2,a,2.0,b")
    assert (classes.names, numbers) == (["b", "2", "a"], [-1, 0, -1, 1, 2, 1, 0])
    assert classes.absorb(seen("q,a")[0]).tolist() == [3, 2]


@pytest.mark.parametrize(
    ("labels", "positive"), [("1,0", None), ("+1,-1", None), ("Yes,no,YES", None), ("spam,ham,eggs", "spam")]
)
def test_a_pair_gives_the_probability_of_its_positive_class(labels, positive):
    classes, _, batch = seen(labels, positive)
    assert set(classes.predictions(np.tile([0.75, 0.25], (batch.rows, 1)), batch)) == {0.75}


@pytest.mark.parametrize("labels", ["1,0,-1", "1,2", "yes,false", "spam,ham"])
def test_other_classes_are_not_binary(labels):
    assert not seen(labels)[0].is_binary


def test_long_numbers_that_one_float_would_hold_are_separate_classes(cli):
    labels = [f"12345678901234567{last}" for last in "123"]
    cli("nb", write("t.vw", [f"{label} |a x{label}\n" for label in labels]), "-f", "model")
    assert cli("predict", "t.vw", "-i", "model").out.split() == labels
