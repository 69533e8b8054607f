"""Requests that need each kernel that a client's might, so that none is compiled while a client waits."""

import contextlib

from streamlearn.errors import DataError
from streamlearn.jobs.scoring.responder import Responder
from streamlearn.pipeline.pipeline import Pipeline

# Numbers beyond those that were learned, and text that is quoted and not ASCII.
_CELLS = ("999999.5", "-999999.5", '"a\xa0b"')


def rehearsed(pipeline: Pipeline) -> Responder:
    """A responder that is ready for any request. On its own it prepares for lines, and for a table's blank row."""
    responder = Responder(pipeline)
    layout = pipeline.layout
    if not layout.schema.is_table:
        return responder
    delimiter = layout.schema.delimiter or ("\t" if layout.schema.format == "tsv" else ",")
    header = delimiter.join(layout.kinds)
    for cell in _CELLS:
        with contextlib.suppress(DataError):
            responder.score([dict.fromkeys([*layout.kinds, "another column"], cell)], skip_bad=True)
        with contextlib.suppress(DataError):
            responder.lines(f"{header}\n{delimiter.join([cell] * len(layout.kinds))}\n".encode(), skip_bad=True)
    return responder
