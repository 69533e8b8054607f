import shlex

import pytest

from tests.vw.both import Ran, real_vw, write_data


@pytest.fixture
def vw(capfdbinary):
    """Runs a command line of the real VW, and first writes the generated data that it names."""

    def run(command):
        write_data(command)
        return real_vw(command, capfdbinary)

    return run


@pytest.fixture
def ours(cli):
    """The same for `streamlearn vw`."""

    def run(command, code=0):
        write_data(command)
        return Ran(*cli("vw", *shlex.split(command), code=code)[1:])

    return run
