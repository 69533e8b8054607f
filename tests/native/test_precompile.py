import subprocess
import sys

import pytest

from tests.support import ROOT

SCRIPT = """
import sys
from streamlearn.cli.main import dispatch
from streamlearn.native import loader

assert dispatch(["compile"]) == 0
ready = set(loader._linked)
for command in sys.argv[1:]:
    assert dispatch([*command.split(), "--quiet"]) == 0, command
    print("MISSING", command, *sorted(set(loader._linked) - ready))
    ready = set(loader._linked)
"""
COMMANDS = [
    "train SAMPLES/train.vw -q ua --passes 2 -f lines",
    "evaluate SAMPLES/train.vw -i lines --importance --group user --by ad",
    "predict SAMPLES/new.vw -i lines --explain 2",
    "train SAMPLES/train.csv --label click --tag id -f table --require auc>0",
    "evaluate SAMPLES/train.csv -i table --importance --group id",
    "predict SAMPLES/new.csv -i table --explain 2 -p scores.csv",
    "train days.csv --label y --by time",
    "tune SAMPLES/train.csv --label click --tag id --search crosses",
    "model compact table -f small",
    "predict SAMPLES/new.csv -i small",
]


@pytest.mark.slow
def test_compile_leaves_the_usual_commands_nothing_to_compile(tmp_path):
    (tmp_path / "SAMPLES").symlink_to(ROOT / "data_samples")
    (tmp_path / "days.csv").write_text("y,time\n1,2024-03-01 10:00\n0,2024-03-02 11:00\n")
    done = subprocess.run([sys.executable, "-c", SCRIPT, *COMMANDS], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    reports = [line for line in done.stdout.splitlines() if line.startswith("MISSING")]
    assert reports == [f"MISSING {command}" for command in COMMANDS]
