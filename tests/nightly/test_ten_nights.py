"""The one command of docs/nightly.md, through ten nights on which things go wrong."""

import shutil
from pathlib import Path

import pytest

from tests.nightly.logs import day, in_lake, poisoned

ROWS = 4000


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_ten_nights(cli, ending):
    def night(*more, code=0):
        gate = ["--require", "normalized_entropy<0.95"]
        return cli("train", "lake", "-i", "live", "-f", "live", "--skip-learned", *gate, "--json", *more, code=code)

    def arrives(number, frame=None):
        return in_lake(day(number) if frame is None else frame, number, ending)

    def learned():
        info = cli("model", "info", "live", "--json").json
        assert info["rows"] == ROWS * info["files_learned"]
        return [int(each["name"].split("/")[1][-2:]) for each in info["files"]]

    arrives(1)
    assert "warning" not in cli("train", "lake", "--label", "click", "-f", "live").err

    second = arrives(2)
    sound = night()
    assert "warning" not in sound.err
    assert (sound.json["rows"], sound.json["new_files"], sound.json["skipped_files"]) == (ROWS, 1, 1)

    # The scheduler retries the night, after the export has written its file again.
    before = Path("live").read_bytes()
    arrives(2)
    retried = night()
    assert "nothing is new" in retried.err and second in retried.err
    assert retried.json["rows"] == 0
    assert "has been learned" in cli("train", second, "-i", "live", "-f", "live", code=1).err
    assert Path("live").read_bytes() == before

    # The third day is late, and arrives after the fourth.
    arrives(4)
    night()
    late = arrives(3)
    assert f"new: {late}" in night().err
    assert learned() == [1, 2, 4, 3]

    # A poisoned day is refused, and again when enough good days have come to hide it in the mean.
    before = Path("live").read_bytes()
    bad = arrives(5, poisoned(day(5)))
    assert "normalized_entropy<0.95 is not met" in night(code=1).err
    arrives(6), arrives(7)
    hidden = night(code=1)
    assert hidden.json["normalized_entropy"] < 0.95
    assert "lake/dt=2024-03-05 are predicted no better than by a constant" in hidden.err
    assert Path("live").read_bytes() == before
    shutil.rmtree(Path(bad).parent)
    night()

    arrives(8, day(8).assign(device=None))
    assert "broken_columns is 1" in night("--require", "broken_columns==0", code=1).err
    assert "the column 'device'" in night().err

    arrives(9, day(9).assign(hour=9))
    new_column = night()
    assert "no column 'hour'" in new_column.err and "device" not in new_column.err
    arrives(10, day(10).assign(hour=10))
    assert "adopts the new column 'hour'" in night("--columns", "changing").err
    assert learned() == [1, 2, 4, 3, 6, 7, 8, 9, 10]
