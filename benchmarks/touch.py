"""The least that any learner does: it visits each feature's bucket once."""

from streamlearn.batch import Batch
from streamlearn.models.table import Table
from streamlearn.native.kernel import kernel
from streamlearn.native.primitives import prefetch

_AHEAD = 32


@kernel
def touch(table: Table, batch: Batch) -> None:
    for at in range(batch.offsets[0], batch.offsets[len(batch.labels)]):
        prefetch(table.floats, table.bucket(batch.hashes[at + _AHEAD]))
        table.floats[table.bucket(batch.hashes[at])] += 1
