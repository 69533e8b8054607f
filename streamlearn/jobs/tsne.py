"""Maps a sample of the rows with t-SNE, and places the others in that map."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, counted
from streamlearn.features.derive import Deriver
from streamlearn.features.layout import Layout
from streamlearn.jobs.pca import complete
from streamlearn.jobs.trial import check_rows
from streamlearn.labels.target import Target
from streamlearn.models.memory import require_memory
from streamlearn.models.pca.model import Pca
from streamlearn.models.scratch import Scratch
from streamlearn.models.tsne import NEIGHBOURS, Map
from streamlearn.native.primitives import Array
from streamlearn.readers.rows import Rows
from streamlearn.readers.sample import Sample
from streamlearn.readers.spool import Spool
from streamlearn.readers.stream import Counts
from streamlearn.report.progress import progress
from streamlearn.settings.input import Reading
from streamlearn.settings.models import PcaSettings, TsneSettings

_COMPONENTS = 50
_BYTES_FOR_A_NEIGHBOUR = 80
_log = logging.getLogger(__name__)

Write: TypeAlias = Callable[[Batch, Array], None]


class Mapped(NamedTuple):
    """The sampled rows, their points, and the figures of --json."""

    rows: Batch
    points: Array
    figures: dict[str, Any]


def blank_map(settings: TsneSettings, reading: Reading) -> Map:
    """A map that is yet to be fitted. It refuses a sample that is too small."""
    problem = _too_few(settings.sample, settings.perplexity)
    if problem:
        raise SettingsError(f"--sample {settings.sample} is too few rows: {problem}")
    return Map(settings.complete(), reading.parsers)


def tsne(
    fitted: Map, reduction: PcaSettings, layout: Layout, rows: Rows, reading: Reading, write: Write | None
) -> Mapped:
    """Fit the map on the principal components of a sample, and write the points."""
    started = time.monotonic()
    settings = fitted.settings
    with contextlib.ExitStack() as files:
        spool = Spool.temporary(files, "set TMPDIR", name_labels=True) if settings.place_rest else None
        sample, counts = _sampled(settings, layout, rows, reading, spool)
        sampled, positions = sample.rows()
        good = ~np.isnan(sampled.initials)
        count = int(good.sum())
        has_rest = sampled.rows < sample.seen
        _check_size(count, settings, counts.name)
        if has_rest and not settings.place_rest and "sample" not in settings.given:
            _log.warning(f"mapping {count:,} of the {counts.rows:,} rows; --sample N or --place-rest gives more")

        reducer = Pca(reduction.replace(components=_COMPONENTS).complete(), layout)
        reducer.spill = lambda batch: None
        alike = sampled._replace(importances=good.astype(np.float32))
        reducer.learn(alike, Scratch())
        remarks = complete(reducer, lambda: [alike], settings.seed, counts.name)[1:]

        points = np.full((sampled.rows, 2), np.nan)
        points[good] = fitted.fit(
            reducer.predict(sampled, Scratch())[good],
            lambda done, divergence: _log.info(f"iteration {done} of {settings.iterations}, KL {divergence:.4f}"),
        )
        if not np.isfinite(points[good]).all():
            raise DataError("the map diverged; leave out --learning-rate, or lower it")
        placed = 0
        if write and spool is not None and has_rest:
            placed = _place(spool.batches(), positions, points, reducer, fitted, write)
        elif write:
            write(sampled, points)

    more = f" and placed {placed:,} more" if placed else ""
    first = f"mapped {count:,} rows{more} in {time.monotonic() - started:.1f} s"
    _log.info("\n".join([first, *remarks, f"KL divergence {fitted.divergence:.4f}"]))
    figures: dict[str, Any] = {"rows": counts.rows, "skipped": counts.skipped, "fitted": count, "placed": placed}
    figures |= {"missing": reducer.facts()["missing"], "kl_divergence": fitted.divergence}
    return Mapped(sampled, points, figures)


def _sampled(
    settings: TsneSettings, layout: Layout, rows: Rows, reading: Reading, spool: Spool | None
) -> tuple[Sample, Counts]:
    """Read the input, keeping all of it in the spool if there is one."""
    stream = rows.batches(layout, Target.ANY, reading)
    sample = Sample(settings.sample, settings.seed)
    with progress(stream.counts) as update:
        for batch in Deriver(layout).all(stream):
            sample.add(batch)
            if spool is not None:
                spool.add(batch)
            update()
    check_rows(stream.counts, layout.schema, stream.counts.rows)
    return sample, stream.counts


def _check_size(rows: int, settings: TsneSettings, input_name: str) -> None:
    problem = _too_few(rows, settings.perplexity)
    if problem:
        raise DataError(f"{input_name} gives only {counted(rows, 'row')}: {problem}")
    require_memory(int(rows * NEIGHBOURS * settings.perplexity * _BYTES_FOR_A_NEIGHBOUR), "give a smaller --sample")


def _too_few(rows: int, perplexity: float) -> str | None:
    if rows > NEIGHBOURS * perplexity:
        return None
    most = (rows - 1) // NEIGHBOURS
    way_out = f"; give --perplexity {most} or less" if most >= 1 else ""
    return f"a perplexity of {perplexity:g} needs at least {int(NEIGHBOURS * perplexity) + 1:,}{way_out}"


def _place(batches: Iterable[Batch], positions: Array, known: Array, reducer: Pca, fitted: Map, write: Write) -> int:
    """Write every row, of which those at `positions` are `known`. Returns how many others were placed."""
    start = placed = 0
    for batch in batches:
        own = slice(*positions.searchsorted([start, start + batch.rows]))
        sampled = positions[own] - start
        points = np.full((batch.rows, 2), np.nan)
        points[sampled] = known[own]
        new = ~np.isnan(batch.initials)
        new[sampled] = False
        if new.any():
            points[new] = fitted.place(reducer.predict(batch, Scratch())[new])
        write(batch, points)
        start += batch.rows
        placed += int(new.sum())
        _log.info(f"placed {placed:,} rows")
    return placed
