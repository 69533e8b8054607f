"""The reader of each format. They are imported on demand, because pyarrow is slow to load."""

import importlib
from collections.abc import Callable

from streamlearn.readers.piece import Request, Tasks

_MODULES = {
    "vw": "lines",
    "libsvm": "lines",
    "csv": "tables.delimited",
    "tsv": "tables.delimited",
    "parquet": "tables.parquet",
}


def reader_of(name: str) -> Callable[[str, Request], Tasks]:
    module = importlib.import_module(f"streamlearn.readers.{_MODULES[name]}")
    reader: Callable[[str, Request], Tasks] = getattr(module, f"read_{name}")
    return reader
