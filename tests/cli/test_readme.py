"""The commands in the README and the docs, run as a user would."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, spawn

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


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("curl"), reason="needs Linux and curl")
def test_the_readme_serves_a_raw_log(cli):
    """Its commands as written, but on a free port."""
    Path("data_samples").symlink_to(ROOT / "data_samples")
    readme = (ROOT / "README.md").read_text()
    train, serve, curl = re.findall(r"^(?:streamlearn train|streamlearn serve|curl) .*", readme, re.MULTILINE)
    cli(*shlex.split(train)[1:])
    with spawn(*shlex.split(serve.replace("--port 8000", "--port 0"))[1:], text=True) as server:
        try:
            address = next(line.split()[-1] for line in server.stderr if line.startswith("serving"))
            request = [*shlex.split(curl.replace("http://127.0.0.1:8000", address)), "--noproxy", "*"]
            answer = subprocess.run(request, capture_output=True, text=True, check=True, timeout=60).stdout
        finally:
            server.terminate()
    assert answer == cli("predict", "data_samples/new.csv", "-i", "clicks.model").out
    shown = re.findall(r"^(0\.\d+) (\S+)$", readme, re.MULTILINE)
    assert shown
    for (probability, tag), line in zip(shown, answer.splitlines(), strict=False):
        assert (float(line.split()[0]), line.split()[1]) == (pytest.approx(float(probability), abs=1e-4), tag)


def test_the_scorers_example_runs(capsys):
    Path("data_samples").symlink_to(ROOT / "data_samples")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "serving.md").read_text(), re.DOTALL)
    exec(example)
    assert re.fullmatch(r"(\[0\.\d+ +0\.\d+ *\]\n){2}", capsys.readouterr().out)
