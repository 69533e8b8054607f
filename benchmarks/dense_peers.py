"""The processes that `dense` times besides streamlearn: scikit-learn, and those that make and judge its data."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet

COLUMNS, CLASSES, GROUP_ROWS = 50, 10, 100_000
FEATURES = [f"x{column:02}" for column in range(COLUMNS)]


def make(path: str, rows: str) -> None:
    """Gaussian classes with correlated columns."""
    rng = np.random.default_rng(0)
    means, mix = rng.normal(0, 0.4, (CLASSES, COLUMNS)), np.eye(COLUMNS) + rng.normal(0, 0.1, (COLUMNS, COLUMNS))
    schema = pa.schema([("label", pa.int64()), *((name, pa.float64()) for name in FEATURES)])
    with pa.parquet.ParquetWriter(path, schema) as writer:
        for start in range(0, int(rows), GROUP_ROWS):
            labels = rng.integers(CLASSES, size=min(GROUP_ROWS, int(rows) - start))
            matrix = means[labels] + rng.normal(size=(len(labels), COLUMNS)) @ mix
            writer.write_table(pa.table([labels, *matrix.T], schema=schema))


def lda(path: str, solver: str) -> None:
    import pandas as pd
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    frame = pd.read_parquet(path)
    labels = frame.pop("label")
    LinearDiscriminantAnalysis(solver=solver).fit(frame, labels)


def pca(path: str) -> None:
    """Batches much larger than its default of 250 rows are faster."""
    from sklearn.decomposition import IncrementalPCA

    model = IncrementalPCA(10)
    for batch in pa.parquet.ParquetFile(path, pre_buffer=False).iter_batches(10_000, columns=FEATURES):
        model.partial_fit(np.column_stack(batch.columns))
    print(model.explained_variance_ratio_.sum())


def trust(digits: str, coordinates: str) -> None:
    from sklearn.manifold import trustworthiness

    print(trustworthiness(np.loadtxt(digits, delimiter=",")[:, :-1], np.loadtxt(coordinates)))


if __name__ == "__main__":
    {"make": make, "lda": lda, "pca": pca, "trust": trust}[sys.argv[1]](*sys.argv[2:])
