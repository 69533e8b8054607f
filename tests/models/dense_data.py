"""Tables for the tests of the models over named columns."""

import numpy as np
import pandas as pd


def blobs(rows=300, columns=4, classes=3, seed=0):
    """Gaussian classes, each with its own mean and covariance."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    mixes = np.eye(columns) + rng.normal(0, 0.3, (classes, columns, columns))
    noise = np.einsum("ri,rij->rj", rng.normal(size=(rows, columns)), mixes[labels])
    return rng.normal(size=(classes, columns))[labels] + noise, np.char.add("k", labels.astype(str))


def table(path, matrix, **others):
    frame = pd.DataFrame(matrix, columns=[f"x{at:04}" for at in range(matrix.shape[1])]).assign(**others)
    getattr(frame, "to_" + path.split(".")[1])(path, index=False)
    return path


def predicted(cli, model, path, *options):
    """The coordinates, or the probabilities of the classes in name order."""
    cli("predict", path, "-i", model, "-p", "out.parquet", *options)
    frame = pd.read_parquet("out.parquet")
    return (frame.filter(like="p_").sort_index(axis=1) if options else frame.filter(like="pc")).to_numpy()


def filled(matrix, weights=None):
    """Missing numbers as their column's weighted mean."""
    return np.where(np.isnan(matrix), np.ma.average(np.ma.masked_invalid(matrix), 0, weights).data, matrix)
