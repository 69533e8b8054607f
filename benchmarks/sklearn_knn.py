"""The k-NN benchmark's data, its peer and its checks, each run as a process of its own."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

COLUMNS, LATENT, CLASSES, NEIGHBORS = 64, 16, 10, 10


def generate(path: str, rows: str, seed: str) -> None:
    """Overlapping classes in 16 dimensions, mixed into 64 columns with noise, as embeddings are."""
    world, rng = np.random.default_rng(99), np.random.default_rng(int(seed))
    labels = rng.integers(CLASSES, size=int(rows))
    latent = world.normal(0, 0.7, (CLASSES, LATENT))[labels] + rng.normal(size=(len(labels), LATENT))
    numbers = latent @ world.normal(size=(LATENT, COLUMNS)) + rng.normal(size=(len(labels), COLUMNS))
    pq.write_table(pa.table({f"x{at:02}": column for at, column in enumerate(numbers.T)} | {"label": labels}), path)


def _standardized(known: str, new: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from sklearn.preprocessing import StandardScaler

    first, second = (np.column_stack(pq.read_table(path).columns) for path in (known, new))
    scaler = StandardScaler()
    return scaler.fit_transform(first[:, :-1]), first[:, -1], scaler.transform(second[:, :-1])


def predict(known: str, new: str, distance: str, output: str) -> None:
    from sklearn.neighbors import KNeighborsClassifier

    rows, labels, queries = _standardized(known, new)
    # Under the name "l2", scikit-learn misses its matrix-product path and is many times slower.
    metric = {"l1": "manhattan", "l2": "euclidean"}[distance]
    model = KNeighborsClassifier(NEIGHBORS, algorithm="brute", metric=metric, n_jobs=-1).fit(rows, labels)
    pq.write_table(pa.table({f"p_{at}": shares for at, shares in enumerate(model.predict_proba(queries).T)}), output)


def agreement(theirs: str, ours: str) -> None:
    names = [f"p_{at}" for at in range(CLASSES)]
    first, second = (np.column_stack(pq.read_table(path, columns=names).columns) for path in (theirs, ours))
    print(np.isclose(first, second).all(axis=1).mean())


def recall(known: str, new: str, model_path: str) -> None:
    from sklearn.neighbors import NearestNeighbors

    from benchmarks.rows import batches
    from streamlearn.labels.target import Target
    from streamlearn.pipeline.storage import load

    rows, _, queries = _standardized(known, new)
    true = NearestNeighbors(n_neighbors=NEIGHBORS, algorithm="brute").fit(rows).kneighbors(queries)[1]
    pipeline = load(model_path)
    unlabelled = batches(new, pipeline.layout, Target.UNUSED)
    found = np.concatenate([run for batch in unlabelled for _, run in pipeline.model.nearest(batch, NEIGHBORS)])
    print((found[:, :, None] == true[:, None]).any(axis=2).mean())


if __name__ == "__main__":
    {each.__name__: each for each in (generate, predict, agreement, recall)}[sys.argv[1]](*sys.argv[2:])
