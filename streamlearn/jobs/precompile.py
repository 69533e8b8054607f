"""Compiles the kernels ahead of their use, by running every kind of job on two rows."""

import itertools
import logging
import tempfile
from pathlib import Path

from streamlearn.errors import writing
from streamlearn.jobs.predict import predict
from streamlearn.jobs.train import train
from streamlearn.native.cache import cache_folder

_log = logging.getLogger(__name__)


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
    finally:
        chatter.disabled = False
    _log.info(f"kernels are ready in {cache_folder()}")
