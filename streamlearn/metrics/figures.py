"""Named results, of which the undefined ones are None and have a reason."""

from typing import Any

NO_ROWS = "no row was judged"


class Figures:
    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._reasons: dict[str, str] = {}

    def put(self, name: str, value: Any, unless: str | None = None) -> None:
        self._values[name] = None if unless else value
        if unless:
            self._reasons[name] = unless

    def ratio(self, name: str, top: float, bottom: float, reason: str, unless: str | None = None) -> None:
        """`reason` says what a `bottom` of 0 means."""
        self.put(name, float(top / bottom) if bottom else None, unless or (None if bottom else reason))

    def to_json(self) -> dict[str, Any]:
        return {**self._values, "undefined": self._reasons}


def amount(weight: float) -> float:
    """A sum of weights, which prints as a count when it is one."""
    return int(weight) if weight.is_integer() and weight < 2**53 else float(weight)
