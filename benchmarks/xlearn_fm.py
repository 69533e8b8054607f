"""xLearn's side of the benchmark.

python -m benchmarks.xlearn_fm convert ROWS.vw ROWS.libsvm    the same rows, already hashed into 20 bits
python -m benchmarks.xlearn_fm train ROWS.libsvm MODEL        one epoch of an FM with 8 factors, on two threads
"""

import os
import sys


def convert(source: str, target: str) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from streamlearn.jobs.setup import Setup
    from streamlearn.readers.labels import Labels

    with open(target, "w") as file:
        for batch in Setup([source], {"noconstant": True}, None).open(Labels.BINARY)[1]:
            end = batch.offsets[-1]
            columns = (pa.array(array[:end]).cast(pa.string()) for array in (batch.hashes % 2**20, batch.values))
            pairs = pa.LargeListArray.from_arrays(batch.offsets, pc.binary_join_element_wise(*columns, ":"))
            lines = pc.binary_join_element_wise(np.where(batch.labels > 0, "1", "0"), pc.binary_join(pairs, " "), " ")
            print(*lines.to_pylist(), sep="\n", file=file)


def train(rows: str, model: str) -> None:
    os.environ.setdefault("USER", "benchmark")
    import xlearn

    machine = xlearn.create_fm()
    machine.setTrain(rows)
    machine.setNoBin()
    machine.fit({"task": "binary", "k": 8, "epoch": 1, "nthread": 2}, model)


if __name__ == "__main__":
    {"convert": convert, "train": train}[sys.argv[1]](*sys.argv[2:])
