"""Compiles the kernels ahead of their use, by running every kind of job on two rows."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from streamlearn.jobs.bayes import train_bayes
from streamlearn.jobs.evaluate import evaluate
from streamlearn.jobs.neighbors import train_neighbors
from streamlearn.jobs.predict import predict
from streamlearn.jobs.train import train
from streamlearn.native.cache import cache_folder, writable_folder
from streamlearn.readers.tables.arrow import LEAST_LOOKUP_ROWS
from streamlearn.storage.models import load_model

_log = logging.getLogger(__name__)


def _write_tables(folder: Path) -> list[str]:
    (folder / "rows.svm").write_text("1 1:1\n0 2:1\n")
    (folder / "rows.csv").write_text('y,x\n1,"a"\n0,\n')
    text = pa.array(["a", None] * LEAST_LOOKUP_ROWS)
    numbers = [1, 0] * LEAST_LOOKUP_ROWS
    table = pa.table({"y": numbers, "x": text, "category": text.dictionary_encode(), "count": numbers})
    pa.parquet.write_table(table, folder / "rows.parquet")
    return [str(folder / f"rows.{ending}") for ending in ("svm", "csv", "parquet")]


def precompile(options: Mapping[str, Any]) -> None:
    """Every reader, feature option and command, and the learner that `options` choose."""
    writable_folder()
    # The race's side models are linear whatever the model is, so leaving the rate out compiles both.
    learner = {**options, "bits": 4, "classes": None, "learning_rate": None}
    learner["batch_size"] = 1 if options.get("batch_size", 1) == 1 else 2
    with tempfile.TemporaryDirectory() as folder, _without_summaries():
        rows, model, predictions = (str(Path(folder, name)) for name in ("rows.vw", "model", "predictions"))
        Path(rows).write_text("1 |a x\n0 |a y\n")
        train([rows], learner, model_out=model)
        predict([rows], {}, model, predictions)
        evaluate([rows], {"model_in": model})
        train([rows], learner | {"names": True}, model_out=model)
        load_model(model).model.parameters()
        for job in (train_bayes, train_neighbors):
            job([rows], {}, None, model)
            predict([rows], {}, model, predictions)
        train([rows], {"bin": ["a"], "ngram": ["2"], "interactions": ["aa"], "positive": "1", "shuffle": True})
        for table in _write_tables(Path(folder)):
            train([table], {"label": "y"} if not table.endswith("svm") else {})
        train_bayes([table], {"label": "y", "kind": "mixed"}, None, None)
    _log.info(f"kernels are ready in {cache_folder()}")


@contextlib.contextmanager
def _without_summaries() -> Iterator[None]:
    summaries = logging.getLogger("streamlearn.jobs")
    summaries.setLevel(logging.ERROR)
    try:
        yield
    finally:
        summaries.setLevel(logging.NOTSET)
