import itertools
import os
import signal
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
from streamlearn.pipeline.output import ModelOutput
from streamlearn.signals import Signalled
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


@pytest.fixture
def stopped(cli, monkeypatch):
    """Runs a command that gets a signal just after its second checkpoint. Returns its result if it ends first."""
    save = ModelOutput.save

    def run(*arguments):
        saves = itertools.count(1)

        def save_and_stop(output, pipeline):
            save(output, pipeline)
            if output.path == "ck" and next(saves) == 2:
                raise Signalled(signal.SIGTERM)

        with monkeypatch.context() as patch:
            patch.setattr(ModelOutput, "save", save_and_stop)
            try:
                return cli(*arguments, "--checkpoint", "ck", "--resume", "--checkpoint-every", 85)
            except Signalled:
                return None

    return run


@pytest.fixture(scope="module")
def cluster():
    from streamlearn.cluster.local import local_cluster

    with local_cluster(2) as started:
        yield started


@pytest.fixture
def on(cluster, monkeypatch):
    """The options for a cluster of two worker processes, with shares so small that the tests' files have several."""
    import dask.config

    monkeypatch.setattr("streamlearn.readers.blocks.GRAIN_BYTES", 500)
    monkeypatch.setattr("streamlearn.cluster.job.LEAST_SHARE_BYTES", 25_000)
    monkeypatch.setattr("streamlearn.cluster.rounds.LEAST_SHARE_BYTES", 12_000)
    monkeypatch.setattr("streamlearn.cluster.rounds.BAND_BYTES", 2500)
    keys = cluster.security.get_tls_config_for_role("client")
    tls = {"ca-file": keys["ca_file"], "client.cert": keys["cert"], "client.key": keys["key"]}
    with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}):
        yield "--dask", cluster.scheduler_address
