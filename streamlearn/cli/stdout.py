"""A command's result on stdout, which only one of its outputs can have."""

from collections.abc import Mapping
from typing import Any

import click

from streamlearn.cli.given import Given


def claim_stdout(given: Given) -> bool:
    """Whether -f or -p is stdout. Refuses a second claim on it."""
    from streamlearn.files.outputs import is_stdout

    outputs = {"-f": given.get("model_out"), "-p": given.get("predictions_out")}
    files = [name for name, path in outputs.items() if path is not None and is_stdout(path)]
    claims = ["--json", *files] if "as_json" in given else files
    if len(claims) > 1:
        raise click.UsageError(f"only one of {' and '.join(claims)} can use stdout.")
    return bool(files)


def show(text: str) -> None:
    """Print a result."""
    from streamlearn.files.outputs import open_output
    from streamlearn.files.terminal import write_text

    with open_output("-") as sink:
        write_text(sink, text.encode(errors="backslashreplace"))


def show_json(figures: Mapping[str, Any]) -> None:
    """Print the object of --json."""
    import json

    show(json.dumps(figures, allow_nan=False) + "\n")
