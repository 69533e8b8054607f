"""Fits principal components, by whichever method the rows need."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterable, Sequence

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.columns import column_remarks
from streamlearn.jobs.learn import Outcome, learn
from streamlearn.jobs.observers import Observer
from streamlearn.jobs.runner import Runner, Training
from streamlearn.models.pca.model import Pca
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.spool import Spool

_SECONDS_BETWEEN_LINES = 5
_log = logging.getLogger(__name__)


def train_pca(
    pipeline: Pipeline, training: Training, runner: Runner, observers: Sequence[Observer] = (), seed: int = 0
) -> Outcome:
    """Find the components. Rows that prove too wide for a covariance matrix are kept for further passes."""
    model = pipeline.model
    columns = list(pipeline.layout.kinds)
    assert isinstance(model, Pca)
    wanted = model.settings.components
    if columns == pipeline.layout.number_columns and 0 < len(columns) < wanted:
        raise SettingsError(f"--components {wanted:g} is more than the number of columns, which is {len(columns):,}")
    with contextlib.ExitStack() as files:
        spool = functools.cache(lambda: Spool.temporary(files, "set TMPDIR"))
        model.spill = (lambda batch: spool().add(batch)) if runner.is_unbroken else None
        outcome = learn([pipeline], training, runner, observers)
        remarks = complete(model, lambda: spool().batches(), seed, training.rows.name)
    found = model.solved()[1].size
    if found < int(wanted):
        _log.warning(f"--components {wanted:g} is more than the number of columns, so there are {found:,}")
    return outcome.extended(remarks, model.facts())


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
