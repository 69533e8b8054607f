"""The settings of k nearest neighbors."""

from dataclasses import dataclass

from streamlearn.errors import SettingsError
from streamlearn.models.grades import Standardizing

MAX_NEIGHBORS = 1000


@dataclass(frozen=True)
class NeighborSettings(Standardizing):
    neighbors: int = 5
    distance: str = "l2"
    regression: bool = False
    approximate: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.neighbors <= MAX_NEIGHBORS:
            raise SettingsError(f"--neighbors is from 1 to {MAX_NEIGHBORS:,}")
        if self.distance not in ("l1", "l2"):
            raise SettingsError("--distance is l1 or l2")
        if self.approximate and self.distance != "l2":
            raise SettingsError("--approximate is for --distance l2")
