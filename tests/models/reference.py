"""Gradient models in plain NumPy, from docs/optimizers.md. Every weight is updated at every step."""

import numpy as np
from scipy.special import expit, softmax


def scaled_rows(x):
    """Each row as the model sees it, with the constant last."""
    x = np.column_stack([x, np.ones(len(x))])
    scale, seen = np.zeros((2, x.shape[1]))
    for row in x:
        size = abs(row)
        yield row / np.maximum(np.maximum(scale, size), 1e-99)
        limit = np.select([seen == 0, seen == 1], [size, 2 * np.minimum(scale, size)], 2 * scale)
        scale, seen = np.where(size > 0, np.minimum(np.maximum(scale, size), limit), scale), seen + (size > 0)


class Optimizer:
    def __init__(self, name, shape, rate, l1=0.0, l2=0.0, batch_size=1):
        self.name, self.rate, self.l1, self.l2, self.batch_size = name, rate, l1, l2, batch_size
        self.w, self.squares, self.velocity, self.z, self.pending = np.zeros((5, *shape))
        self.rows = 0

    def add(self, gradient):
        self.pending, self.rows = self.pending + gradient, self.rows + 1
        if self.rows % self.batch_size == 0:
            self.step(self.pending, self.rows // self.batch_size - 1)
            self.pending = 0

    def step(self, g, t):
        before, self.squares = self.squares, self.squares + g**2
        if self.name == "ftrl":
            self.z += g - (np.sqrt(self.squares) - np.sqrt(before)) / self.rate * self.w
            shrunk = np.sign(self.z) * np.maximum(abs(self.z) - self.l1, 0)
            self.w = -shrunk / (self.l2 + (1 + np.sqrt(self.squares)) / self.rate)
            return
        if self.name == "adagrad":
            rate = self.rate / np.sqrt(self.squares + 1)
            self.w, time = self.w - rate * g, rate * self.batch_size
        else:
            time = self.rate * (1000 / (1000 + t)) ** 0.5
            self.velocity = 0.9 * (self.name == "momentum") * self.velocity - time * g / self.batch_size
            self.w = self.w + self.velocity
        for _ in range(50 if self.l1 or self.l2 else 0):
            self.w = np.sign(self.w) * np.maximum(abs(self.w) - time / 50 * (self.l1 + self.l2 * abs(self.w)), 0)


def logistic(x, y, optimizer):
    for t, row in enumerate(scaled_rows(x)):
        probability = expit(np.log((y[:t].sum() + 0.5) / (t - y[:t].sum() + 0.5)) + optimizer.w @ row)
        yield probability
        optimizer.add((probability - y[t]) * row)


def squared(x, y, optimizer):
    for t, row in enumerate(scaled_rows(x)):
        prediction = y[:t].mean() + y[:t].std() * (optimizer.w @ row) if t else 0
        yield prediction
        most, unit = np.ptp(y[: t + 1]), y[: t + 1].std()
        optimizer.add(np.clip(prediction - y[t], -most, most) / unit * row if unit else 0 * row)


def multiclass(x, y, optimizer):
    for t, row in enumerate(scaled_rows(x)):
        probabilities = softmax(np.log(np.bincount(y[:t], minlength=len(optimizer.w)) + 0.5) + optimizer.w @ row)
        yield probabilities
        optimizer.add(np.outer(probabilities - np.eye(len(optimizer.w))[y[t]], row))
