"""The commands in the README and the docs, run as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

EXAMPLE = re.compile(r"```sh\n(.*?)```", re.DOTALL)
PAGES = [
    pytest.param(page, marks=[] if page.name == "README.md" else pytest.mark.slow)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    """Blocks marked `sh` run on the samples. Those marked `shell` install things or need the reader's own data."""
    Path("data_samples").symlink_to(ROOT / "data_samples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "".join(EXAMPLE.findall(page.read_text()))
    result = subprocess.run(["bash", "-euc", script], env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "warning" not in result.stderr


def test_the_scorers_example_runs(capsys):
    Path("data_samples").symlink_to(ROOT / "data_samples")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "serving.md").read_text(), re.DOTALL)
    exec(example)
    assert re.fullmatch(r"(\[0\.\d+ +0\.\d+ *\]\n){2}", capsys.readouterr().out)
