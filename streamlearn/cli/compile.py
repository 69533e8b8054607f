"""`streamlearn compile`"""

from typing import Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import QUIET, learning_options
from streamlearn.cli.options import Command, section
from streamlearn.settings.learning import Learning


@click.command(cls=Command)
@learning_options()
@section("Run", QUIET)
def compile(**options: Any) -> None:
    """Compile the kernels now, for example while building a container image.

    Give the learning options that you will train with; run it again for each other set.

    They are kept in $STREAMLEARN_CACHE, or else ~/.cache/streamlearn, and are specific to the processor. For an image
    that runs elsewhere, set NUMBA_CPU_NAME to the same value when building and when running.

    \b
      STREAMLEARN_CACHE=/opt/kernels NUMBA_CPU_NAME=x86-64-v3 streamlearn compile --model fm
    """
    from streamlearn.jobs.precompile import precompile

    precompile(Given(options).settings(Learning))
