"""Tables for the tests of naive Bayes and k-NN, and their predictions at full precision."""

import numpy as np
import pandas as pd

from streamlearn.jobs.setup import Setup
from streamlearn.readers.labels import Labels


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
    setup = Setup([path], options, model)
    model = setup.saved.model
    labels = Labels.UNUSED if setup.schema.is_table else Labels.ANY
    found = np.concatenate([model.predict(batch) for batch in setup.open(labels)[1]])
    return found[:, np.argsort(model.classes.names)] if found.ndim == 2 else found
