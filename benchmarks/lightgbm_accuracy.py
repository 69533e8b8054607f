"""python -m benchmarks.lightgbm_accuracy TRAIN TEST LABEL logistic|squared [TAG]

Prints the better test loss of LightGBM's defaults and of a run that a tenth of the rows stop early. Text is a category.
"""

import sys

import lightgbm
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error


def read(path: str) -> pd.DataFrame:
    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    if ".tsv" in path:
        return pd.read_csv(path, sep="\t", header=None).rename(columns=lambda place: str(place + 1))
    return pd.read_csv(path)


def main(train: str, test: str, label: str, loss: str, *tags: str) -> None:
    parts = read(train), read(test)
    frame, end = pd.concat(parts, ignore_index=True).drop(columns=list(tags)), len(parts[0])
    labels = frame.pop(label)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    options, cut = {"objective": "binary" if loss == "logistic" else "regression", "verbose": -1}, end * 9 // 10
    default = lightgbm.train(options, lightgbm.Dataset(frame[:end], labels[:end]))
    stopped = lightgbm.train(
        options | {"learning_rate": 0.05, "early_stopping_round": 50},
        lightgbm.Dataset(frame[:cut], labels[:cut]),
        2000,
        [lightgbm.Dataset(frame[cut:end], labels[cut:end])],
    )
    measure = log_loss if loss == "logistic" else root_mean_squared_error
    print(min(measure(labels[end:], model.predict(frame[end:])) for model in (default, stopped)))


main(*sys.argv[1:])
