"""The `streamlearn` command: its subcommands, and how the process starts and ends."""

import contextlib
import gc
import importlib
import logging
import os
import signal
import sys
from typing import NoReturn

import click

from streamlearn.build import __version__
from streamlearn.errors import SettingsError, StreamlearnError
from streamlearn.signals import Signalled, signals

_log = logging.getLogger("streamlearn")
_SUMMARIES = {
    "train": "Learn a model from labelled rows.",
    "predict": "Print a model's prediction for each row.",
    "evaluate": "Judge a model, or any tool's predictions, on labelled rows.",
    "serve": "Answer requests for predictions, over HTTP or line by line.",
    "tune": "Train many settings at once, and keep the best.",
    "vw": "Run a Vowpal Wabbit command line.",
    "nb": "Learn a naive Bayes classifier.",
    "discriminant": "Learn a linear or quadratic discriminant.",
    "knn": "Keep rows for k-nearest-neighbor predictions.",
    "pca": "Reduce rows to their principal components.",
    "tsne": "Map rows in two dimensions with t-SNE.",
    "model": "Inspect, export, compact, merge and import models.",
    "features": "Show what each row hashes to.",
    "compile": "Compile the kernels ahead of their first use.",
}


def load_command(name: str) -> click.Command:
    command: click.Command = vars(importlib.import_module(f"streamlearn.cli.{name}"))[name]
    return command


class _Commands(click.Group):
    """Lists the commands by their summaries, and imports only the one that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load_command(name) if name else None, rest


@click.group(
    cls=_Commands,
    commands=[click.Command(name, short_help=summary) for name, summary in _SUMMARIES.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="streamlearn")
def cli() -> None:
    """Learn from data too large for memory.

    \b
      zcat clicks.vw.gz | streamlearn train -f clicks.model
      streamlearn predict new.vw -i clicks.model
    """


class _Messages(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # A file's name, like any text of the user's, may hold codes that a terminal would obey.
        message = "".join(
            each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in record.getMessage()
        )
        return f"{record.levelname.lower()}: {message}" if record.levelno > logging.INFO else message


def dispatch(arguments: list[str]) -> int:
    """Run a command and return the exit code. Click's own loop would turn a closed pipe into a plain failure."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Messages())
    _log.handlers = [handler]
    _log.setLevel(logging.INFO)
    try:
        with cli.make_context("streamlearn", arguments) as context:
            cli.invoke(context)
    except click.exceptions.Exit as finished:
        return finished.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        _log.error(error.format_message() + (f"\nSee '{error.ctx.command_path} --help'." if error.ctx else ""))
        return 2
    except StreamlearnError as error:
        _log.error(error)
        return 2 if isinstance(error, SettingsError) else 1
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        _log.error(error)
        return 1
    except MemoryError:
        _log.error("out of memory; a smaller -b needs less")
        return 1
    return 0


def _hold_standard_descriptors() -> None:
    """Keep our own files off a closed stdin, stdout or stderr. The first two are opened so that using them fails."""
    for descriptor, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stderr = sys.stderr or open(2, "w", closefd=False)  # noqa: SIM115


def run() -> NoReturn:
    """The console script."""
    # Numba's own optimization passes only slow compilation down, since `native.compiler` runs LLVM's afterwards.
    os.environ.setdefault("NUMBA_OPT", "0")
    # An idle thread of OpenBLAS would spin for a tenth of a second, from the import of NumPy on.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # Imports allocate many objects that all stay alive.
    gc.set_threshold(100_000, 50, 100)
    _hold_standard_descriptors()
    signals.catch()
    try:
        code = dispatch(sys.argv[1:])
    except Signalled as stopped:
        code = 128 + stopped.number
    with contextlib.suppress(OSError, AttributeError):
        sys.stderr.flush()
    if code == 128 + signal.SIGINT:
        # A shell ends its own loop only if the command died of the signal.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    # Every output is already flushed, and a thread may be waiting on stdin or compiling.
    os._exit(code)
