"""Numba's variables, which are often set for the sake of other programs."""

import os

import pytest

from tests.support import process, write


def features(**variables):
    """A command that has to compile."""
    return process("features", write("a.vw", "1 |a x:2\n"), env=os.environ | {"STREAMLEARN_CACHE": "new"} | variables)


def test_native_and_a_disabled_jit_change_nothing(cli):
    result = features(NUMBA_CPU_NAME="native", NUMBA_DISABLE_JIT="1")
    assert result.err == "compiling kernels for this processor\n"
    assert result.out == cli("features", "a.vw").out


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"NUMBA_CPU_NAME": "x86-64-v33"}, "NUMBA_CPU_NAME='x86-64-v33'"),
        ({"NUMBA_CPU_NAME": "i686"}, "NUMBA_CPU_NAME='i686'"),
        ({"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+wings"}, "NUMBA_CPU_FEATURES='+wings'"),
    ],
    ids=["unknown", "32-bit", "feature"],
)
def test_a_processor_that_llvm_lacks_is_a_plain_error(variables, cause):
    result = features(**variables)
    assert result.code == 1
    _, error = result.err.splitlines()
    assert error.startswith("error: ")
    assert cause in error
