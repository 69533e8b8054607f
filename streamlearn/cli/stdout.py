"""A command's result on stdout, which only one of its outputs can have."""

from collections.abc import Mapping
from typing import Any

import click


def claim_stdout(as_json: bool, **outputs: str | None) -> bool:
    """Whether one of the outputs, given by its option's letter, is stdout."""
    from streamlearn.storage.atomic import is_stdout

    claims = [f"-{letter}" for letter, path in outputs.items() if path is not None and is_stdout(path)]
    if len(claims) + as_json > 1:
        raise click.UsageError(f"only one of {' and '.join(['--json'] * as_json + claims)} can use stdout.")
    return bool(claims)


def show(text: str) -> None:
    from streamlearn.report.terminal import write_text
    from streamlearn.storage.atomic import open_output

    with open_output("-") as sink:
        write_text(sink, text.encode(errors="backslashreplace"))


def show_json(figures: Mapping[str, Any]) -> None:
    import json

    show(json.dumps(figures, allow_nan=False) + "\n")
