"""What a model remembers of the columns that it has learned."""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.layout import Layout
from streamlearn.native.primitives import Array
from streamlearn.profiles.cells import LONGEST_NAME, MOST_COLUMNS, titles
from streamlearn.profiles.codes import UNKNOWN_CODE
from streamlearn.profiles.sample import column_samples
from streamlearn.profiles.timeline import PERIOD_SAMPLES, Period, Timeline

_MOST_ROWS = 2**62


class Profile(Timeline):
    """A sample of each column, of at most 5 KB. Its periods are short for recent rows, and long for old ones.

    Its arrays depend only on the sequence of learnable rows, but for `names`, which a spool can't supply.

    >>> Profile.restored(Profile().arrays()).rows
    0
    """

    most_periods, growth, longest = 10, 16, 2**18

    def add(self, rows: Batch, layout: Layout) -> None:
        """Take the learnable rows of a reader's batch, before their interactions."""
        self.sample(rows, rows.learnable(), layout)

    def copy(self) -> Self:
        """A profile that goes on by itself."""
        return self.merged([self])

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """The profile of all the parts' rows, with the last part's as the most recent."""
        merged = cls()
        for part in parts:
            merged.extend(part)
        return merged

    def facts(self, layout: Layout) -> dict[str, Any]:
        """Each column's figures, as JSON values."""
        samples = column_samples(self)
        named = titles(layout, samples, self.names)
        return {name: samples[key].facts() for key, name in named.items()}

    def arrays(self) -> dict[str, Array]:
        """The profile, for storage. Each column is sorted by itself, so no row can be put together again."""
        codes = [np.empty((len(self.keys), 0), np.uint32), *(np.sort(period.codes) for period in self.periods)]
        sizes = [(period.rows, period.codes.shape[1]) for period in self.periods]
        names = [self.names.get(key, "") for key in self.keys]
        return {
            "keys": np.array(self.keys, np.int64),
            "periods": np.array(sizes, np.int64).reshape(-1),
            "room": np.array([self.room], np.int64),
            "codes": np.concatenate(codes, axis=1).reshape(-1),
            "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
        }

    @classmethod
    def restored(cls, arrays: Mapping[str, Array]) -> Self:
        """The profile that `arrays` gave. Impossible ones raise a ValueError."""
        types = {name: (array.dtype, array.ndim) for name, array in cls().arrays().items()}
        if {name: (array.dtype, array.ndim) for name, array in arrays.items()} != types:
            raise ValueError("its profile has the wrong arrays")
        profile = cls()
        profile.keys = arrays["keys"].tolist()
        if len(set(profile.keys)) != len(profile.keys) or len(profile.keys) > MOST_COLUMNS:
            raise ValueError("its profile has too many columns, or one twice")
        profile.names = _restored_names(profile.keys, arrays["names"])
        profile.periods = _restored_periods(len(profile.keys), arrays["periods"], arrays["codes"])
        profile.rows = sum(period.rows for period in profile.periods)
        [profile.room] = arrays["room"].tolist()
        if len(profile.periods) > cls.most_periods or profile.rows > _MOST_ROWS:
            raise ValueError("its profile has too many periods or rows")
        if profile.room:
            length = profile.periods[-1].rows + profile.room if profile.periods else 0
            if profile.room < 0 or not PERIOD_SAMPLES <= length <= cls.longest or not profile.is_whole():
                raise ValueError("its profile's last period is impossible")
        return profile

    def _join_costs(self, lengths: Sequence[int]) -> list[float]:
        # A pair's length is set against its age, so that the recent past stays in sharper focus.
        ages = [self.rows - before for before in itertools.accumulate(lengths, initial=0)]
        return [(lengths[at] + lengths[at + 1]) ** 2 / ages[at] for at in range(len(lengths) - 1)]


def _restored_names(keys: Sequence[int], text: Array) -> dict[int, str]:
    try:
        names = json.loads(text.tobytes())
    except RecursionError:
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) and len(name) <= LONGEST_NAME for name in names):
        raise ValueError("its profile's names are not a list of short texts")
    return {key: name for key, name in zip(keys, names, strict=True) if name}


def _restored_periods(columns: int, sizes: Array, codes: Array) -> list[Period]:
    pairs = sizes.reshape(-1, 2).tolist()
    if not all(rows > 0 and 0 <= samples <= min(rows, PERIOD_SAMPLES) for rows, samples in pairs):
        raise ValueError("its profile has an impossible period")
    if codes.max(initial=0) > UNKNOWN_CODE:
        raise ValueError("its profile has an impossible cell")
    edges = list(itertools.accumulate((samples for _, samples in pairs), initial=0))
    codes = codes.reshape(columns, edges[-1])
    return [Period(rows, codes[:, edges[at] : edges[at + 1]].copy()) for at, (rows, _) in enumerate(pairs)]
