"""A weighted mean and variance that merge, and that a large offset doesn't disturb (Chan, Golub and LeVeque, 1979)."""

from dataclasses import dataclass

from streamlearn.metrics.scored import weighted_sum
from streamlearn.native.primitives import Array


@dataclass
class Moments:
    weight: float = 0.0
    mean: float = 0.0
    squares: float = 0.0  # the weighted sum of squared distances from the mean

    def add(self, values: Array, weights: Array) -> None:
        # Measuring from one of the values gives equal values a variance of exactly 0.
        weight, offsets = float(weights.sum()), values - values[0]
        mean = weighted_sum(weights, offsets) / weight
        self.merge(Moments(weight, float(values[0]) + mean, weighted_sum(weights, (offsets - mean) ** 2)))

    def merge(self, other: "Moments") -> None:
        if other.weight:
            gap, share = other.mean - self.mean, other.weight / (self.weight + other.weight)
            self.squares += other.squares + gap * gap * self.weight * share
            self.weight, self.mean = self.weight + other.weight, self.mean + gap * share

    @property
    def variance_of_mean(self) -> float:
        """A weight counts as that many rows, so there must be more than 1."""
        return self.squares / (self.weight - 1) / self.weight
