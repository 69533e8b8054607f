"""The options that run a command on a Dask cluster."""

import functools
from collections.abc import Callable
from typing import Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.options import Decorator, option, section
from streamlearn.settings.values import Integer

_NO_CHECKPOINT = "a cluster takes a dead worker's rows up again by itself"
_ALWAYS_REFUSED = dict.fromkeys(("--checkpoint", "--checkpoint-every", "--resume"), _NO_CHECKPOINT)
_ALWAYS_REFUSED["--learners"] = "there, --workers sets how many learn at once"


def cluster_options(
    refused: dict[str, str] | None = None, workers: str = "Processes for 'local' (default one a core)."
) -> Decorator:
    """`refused` gives the reason for each of the command's options that can't be used on a cluster."""
    add = section(
        "Cluster",
        option("--dask", metavar="ADDRESS", help="Run on this Dask scheduler's workers; 'local' starts some here."),
        option("--workers", values=Integer(1, 1024), metavar="N", help=workers),
    )

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def checked(**arguments: Any) -> None:
            _check(Given(arguments), _ALWAYS_REFUSED | (refused or {}))
            command(**arguments)

        return add(checked)

    return decorate


def _check(chosen: Given, refused: dict[str, str]) -> None:
    if "dask" not in chosen:
        if "workers" in chosen:
            raise click.UsageError("--workers needs --dask; for one process's threads, give --threads.")
        return
    if not chosen["dask"].strip():
        raise click.UsageError("--dask takes 'local', or a scheduler's address such as tcp://10.0.0.5:8786.")
    for parameter in click.get_current_context().command.params:
        flags = refused.keys() & parameter.opts
        if flags and parameter.name in chosen:
            raise click.UsageError(f"{min(flags)} can't be used with --dask: {refused[min(flags)]}.")
