"""Prediction on a cluster: each share's predictions become a part file, in a folder that appears whole."""

import functools
import logging
import os
from pathlib import Path

from streamlearn.cluster.job import Dask, open_job
from streamlearn.cluster.parcel import Parcel
from streamlearn.cluster.parts import open_parts
from streamlearn.cluster.worker import Report, Share
from streamlearn.errors import SettingsError, counted
from streamlearn.jobs.predict import Presentation, predict
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Files
from streamlearn.report.predictions import is_table
from streamlearn.settings.input import Reading

_log = logging.getLogger(__name__)


def predict_in_shares(
    dask: Dask, pipeline: Pipeline, rows: Files, reading: Reading, presentation: Presentation, folder: str
) -> None:
    """Write the parts. Their names hold the file's number and where in it the share starts, so they sort in order."""
    final = Path(os.path.realpath(folder))
    if any(final in Path(path).resolve().parents for path in [*rows.paths, pipeline.source]):
        raise SettingsError(f"-p {folder} would overwrite a file that this run uses; choose another name")
    ending = Path(folder).suffix.lower() if is_table(folder) else ".txt"
    with open_parts(folder) as (draft, names), open_job(dask, rows, pipeline.layout, reading) as job:
        work = functools.partial(_predict, Parcel(pipeline), reading, presentation, draft, ending)
        ledger = job.ledger()
        names.update(job.values(work, ledger, one_file=True))
    written = ledger.counts.rows + ledger.counts.skipped
    _log.info(f"wrote {written:,} predictions to {counted(len(names), 'part')} in {folder}")


def _predict(
    pipeline: Parcel[Pipeline], reading: Reading, presentation: Presentation, folder: str, ending: str, share: Share
) -> Report:
    name = f"part-{share.first:07}-{share.span.start:015}{ending}"
    stream = predict(pipeline.open(), share.rows(), reading, presentation, f"{folder}/{name}")
    return Report.of(stream, name)
