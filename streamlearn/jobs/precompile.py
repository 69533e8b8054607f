"""Compiles the kernels ahead of their use, by running every kind of job on two rows."""

import itertools
import logging
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from streamlearn.errors import writing
from streamlearn.jobs.predict import predict
from streamlearn.jobs.train import train
from streamlearn.native.cache import cache_folder

_log = logging.getLogger(__name__)


def _write_tables(folder: Path) -> list[str]:
    (folder / "rows.svm").write_text("1 1:1\n0 2:1\n")
    (folder / "rows.csv").write_text('y,x\n1,"a"\n0,\n')
    pa.parquet.write_table(pa.table({"y": [1, 0], "x": ["a", None]}), folder / "rows.parquet")
    return [str(folder / f"rows.{ending}") for ending in ("svm", "csv", "parquet")]


def precompile() -> None:
    with writing(str(cache_folder())):
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    chatter = logging.getLogger(train.__module__)
    chatter.disabled = True
    try:
        with tempfile.TemporaryDirectory() as folder:
            rows, model, predictions = (str(Path(folder, name)) for name in ("rows.vw", "model", "predictions"))
            Path(rows).write_text("1 |a x\n0 |a y\n")
            for optimizer, l2 in itertools.product(("adagrad", "sgd"), (0.0, 1e-6)):
                train([rows], {"optimizer": optimizer, "l2": l2, "interactions": ["aa"]}, model_out=model)
                predict([rows], {}, model, predictions)
            train([rows], {"bin": ["a"], "ngram": ["2"], "positive": "1"})
            for table in _write_tables(Path(folder)):
                train([table], {"label": "y"} if not table.endswith("svm") else {})
    finally:
        chatter.disabled = False
    _log.info(f"kernels are ready in {cache_folder()}")
