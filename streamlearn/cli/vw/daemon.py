"""VW's --daemon, as the line port of `streamlearn serve`."""

import contextlib
import logging
import os
import stat
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from streamlearn.cli.vw.model import pipeline_for, stored_model
from streamlearn.cli.vw.translation import DAEMON_PORT, given_by
from streamlearn.errors import SettingsError
from streamlearn.files.outputs import check_writable, open_output
from streamlearn.files.sources import Source
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.flags import spelled
from streamlearn.jobs.vw.responder import VwResponder
from streamlearn.pipeline.storage import save
from streamlearn.readers.rows import Files
from streamlearn.report.occupants import require_results_or_nothing
from streamlearn.serving.supervisor import Ports, serve
from streamlearn.settings.input import Reading
from streamlearn.settings.serving import Serving

# VW never closes a silent connection.
_IDLE_SECONDS = 1e8
_FILES = ("pid_file", "port_file")
_log = logging.getLogger(__name__)


def run_daemon(line: CommandLine, words: Sequence[str]) -> None:
    """Without --foreground, the command ends once the daemon answers."""
    _check(line)
    if "quiet" in line:
        logging.getLogger("streamlearn").setLevel(logging.WARNING)
    detach = None if "foreground" in line else _fork()
    settings = Serving(
        host=line.get("host", Serving.host),
        line_port=line.get("port", DAEMON_PORT),
        # A worker takes any number of connections, where one of VW's children takes one.
        workers=min(line.get("num_children", 1), Reading().for_scoring().parsers),
        poll_seconds=0.0,
        idle_seconds=_IDLE_SECONDS,
        vw_words=tuple(words),
    )
    with contextlib.ExitStack() as starting:
        path = _model_file(line, words, starting)

        def on_ready(ports: Ports) -> None:
            starting.close()
            for name, number in zip(_FILES, (os.getpid(), ports.line), strict=True):
                if name in line:
                    with open_output(line[name]) as sink:
                        sink.write(f"{number}\n".encode())
            if detach:
                detach()

        serve(path, settings, on_ready)


def _check(line: CommandLine) -> None:
    if "initial_regressor" not in line or (line.learns and "final_regressor" in line):
        raise SettingsError("the daemon answers with the model of -i, and doesn't learn; give -i and -t")
    written = ("predictions", "raw_predictions", "readable_model", "invert_hash", "final_regressor")
    unwritten = [spelled(name) for name in written if line.get(name, os.devnull) != os.devnull]
    unwritten += line.words(["audit"])
    if unwritten:
        raise SettingsError(f"the daemon answers on its port, and doesn't write {' or '.join(unwritten)}")
    for name in filter(line.__contains__, _FILES):
        require_results_or_nothing(spelled(name), line[name], is_lines=True)
        check_writable(line[name])
    if line.learns:
        _log.warning("the daemon doesn't learn, so without -t it answers a labelled line with nan")


def _model_file(line: CommandLine, words: Sequence[str], starting: contextlib.ExitStack) -> str:
    """That of -i, or for as long as `starting` is open, a copy with what the command line has changed."""
    stored = stored_model(line)
    assert stored
    line["testonly"] = True
    pipeline = pipeline_for(line, given_by(line), stored, Files([Source(os.devnull)], ["vw"]))
    # This refuses a conflict of flags, and compiles the kernels, before any worker starts.
    VwResponder(pipeline, words)
    if stored.checksum and pipeline.layout == stored.layout:
        return stored.source
    path = str(Path(starting.enter_context(tempfile.TemporaryDirectory()), Path(stored.source).name))
    save(pipeline, path)
    return path


def _fork() -> Callable[[], None]:
    """Go on in a child, which is given the function that lets the parent end. If it fails first, so does the parent."""
    reader, writer = os.pipe()
    child = os.fork()
    if child:
        os.close(writer)
        is_ready = os.read(reader, 1)
        raise click.exceptions.Exit(0 if is_ready else max(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 1))
    os.close(reader)
    os.setsid()
    # Whoever reads the command's output through a pipe would otherwise wait for the daemon and its workers to end.
    nothing, messages = os.open(os.devnull, os.O_RDWR), os.dup(2)
    mode = os.fstat(2).st_mode
    is_piped = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
    for descriptor in (0, 1, 2) if is_piped else (0, 1):
        os.dup2(nothing, descriptor)
    for handler in logging.getLogger("streamlearn").handlers:
        assert isinstance(handler, logging.StreamHandler)
        handler.setStream(open(messages, "w", closefd=False))  # noqa: SIM115

    def detach() -> None:
        os.dup2(2, messages, inheritable=False)
        os.write(writer, b"1")
        os.close(writer)

    return detach
