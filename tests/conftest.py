import os
from pathlib import Path

# Set before streamlearn is imported. Kernels check every index in the tests, and stop the process at a stray one.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("NUMBA_OPT", "0")
os.environ.setdefault("STREAMLEARN_CACHE", str(Path(__file__).parent.parent / "build" / "test-kernels"))
# Tiny inputs gain nothing from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import hypothesis
import pytest

from streamlearn.cli.main import dispatch
from tests.support import Result

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfdbinary):
    """Runs a command in this process, and checks its exit code."""

    def run(*arguments, code=0):
        capfdbinary.readouterr()
        returned = dispatch([str(argument) for argument in arguments])
        out, err = (text.decode(errors="surrogateescape") for text in capfdbinary.readouterr())
        assert code is None or returned == code, err
        return Result(returned, out, err)

    return run
