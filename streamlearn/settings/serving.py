"""The settings of `streamlearn serve`."""

from typing import Self

from streamlearn.errors import SettingsError
from streamlearn.settings.base import Settings, setting
from streamlearn.settings.values import Each, Integer, Number, Values

DEFAULT_PORT = 8000
_PORT = Integer(0, 65535)
_SECONDS = Number(positive=True, most=1e8)


class Serving(Settings):
    """Where a server listens, how it follows its model's file, and what it allows a client."""

    section = "Server"
    host: str = setting("127.0.0.1", Values(), "The address to listen on (default 127.0.0.1).", metavar="ADDRESS")
    port: int | None = setting(
        None, _PORT, f"Answer HTTP here; 0 picks a free port (default {DEFAULT_PORT}, unless --line-port).", metavar="P"
    )
    line_port: int | None = setting(None, _PORT, "Answer each line here, as VW's daemon does.", metavar="P")
    workers: int = setting(1, Integer(1, 256), "Processes, which share the weights (default 1).", metavar="N")
    poll_seconds: float | None = setting(
        None,
        Number(most=1e8),
        "Time between looks for a new model (default 0.25; 30 for a URL). With 0, only SIGHUP reloads.",
        metavar="S",
    )

    max_bytes: int = setting(
        2**23, Integer(1, 2**30), "The largest request body (default 8 MiB).", metavar="N", section="Limits"
    )
    max_rows: int = setting(
        100_000, Integer(1), "The most rows in a request (default 100,000).", metavar="N", section="Limits"
    )
    max_connections: int = setting(
        1000, Integer(1), "The most connections to a worker (default 1,000).", metavar="N", section="Limits"
    )
    request_seconds: float = setting(
        10.0,
        _SECONDS,
        "Time for a request to arrive, or to finish at shutdown (default 10).",
        metavar="S",
        section="Limits",
    )
    idle_seconds: float = setting(
        900.0, _SECONDS, "Time until a silent connection is closed (default 900).", metavar="S", section="Limits"
    )
    # The command line of `streamlearn vw --daemon`, in whose forms the lines are then answered.
    vw_words: tuple[str, ...] = setting((), Each(Values()))

    def complete(self) -> Self:
        if not self.host:
            raise SettingsError("--host is empty; for every interface, give 0.0.0.0")
        if self.port and self.port == self.line_port:
            raise SettingsError("--port and --line-port are the same; give each its own")
        if self.port is None and self.line_port is None:
            return self.replace(port=DEFAULT_PORT)
        return self
