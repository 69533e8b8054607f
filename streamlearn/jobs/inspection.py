"""A training run's look at its columns: it adds them to the model's profile, and watches for broken ones."""

import logging
from typing import Any, Self

from streamlearn.batch import Batch
from streamlearn.features.layout import Layout
from streamlearn.profiles.profile import Profile
from streamlearn.profiles.watch import Watch

_log = logging.getLogger(__name__)


class Inspection:
    """Sees the input once and in its order, before any shuffle.

    It runs on the learning thread. On a thread of its own it gained nothing that could be measured on two cores.
    """

    def __init__(self, profile: Profile, reference: Profile, layout: Layout, *, has_labels: bool) -> None:
        """`profile` grows in place. `reference` is the model's as it was before the job."""
        self.profile = profile
        self.reference = reference
        self._layout = layout
        self.watch = Watch(reference, layout, finds_leaks=has_labels)
        # How many of the input's rows the profile has had, in this run or before its checkpoint.
        self.profiled = 0

    def add_to_profile(self, rows: Batch) -> None:
        """Take rows that the profile has yet to see."""
        self.profile.add(rows, self._layout)
        self.profiled += rows.rows

    def merge(self, other: Self) -> None:
        """Take in the inspection of the rows that follow."""
        self.profile.extend(other.profile)
        self.watch.merge(other.watch)

    def finish(self) -> dict[str, Any]:
        """Warn of what it has found, and return its figures."""
        for warning in self.watch.warnings():
            _log.warning(warning)
        return self.watch.figures()
