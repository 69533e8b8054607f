"""A t-SNE map (van der Maaten and Hinton, 2008), fitted by openTSNE."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlearn.extras import import_extra
from streamlearn.labels.target import Output
from streamlearn.native.primitives import Array
from streamlearn.settings.models import TsneSettings

# Each row attracts this many neighbours for each unit of perplexity.
NEIGHBOURS = 3
_MOST_ROWS_FOR_EXACT_SEARCH = 50_000
# With fewer, threads spend their time waiting for each other.
_LEAST_ROWS_FOR_THREADS = 2000
_REPORT_EVERY = 50


class Map:
    """Embeds points in two dimensions. Creating it imports the library, so do that before reading."""

    output = Output.COORDINATES
    classes = None
    coordinate_names = ("tsne1", "tsne2")
    divergence: float

    def __init__(self, settings: TsneSettings, threads: int) -> None:
        self.settings = settings
        self._threads = threads
        self._library = import_extra("openTSNE", "tsne", "streamlearn tsne")
        self._embedding: Any = None
        # It remarks on its own parameters, which aren't the user's.
        logging.getLogger("openTSNE").setLevel(logging.ERROR)

    def fit(self, points: Array, report: Callable[[int, float], None]) -> Array:
        """The coordinates of these principal components. `report` is given the iterations done and the divergence."""
        settings = self.settings
        early = min(settings.iterations // 3, 250)
        # The search for each row's bandwidth has a limited range, so the units must not matter.
        self._unit = points[:, 0].std()
        points = points / self._unit
        # An approximate index that is built in several threads depends on their number.
        method = "exact" if len(points) <= _MOST_ROWS_FOR_EXACT_SEARCH else "annoy"
        affinities = self._library.affinity.PerplexityBasedNN(
            points, settings.perplexity, method=method, n_jobs=1, random_state=settings.seed
        )
        start = np.random.default_rng(settings.seed).normal(0, 1e-6, (len(points), 2))
        start[:, : points.shape[1]] += 1e-4 * points[:, :2]
        threads = self._threads if len(points) >= _LEAST_ROWS_FOR_THREADS else 1
        fitter = self._library.TSNE(learning_rate=settings.learning_rate or "auto", n_jobs=threads)
        embedding = fitter.prepare_initial(affinities=affinities, initialization=start)
        for done, steps, exaggeration in ((0, early, 12), (early, settings.iterations - early, 1)):
            embedding.optimize(
                steps,
                exaggeration=exaggeration,
                inplace=True,
                callbacks=lambda step, divergence, _, done=done: report(done + step, divergence),
                callbacks_every_iters=_REPORT_EVERY,
            )
        # Placing rows would move the map here anyway.
        embedding -= (embedding.max(axis=0) + embedding.min(axis=0)) / 2
        self._embedding = embedding
        self.divergence = float(embedding.kl_divergence)
        return np.array(embedding)

    def place(self, points: Array) -> Array:
        """Where other points fall. They move neither the map nor each other."""
        perplexity = min(self.settings.perplexity, 5)
        steps = min(self.settings.iterations, 250)
        return np.array(self._embedding.transform(points / self._unit, perplexity=perplexity, n_iter=steps))
