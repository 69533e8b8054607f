import os

import numpy as np
import pytest

from tests.support import click_lines, process, write


@pytest.mark.slow
def test_unchecked_code_for_a_generic_processor_gives_the_same_predictions(cli):
    """The one test of kernels without bounds checks, since each variant takes seconds to compile."""
    command = ["train", write("rows.vw", click_lines(3000)), "-p", "-"]
    generic = process(*command, env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "0"})
    assert generic.code == 0, generic.err
    np.testing.assert_allclose(generic.numbers, cli(*command).numbers, atol=2e-6)
