"""Fits principal components, by whichever method the rows need, and shows them."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.dense import column_remarks, dense_setup
from streamlearn.jobs.one_pass import OnePass
from streamlearn.jobs.spill import Spill
from streamlearn.models.pca.model import Pca
from streamlearn.readers.labels import Labels
from streamlearn.readers.sample import Sample
from streamlearn.report.figure import check_plot
from streamlearn.report.projection import components_table, plot_components

_PLOTTED_ROWS = 10_000
_SECONDS_BETWEEN_LINES = 5
_log = logging.getLogger(__name__)


def pca(
    inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None, model_out: str | None
) -> tuple[dict[str, Any], str]:
    """Returns the figures of `--json`, and the table of components."""
    setup, plot, seed = dense_setup(inputs, options, model_in), options.get("plot"), options.get("seed", 0)
    if plot is not None:
        check_plot(plot)
    job = OnePass(Pca, setup, Labels.ANY, model_out)
    model, sample = job.model, Sample(_PLOTTED_ROWS, seed)
    wanted, kinds = model.settings.components, setup.schema.kinds(setup.features.bin)
    if kinds and list(kinds) == setup.schema.number_columns(setup.features.bin) and wanted > len(kinds):
        raise SettingsError(f"--components {wanted:g} is more than the number of columns, which is {len(kinds):,}")
    with contextlib.ExitStack() as files:
        spill = Spill(files)
        # A checkpoint couldn't hold the spilled rows, so it refuses them at once.
        model.spill = None if "checkpoint" in options else spill.add
        job.learn(sample.add if plot is not None else None)
        remarks = complete(model, spill.batches, seed, job.stream.name)
    components = model.solved()[1]
    if components.size < int(wanted):
        _log.warning(f"--components {wanted:g} is more than the number of columns, so there are {components.size:,}")
    figures = job.finish(remarks, model.facts())
    if plot is not None:
        rows = sample.rows()[0]
        plot_components(plot, components, model.project(rows, 2), rows, job.stream.rows, setup.schema.label)
    return figures, components_table(components, model.column_names())


def complete(model: Pca, spilled: Callable[[], Iterable[Batch]], seed: int, source: str) -> list[str]:
    """Make any passes that wide rows need, refuse rows that don't vary, and return the lines for a summary."""
    passes, shown = 0, time.monotonic()

    def counted() -> Iterable[Batch]:
        nonlocal passes, shown
        passes += 1
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            _log.info(f"pass {passes} over the wide rows")
        return spilled()

    if model.is_wide and not model.solve_wide(counted, seed):
        _log.warning(f"the components have not settled in {passes} passes; their variances are close to each other")
    scaling, components = model.solved()
    if not components.total:
        cause = "has only one row" if model.rows == 1 else "has only constant columns"
        raise DataError(f"{source} {cause}, so there is no variance to show")
    method = f"{passes} randomized passes" if model.is_wide else "exact PCA"
    first = f"{method} over {len(scaling.mean):,} columns, {(scaling.scale != 1).sum():,} of them standardized"
    return [first, *column_remarks(model.column_names(), scaling.variance == 0, scaling.missing)]
