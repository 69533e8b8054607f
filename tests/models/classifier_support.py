"""Tables for the tests of naive Bayes and k-NN, and their predictions at full precision."""

import numpy as np
import pandas as pd

from streamlearn.pipeline.storage import load
from tests.support import predictions_for


def measurements(count, seed=0, width=3):
    """Number columns x0, x1, ... of unlike scales, whose means depend on the class `y`, and a weight `w`."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=count)
    numbers = (rng.normal(size=(count, width)) + np.sin(np.outer(classes, np.arange(1, width + 1)))) * (
        1 + np.arange(width) % 4
    )
    frame = pd.DataFrame(numbers.round(5)).add_prefix("x")
    return frame.assign(y=np.array(list("abc"))[classes], w=rng.integers(1, 9, count) / 4)


def saved(frame, name):
    frame.to_csv(name, index=False)
    return name


def predictions(model, path, **options):
    """A column for each class in name order, unless the model gives one value a row."""
    return predictions_for(load(model), path, **options)
