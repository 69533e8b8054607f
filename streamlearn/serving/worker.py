"""A process that answers requests. The supervisor runs this module, with the descriptor of its end of a channel."""

import asyncio
import contextlib
import gc
import importlib.util
import logging
import os
import signal
import socket
import sys
import weakref

from streamlearn.serving.channel import Assignment, Channel
from streamlearn.serving.connections import Connections
from streamlearn.serving.counters import LINE, Counters
from streamlearn.serving.line_port import LineConnection
from streamlearn.serving.served import Current, Served


async def _work(channel: Channel) -> None:
    assignment: Assignment = (await channel.receive())[0]
    status, snapshot = await channel.receive()
    assert snapshot
    if assignment.http_listener is not None:
        importlib.import_module("streamlearn.serving.http_port")
    # The collector would stop every request while it looked through all that the imports made. It must see the model.
    gc.freeze()
    current = Current(Served(snapshot, assignment.settings.vw_words), status)
    connections = Connections(assignment.settings)
    servers = await _listen(assignment, current, connections)
    sweeping = asyncio.create_task(connections.sweep())
    following = asyncio.create_task(_follow(channel, current, assignment.settings.vw_words))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, following.cancel)
    # The channel closes when the supervisor stops, and also when it is killed.
    with contextlib.suppress(asyncio.CancelledError, ConnectionError):
        await following
    for server in servers:
        server.close()
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(connections.drain(), assignment.settings.request_seconds)
    sweeping.cancel()


async def _listen(assignment: Assignment, current: Current, connections: Connections) -> list[asyncio.Server]:
    settings = assignment.settings
    counters = Counters(assignment.counters)
    line_counters = counters.of(assignment.number, LINE)
    factories = {assignment.line_listener: lambda: LineConnection(current, settings, connections, line_counters)}
    if assignment.http_listener is not None:
        from streamlearn.serving.http_port import http_connections

        factories[assignment.http_listener] = http_connections(assignment, current, connections, counters)
    loop = asyncio.get_running_loop()
    return [
        await loop.create_server(factory, sock=socket.socket(fileno=listener), backlog=socket.SOMAXCONN)
        for listener, factory in factories.items()
        if listener is not None
    ]


async def _follow(channel: Channel, current: Current, vw_words: tuple[str, ...]) -> None:
    """Take each new status and model. Requests go on meanwhile, with the old ones."""
    while True:
        channel.send("done")
        status, snapshot = await channel.receive()
        if snapshot:
            retired = weakref.ref(current.served)
            current.served, current.status = await asyncio.to_thread(Served, snapshot, vw_words), status
            await _free(retired)
        else:
            current.status = status


async def _free(retired: weakref.ref[Served]) -> None:
    """Return once an old model's last request is answered, and its memory is given back.

    A scorer's parts refer to each other, and a quiet process might not collect them for days.
    """
    is_in_use = True
    while is_in_use:
        await asyncio.sleep(0.01)
        is_in_use = retired() is not None
        await asyncio.to_thread(gc.collect)


def _main() -> None:
    # The supervisor answers these, even if they are sent to every process of a service.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.addLevelName(logging.WARNING, "warning")
    logging.addLevelName(logging.ERROR, "error")
    # A client's mistakes are answered and counted, so they can't flood the log.
    logging.getLogger("uvicorn").setLevel(logging.ERROR)
    # The line port works without the extra, on asyncio's slower loop.
    loops = importlib.import_module("uvloop" if importlib.util.find_spec("uvloop") else "asyncio")
    with contextlib.suppress(ConnectionError):
        loops.new_event_loop().run_until_complete(_work(Channel(socket.socket(fileno=int(sys.argv[1])))))
    # A thread may still be scoring for a client that is gone.
    os._exit(0)


if __name__ == "__main__":
    _main()
