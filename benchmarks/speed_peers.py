"""The other side of the speed benchmarks, each run as a process of its own.

python -m benchmarks.speed_peers convert ROWS OUT fm|ffm     the same rows, already hashed, as xLearn reads them
python -m benchmarks.speed_peers xlearn ROWS MODEL fm|ffm    one epoch, on two threads
python -m benchmarks.speed_peers sklearn ROWS.tsv            FeatureHasher and SGDClassifier.partial_fit
python -m benchmarks.speed_peers lightgbm ROWS.tsv MODEL     pandas, and LightGBM's defaults with ids as categories
python -m benchmarks.speed_peers lightgbm_loss ROWS.tsv MODEL
"""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

SHAPES = {"fm": (20, 8), "ffm": (18, 4)}  # bits and factors


def convert(source: str, target: str, model: str) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from benchmarks.rows import batches, layout_of
    from streamlearn.settings.input import Features

    layout = layout_of(source, Features(noconstant=True), "label" if source.endswith(".tsv") else None)
    fields = None
    with open(target, "w") as file:
        for batch in batches(source, layout):
            end = batch.offsets[-1]
            arrays = [batch.hashes[:end] % 2 ** SHAPES[model][0], batch.values[:end]]
            if model == "ffm":
                fields = np.unique(batch.namespaces[:end]) if fields is None else fields
                arrays.insert(0, fields.searchsorted(batch.namespaces[:end]))
            cells = pc.binary_join_element_wise(*(pa.array(array).cast(pa.string()) for array in arrays), ":")
            features = pc.binary_join(pa.LargeListArray.from_arrays(batch.offsets, cells), " ")
            lines = pc.binary_join_element_wise(np.where(batch.labels > 0, "1", "0"), features, " ")
            print(*lines.to_pylist(), sep="\n", file=file)


def xlearn(rows: str, saved: str, model: str) -> None:
    os.environ.setdefault("USER", "benchmark")
    import xlearn

    machine = getattr(xlearn, f"create_{model}")()
    machine.setTrain(rows)
    machine.fit({"task": "binary", "k": SHAPES[model][1], "epoch": 1, "nthread": 2}, saved)
    # xLearn always keeps a cache, which would spare its later runs the parsing.
    Path(f"{rows}.bin").unlink()


def sklearn(rows: str) -> None:
    """Every cell is a category. Each chunk after the first is scored before it is learned."""
    import numpy as np
    import pandas as pd
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.linear_model import SGDClassifier
    from sklearn.metrics import log_loss

    hasher, model, losses = FeatureHasher(2**18, input_type="string"), SGDClassifier("log_loss"), []
    for chunk in pd.read_csv(rows, sep="\t", dtype=str, keep_default_na=False, chunksize=10_000):
        labels = chunk.pop("label").astype(int)
        features = hasher.transform(np.column_stack([name + "=" + chunk[name] for name in chunk]))
        if hasattr(model, "coef_"):
            losses.append(log_loss(labels, model.predict_proba(features)))
        model.partial_fit(features, labels, classes=[0, 1])
    print(json.dumps({"log_loss": np.mean(losses)}))


def _click_frame(rows: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.read_csv(rows, sep="\t", dtype={f"C{number}": "category" for number in range(1, 27)})


def lightgbm(rows: str, saved: str) -> None:
    import lightgbm

    frame = _click_frame(rows)
    labels = frame.pop("label")
    lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(frame, labels)).save_model(saved)


def lightgbm_loss(rows: str, saved: str) -> None:
    import lightgbm
    from sklearn.metrics import log_loss

    frame = _click_frame(rows)
    labels = frame.pop("label")
    print(json.dumps({"log_loss": log_loss(labels, lightgbm.Booster(model_file=saved).predict(frame))}))


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (convert, xlearn, sklearn, lightgbm, lightgbm_loss)}
    tasks[sys.argv[1]](*sys.argv[2:])
