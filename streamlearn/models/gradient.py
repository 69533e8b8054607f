"""The model that `train` builds: a learner, at a given rate or at the rate that wins a race."""

from collections.abc import Mapping

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.models.arrays import nest, unnest
from streamlearn.models.learner import Learner
from streamlearn.models.race import Race
from streamlearn.models.settings import GradientSettings
from streamlearn.native.primitives import Array


class GradientModel:
    kind = "gradient"

    def __init__(self, settings: GradientSettings, *, has_baseline: bool) -> None:
        self.settings = settings
        self._learner = Learner(settings, has_baseline=has_baseline)
        self._race = None if settings.learning_rate else Race(settings, has_baseline=has_baseline)
        self.loss = self._learner.loss
        self.rate = settings.learning_rate or 0.0

    def learn(self, batch: Batch) -> Array:
        """Update on each labelled row in turn, and return each row's prediction from before its update."""
        predictions = np.empty(batch.rows)
        start = 0
        while start < batch.rows:
            rest = batch.slice(start, batch.rows)
            rows, rate = self._race.run(rest) if self._race else (rest.rows, self.rate)
            leg = self._learner.learn(rest.slice(0, rows), rate)
            if len(leg) < rows:
                raise DataError(f"{rest.place(len(leg))}: {self._diverged()}")
            predictions[start : start + rows] = leg
            start += rows
            if self._race:
                self.rate = self._race.rate
                self._race = None if self._race.over else self._race
        return predictions

    def predict(self, batch: Batch) -> Array:
        return self._learner.predict(batch)

    def arrays(self) -> dict[str, Array]:
        """All that the model has learned."""
        arrays = {**self._learner.arrays(), "rate": np.array([self.rate], np.float64)}
        # NaN spreads to both extremes, and neither needs a temporary array.
        if not np.isfinite([arrays["buckets"].min(initial=0), arrays["buckets"].max(initial=0)]).all():
            raise DataError(self._diverged())
        return arrays | (nest("race", self._race.arrays()) if self._race else {})

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._learner.restore(arrays)
        self.rate = float(arrays["rate"].item())
        if self._race and (race := unnest("race", arrays)):
            self._race.restore(race)
        else:
            self._race = None

    def _diverged(self) -> str:
        way_out = "lower -l, or leave it out to have it tuned" if self.settings.learning_rate else "set a lower -l"
        return f"training diverged, because the learning rate {self.rate:g} is too high for this data; {way_out}"
