"""Prediction on a cluster: each share's predictions become a part file, in a folder that appears whole."""

import functools
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from streamlearn.cluster.job import files_of, open_job
from streamlearn.cluster.worker import Report, Share
from streamlearn.errors import OutputError, SettingsError, writing
from streamlearn.jobs.decisions import model_setup
from streamlearn.jobs.predict import predict
from streamlearn.readers.labels import Labels
from streamlearn.report.endings import TABLE_ENDINGS, check_ending
from streamlearn.report.predictions import is_table
from streamlearn.storage.atomic import is_stdout, open_folder

_PART = re.compile(r"part-\d+-\d+\.(txt|csv|tsv|parquet|pq)")
_log = logging.getLogger(__name__)


def predict_in_shares(
    inputs: Sequence[str], options: Mapping[str, Any], model_in: str, folder: str, *, probabilities: bool
) -> None:
    """The parts' names sort in the input's order: they hold the file's number, and where in it the share starts."""
    if is_stdout(folder):
        raise SettingsError("with --dask the workers write part files, so give -p FOLDER")
    check_ending("-p", folder, TABLE_ENDINGS)
    files = files_of({**options, "model_in": model_in})
    setup = model_setup(inputs, options, model_in)[0]
    final = Path(os.path.realpath(folder))
    if any(final in Path(path).resolve().parents for path in [*setup.paths, *files.values()]):
        raise SettingsError(f"-p {folder} would overwrite a file that this run uses; choose another name")
    ending = Path(folder).suffix.lower() if is_table(folder) else ".txt"
    stream = setup.open_stream(Labels.UNUSED)
    check = functools.partial(_require_replaceable, final, folder)
    with writing(folder):
        check(SettingsError)
    with open_folder(folder, lambda: check(OutputError)) as draft, open_job(setup, list(files.values())) as job:
        work = functools.partial(_predict, {**options, **files}, probabilities, str(draft), ending)
        names = set(job.values(work, job.shares(one_file=True), stream))
        with writing(folder):
            found = {path.name for path in draft.iterdir()}
            # A worker that was killed left its own draft.
            for name in found - names:
                (draft / name).unlink(missing_ok=True)
        if names - found:
            raise OutputError(f"the workers' parts are not in {folder}; -p must be on a file system that all share")
    _log.info(
        f"wrote {stream.rows + stream.skipped:,} predictions to {len(names):,} part{'s' * (len(names) > 1)} in {folder}"
    )


def _predict(options: Mapping[str, Any], probabilities: bool, folder: str, ending: str, share: Share) -> Report:
    name = f"part-{share.first:07}-{share.span.start:015}{ending}"
    options = {**options, "span": share.span}
    stream = predict(share.paths, options, options["model_in"], f"{folder}/{name}", probabilities=probabilities)
    return Report.of(stream, name)


def _require_replaceable(final: Path, name: str, refusal: type[Exception]) -> None:
    if final.exists() and not (
        final.is_dir() and all(_PART.fullmatch(path.name) and path.is_file() for path in final.iterdir())
    ):
        raise refusal(
            f"with --dask, -p names a folder that is new, empty, or holds only an earlier run's parts; {name} is none"
        )
