"""Named results, of which the undefined ones are None and have a reason."""

from typing import Any

NO_ROWS = "no row was judged"


class Figures:
    """Collects results by name, with the reason for each that is undefined.

    >>> figures = Figures()
    >>> figures.ratio("recall", 0, 0, "no row is positive")
    >>> figures.to_json()
    {'recall': None, 'undefined': {'recall': 'no row is positive'}}
    """

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._reasons: dict[str, str] = {}

    def put(self, name: str, value: Any, unless: str | None = None) -> None:
        """Record a value, or None if `unless` gives a reason that it is undefined."""
        self._values[name] = None if unless else value
        if unless:
            self._reasons[name] = unless

    def ratio(self, name: str, top: float, bottom: float, reason: str, unless: str | None = None) -> None:
        """Record `top / bottom`. `reason` says what a `bottom` of 0 means."""
        if bottom:
            self.put(name, float(top / bottom), unless)
        else:
            self.put(name, None, unless or reason)

    def to_json(self) -> dict[str, Any]:
        """The values, and the reasons under `undefined`."""
        return {**self._values, "undefined": self._reasons}


def amount(weight: float) -> float:
    """A sum of weights, which prints as a count when it is one.

    >>> amount(3.0), amount(2.5)
    (3, 2.5)
    """
    return int(weight) if weight.is_integer() and weight < 2**53 else float(weight)
