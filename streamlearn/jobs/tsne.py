"""Maps a sample of the rows with t-SNE, and places the others in that map."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.dense import dense_setup
from streamlearn.jobs.outcome import check_rows
from streamlearn.jobs.pca import complete
from streamlearn.jobs.spill import Spill
from streamlearn.models.memory import require_memory
from streamlearn.models.pca.model import Pca, PcaSettings
from streamlearn.models.tsne import NEIGHBOURS, Map, TsneSettings
from streamlearn.native.primitives import Array
from streamlearn.readers.labels import Labels
from streamlearn.readers.sample import Sample
from streamlearn.readers.stream import Reading
from streamlearn.report.figure import check_plot
from streamlearn.report.predictions import label_header, open_predictions
from streamlearn.report.progress import progress
from streamlearn.report.projection import plot_map

_USUAL_SAMPLE = 10_000
_COMPONENTS = 50
_BYTES_FOR_A_NEIGHBOUR = 80
_log = logging.getLogger(__name__)


def tsne(inputs: Sequence[str], options: Mapping[str, Any], predictions_out: str | None) -> dict[str, Any]:
    """Returns the figures of `--json`."""
    started, setup, plot = time.monotonic(), dense_setup(inputs, options, None), options.get("plot")
    settings, size = TsneSettings.from_options(options), options.get("sample", _USUAL_SAMPLE)
    place_rest = options.get("place_rest", False)
    if place_rest and predictions_out is None:
        raise SettingsError("--place-rest needs -p FILE; a plot shows only the sample")
    if "weight" in options:
        raise SettingsError("t-SNE counts every row alike; leave the column out with --drop instead of --weight")
    if problem := _too_few(size, settings.perplexity):
        raise SettingsError(f"--sample {size} is too few rows: {problem}")
    setup.check_outputs(None, predictions_out)
    fitted = Map(settings, Reading.from_options(options).threads)
    if plot is not None:
        check_plot(plot)
    stream, batches = setup.open(Labels.ANY)
    with contextlib.ExitStack() as files:
        if predictions_out is not None:
            tag, label = setup.schema.tag_header, label_header(setup.schema)
            write = files.enter_context(open_predictions(predictions_out, tag, fitted, label=label))
        sample, spill = Sample(size, settings.seed), Spill(files, name_labels=True)
        with progress(stream) as update:
            for batch in batches:
                sample.add(batch)
                if place_rest:
                    spill.add(batch)
                update()
        check_rows(stream, setup.schema, stream.rows)
        rows, positions = sample.rows()
        good = ~np.isnan(rows.initials)
        if problem := _too_few(count := int(good.sum()), settings.perplexity):
            raise DataError(f"{stream.name} gives only {count:,} row{'s' * (count != 1)}: {problem}")
        if rows.rows < sample.seen and not place_rest and "sample" not in options:
            _log.warning(f"mapping {count:,} of the {stream.rows:,} rows; --sample N or --place-rest gives more")
        require_memory(
            int(count * NEIGHBOURS * settings.perplexity * _BYTES_FOR_A_NEIGHBOUR), "give a smaller --sample"
        )

        reducer = Pca.create(
            PcaSettings.from_options({**options, "components": _COMPONENTS}), setup.schema, setup.features
        )
        reducer.spill = lambda batch: None
        reducer.learn(alike := rows._replace(importances=good.astype(np.float32)))
        remarks = complete(reducer, lambda: [alike], settings.seed, stream.name)[1:]
        points = np.full((rows.rows, 2), np.nan)
        points[good] = fitted.fit(
            reducer.predict(rows)[good],
            lambda done, divergence: _log.info(f"iteration {done} of {settings.iterations}, KL {divergence:.4f}"),
        )
        if not np.isfinite(points[good]).all():
            raise DataError("the map diverged; leave out --learning-rate, or lower it")

        placed = 0
        if place_rest and rows.rows < sample.seen:
            placed = _place(spill.batches(), positions, points, reducer, fitted, write)
        elif predictions_out is not None:
            write(rows, points)
    if plot is not None:
        plot_map(plot, points, rows, stream.rows, setup.schema.label, settings.perplexity)
    first = (
        f"mapped {count:,} rows{f' and placed {placed:,} more' * bool(placed)} in {time.monotonic() - started:.1f} s"
    )
    _log.info("\n".join([first, *remarks, f"KL divergence {fitted.divergence:.4f}"]))
    counts = {"rows": stream.rows, "skipped": stream.skipped, "fitted": count, "placed": placed}
    return counts | {"missing": reducer.facts()["missing"], "kl_divergence": fitted.divergence}


def _too_few(rows: int, perplexity: float) -> str | None:
    if rows > NEIGHBOURS * perplexity:
        return None
    most = (rows - 1) // NEIGHBOURS
    way_out = f"; give --perplexity {most} or less" * (most >= 1)
    return f"a perplexity of {perplexity:g} needs at least {int(NEIGHBOURS * perplexity) + 1:,}{way_out}"


def _place(
    batches: Iterable[Batch],
    positions: Array,
    known: Array,
    reducer: Pca,
    fitted: Map,
    write: Callable[[Batch, Array], None],
) -> int:
    """Write every row, of which those at `positions` are `known`. Returns how many others were placed."""
    start = placed = 0
    for batch in batches:
        own = slice(*positions.searchsorted([start, start + batch.rows]))
        points, new = np.full((batch.rows, 2), np.nan), ~np.isnan(batch.initials)
        points[positions[own] - start], new[positions[own] - start] = known[own], False
        if new.any():
            points[new] = fitted.place(reducer.predict(batch)[new])
        write(batch, points)
        start, placed = start + batch.rows, placed + int(new.sum())
        _log.info(f"placed {placed:,} rows")
    return placed
