"""`streamlearn compile`"""

import click

from streamlearn.cli.groups import (
    QUIET,
)
from streamlearn.cli.options import Command, section


@click.command("compile", cls=Command, short_help="Compile the kernels ahead of their first use.")
@section("Run", QUIET)
def compile_command() -> None:
    """Compile the kernels now, for example while building a container image.

    They are kept in $STREAMLEARN_CACHE, or else ~/.cache/streamlearn, and are specific to the processor. For an image
    that runs elsewhere, set NUMBA_CPU_NAME to the same value when building and when running.

    \b
      STREAMLEARN_CACHE=/opt/kernels NUMBA_CPU_NAME=x86-64-v3 streamlearn compile
    """
    from streamlearn.jobs.precompile import precompile

    precompile()
