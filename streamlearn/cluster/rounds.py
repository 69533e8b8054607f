"""Trains a gradient model in rounds: copies of it each learn the next share, and their changes are averaged."""

import functools
import itertools
import logging
import os
import time
from collections.abc import Sequence
from typing import Any

from streamlearn.cluster import replica
from streamlearn.cluster.changes import band, changed, class_places, joined, size_of
from streamlearn.cluster.connection import Cluster
from streamlearn.cluster.job import Job, open_job
from streamlearn.cluster.ledger import Ledger
from streamlearn.cluster.replica import Learned, Update
from streamlearn.cluster.shares import Cutter
from streamlearn.cluster.worker import Report, Rows, Share, Work
from streamlearn.errors import SettingsError
from streamlearn.features.names import Names
from streamlearn.jobs.fit import Contender, Plan, column_fields, labels_for
from streamlearn.jobs.setup import Setup
from streamlearn.jobs.spot_check import SpotCheck
from streamlearn.metrics.shared_loss import SharedLoss
from streamlearn.models.arrays import unnest
from streamlearn.models.gradient.merging import Arrays
from streamlearn.models.gradient.settings import WHOLE_PASS
from streamlearn.report.progress import progress
from streamlearn.storage.models import SavedModel

# Not the cluster's size, since the model depends on it.
DEFAULT_COPIES = 4
# A young model moves fast, and its copies soon drift apart. So a round adds only a fraction to what has been learned,
# which also keeps the number of rounds logarithmic until the shares reach their limit.
_GROWTH = 1 / 4
LEAST_SHARE_BYTES, _MOST_SHARE_BYTES = 2**21, 2**32
_TUNING_SHARES = 8
BAND_BYTES, _MOST_BANDS = 2**22, 32
_log = logging.getLogger(__name__)


def share_bytes(done: float, copies: int) -> float:
    """How much each copy learns in a round, after this many bytes."""
    return min(max(done * _GROWTH / copies, LEAST_SHARE_BYTES), _MOST_SHARE_BYTES)


class Rounds:
    """Opens the input on creation, which completes `setup.schema`. The driver holds the model as sparse arrays."""

    def __init__(self, setup: Setup, contender: Contender) -> None:
        self._setup, self._contender, self._settings = setup, contender, contender.model.settings
        if self._settings.batch_size == WHOLE_PASS:
            raise SettingsError("--batch-size all makes a pass one step, so it can't be used with --dask")
        self._names, self._labels = setup.names(), labels_for(setup, contender.model)
        self.stream = setup.open_stream(self._labels)
        contender.model.expect_fields(column_fields(setup))
        self._copies, self._passes = (
            int(setup.options.get("workers", DEFAULT_COPIES)),
            Plan.from_options(setup.options).passes,
        )
        self._arrays: Arrays = contender.model.arrays()
        self._update = Update(os.urandom(16).hex(), 0, self._arrays, is_whole=True)
        self._work_done, self._loss = 0.0, SharedLoss(contender.model)
        self.spot_check = SpotCheck(has_classes=contender.model.classes is not None)
        # For `--json`.
        self.figures: list[dict[str, Any]] = []

    def run(self) -> SavedModel:
        setup, contender = self._setup, self._contender
        with open_job(setup) as job:
            if "workers" not in setup.options and (slots := len(job.cluster.slots())) > self._copies:
                _log.warning(f"training uses {self._copies} workers, and --workers {slots} would use all of them")
            for number in range(1, self._passes + 1):
                contender.passes, self._loss = number, SharedLoss(contender.model)
                contender.progressive = contender.progressive if number > 1 else self._loss
                contender.latest = self._loss
                self._run_pass(job)
                if not contender.latest.rows:
                    break
                contender.require_mixed(self.stream.name, shuffled=False)
            job.cluster.run_everywhere(functools.partial(replica.forget, self._update.job))
        contender.model = replica.model_from(self._arrays, self._settings, setup.schema, setup.features)
        return SavedModel(setup.schema, setup.features, contender.model, self._names)

    def _run_pass(self, job: Job) -> None:
        setup, loss, is_first = self._setup, self._loss, self._contender.passes == 1
        rows = Rows(setup.schema, setup.features, self._labels, is_first and bool(self._names), setup.options)
        cutter = Cutter(job.layouts)
        ledger = job.ledger(self.stream if is_first else setup.open_stream(self._labels), warns=is_first)
        with progress(ledger, lambda: f"{loss.name} {loss.value:.6f}" * bool(loss.rows), lines=is_first) as update:
            while shares := self._next_shares(cutter):
                self._run_round(
                    job, functools.partial(replica.learn, rows, self._settings, len(shares)), shares, ledger
                )
                update()
        ledger.close()
        if self._passes > 1:
            _log.info(f"pass {self._contender.passes}: training {loss.name} {loss.value:.6f}")

    def _next_shares(self, cutter: Cutter) -> list[Share]:
        """One copy learns alone while the rate is being tuned, since that race can't be averaged."""
        if unnest("race", self._arrays):
            sizes = [float(_TUNING_SHARES * LEAST_SHARE_BYTES)]
        else:
            sizes = [share_bytes(self._work_done, self._copies)] * self._copies
        shares = list(filter(None, map(cutter.take, sizes)))
        self._work_done += sum(share.work for share in shares)
        return shares

    def _run_round(self, job: Job, work: Work, shares: Sequence[Share], ledger: Ledger) -> None:
        started, update = time.monotonic(), job.cluster.publish(self._update)
        while True:
            # Each copy stays on the same worker where it can. One that moves costs a whole model, and changes nothing.
            slots = list(itertools.islice(itertools.cycle(job.cluster.slots() or [""]), max(len(shares), _MOST_BANDS)))
            futures, reports = self._learn(job, work, shares, update, slots)
            merging = time.monotonic()
            learned: list[Learned] = [report.value for report in reports if not report.error]
            gathered = sum(each.size for each in learned)
            if len(learned) < len(shares) or (change := self._merge(job.cluster, futures, gathered, slots)):
                break
            update = self._whole(job)
        for share, report in zip(shares, reports, strict=True):
            ledger.enter(share, report, lambda again: job.run(work, again, self._whole(job)))
        assert change
        self._arrays = changed(self._arrays, change)
        self._update = Update(self._update.job, self._update.version + 1, change, is_whole=False)
        for each in learned:
            self._loss.merge(each.loss, class_places(change, each.change))
            self.spot_check.merge(each.spot_check)
            numbers = (
                class_places(change, each.change)[each.targets.astype(int)] if "classes" in change else each.targets
            )
            self._contender.order.add(numbers)
            if self._names and each.names:
                self._names = Names.merged([self._names, Names.restored(each.names)])
        ended = time.monotonic()
        self.figures.append(
            {
                "rows": sum(report.rows for report in reports),
                "workers": len(shares),
                "changed_bytes": gathered,
                "merged_bytes": size_of(change),
                "seconds": ended - started,
                "merge_seconds": ended - merging,
            }
        )

    def _learn(
        self, job: Job, work: Work, shares: Sequence[Share], update: Any, slots: Sequence[str]
    ) -> tuple[list[Any], list[Report]]:
        """The futures of the shares' reports, which stay on the workers, and their outlines."""
        cluster, whole = job.cluster, functools.cache(lambda: self._whole(job))
        futures: list[Any] = [None] * len(shares)
        waiting: dict[int, Any] = {}
        reports = [Report()] * len(shares)

        def start(at: int, model: Any) -> None:
            futures[at] = job.submit(work, shares[at], model, prefer=slots[at])
            waiting[at] = cluster.submit(replica.outline, futures[at])

        for at in range(len(shares)):
            start(at, update)
        while waiting:
            for at in cluster.finished(waiting):
                reports[at] = cluster.result(waiting.pop(at))
                if not reports[at].value and not reports[at].error:
                    start(at, whole())
        return futures, reports

    def _merge(self, cluster: Cluster, futures: Sequence[Any], size: int, slots: Sequence[str]) -> Arrays | None:
        """Each worker merges a band of the buckets, so no process has to take in every copy's change."""
        count = min(size // BAND_BYTES + 1, _MOST_BANDS) if len(futures) > 1 else 1
        edges = [(number << self._settings.bits) // count for number in range(count + 1)]
        merge, merged = functools.partial(replica.merge, self._settings, band(self._arrays, 0, 0)), []
        for (low, high), slot in zip(itertools.pairwise(edges), slots, strict=False):
            cut = functools.partial(replica.band_of, low, high)
            merged.append(cluster.submit(merge, *(cluster.submit(cut, future) for future in futures), prefer=slot))
        bands = [cluster.result(future) for future in merged]
        return joined(bands) if all(bands) else None

    def _whole(self, job: Job) -> Any:
        return job.cluster.publish(self._update._replace(arrays=self._arrays, is_whole=True))
