"""Prediction on a cluster: each share's predictions become a part file, in a folder that appears whole."""

import functools
import logging
import os
import re
from pathlib import Path

from streamlearn.cluster.job import Dask, open_job
from streamlearn.cluster.parcel import Parcel
from streamlearn.cluster.worker import Report, Share
from streamlearn.errors import OutputError, SettingsError, counted, writing
from streamlearn.files.outputs import open_folder
from streamlearn.jobs.predict import Presentation, predict
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Files
from streamlearn.report.predictions import is_table
from streamlearn.settings.input import Reading

_PART = re.compile(r"part-\d+-\d+\.(txt|csv|tsv|parquet|pq)")
_log = logging.getLogger(__name__)


def predict_in_shares(
    dask: Dask, pipeline: Pipeline, rows: Files, reading: Reading, presentation: Presentation, folder: str
) -> None:
    """Write the parts. Their names hold the file's number and where in it the share starts, so they sort in order."""
    final = Path(os.path.realpath(folder))
    if any(final in Path(path).resolve().parents for path in [*rows.paths, pipeline.source]):
        raise SettingsError(f"-p {folder} would overwrite a file that this run uses; choose another name")
    ending = Path(folder).suffix.lower() if is_table(folder) else ".txt"
    check = functools.partial(_require_replaceable, final, folder)
    with writing(folder):
        check(SettingsError)
    with (
        open_folder(folder, lambda: check(OutputError)) as draft,
        open_job(dask, rows, pipeline.layout, reading) as job,
    ):
        work = functools.partial(_predict, Parcel(pipeline), reading, presentation, str(draft), ending)
        ledger = job.ledger()
        names = set(job.values(work, ledger, one_file=True))
        with writing(folder):
            found = {path.name for path in draft.iterdir()}
            # A worker that was killed left its own draft.
            for name in found - names:
                (draft / name).unlink(missing_ok=True)
        if names - found:
            raise OutputError(f"the workers' parts are not in {folder}; -p must be on a file system that all share")
    written = ledger.counts.rows + ledger.counts.skipped
    _log.info(f"wrote {written:,} predictions to {counted(len(names), 'part')} in {folder}")


def _predict(
    pipeline: Parcel[Pipeline], reading: Reading, presentation: Presentation, folder: str, ending: str, share: Share
) -> Report:
    name = f"part-{share.first:07}-{share.span.start:015}{ending}"
    stream = predict(pipeline.open(), share.rows(), reading, presentation, f"{folder}/{name}")
    return Report.of(stream, name)


def _require_replaceable(final: Path, name: str, refusal: type[Exception]) -> None:
    if final.exists() and not (
        final.is_dir() and all(_PART.fullmatch(path.name) and path.is_file() for path in final.iterdir())
    ):
        raise refusal(
            f"with --dask, -p names a folder that is new, empty, or holds only an earlier run's parts; {name} is none"
        )
