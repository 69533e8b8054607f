"""Evaluation on a cluster, whose shares' tallies add up exactly."""

import functools

from streamlearn.cluster.job import Dask, open_job
from streamlearn.cluster.parcel import Parcel
from streamlearn.cluster.worker import Report, Share
from streamlearn.jobs.judging.accumulate import Accumulation
from streamlearn.jobs.judging.subjects import Judging
from streamlearn.settings.input import Reading


def evaluate_in_shares(dask: Dask, whole: Accumulation) -> None:
    """Fill the evaluation of `whole`, which has read no rows."""
    work = functools.partial(_evaluate, Parcel(whole.judging), whole.reading)
    with open_job(dask, whole.rows, whole.judging.layout, whole.reading) as job:
        for evaluation, watch in job.values(work, job.ledger()):
            whole.evaluation.merge(evaluation)
            if whole.watch:
                whole.watch.merge(watch)


def _evaluate(judging: Parcel[Judging], reading: Reading, share: Share) -> Report:
    accumulation = Accumulation(judging.open(), share.rows(), reading)
    evaluation = accumulation.run()
    return Report.of(accumulation.stream, (evaluation, accumulation.watch))
