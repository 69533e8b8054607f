"""Trains an online model in rounds: copies of it each learn the next share, and their changes are averaged."""

import functools
import itertools
import logging
import os
import time
from collections.abc import Sequence
from typing import Any

from streamlearn.cluster import replica
from streamlearn.cluster.job import Job
from streamlearn.cluster.ledger import Ledger
from streamlearn.cluster.lesson import Lesson, add_names
from streamlearn.cluster.replica import Learned, Update
from streamlearn.cluster.shares import Cutter
from streamlearn.cluster.worker import Report, Share, Work
from streamlearn.jobs.inspection import Inspection
from streamlearn.jobs.online_trial import OnlineTrial
from streamlearn.labels.classes import Classes
from streamlearn.models.arrays import Arrays, size_of
from streamlearn.report.progress import progress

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
    """The driver holds the model as sparse arrays, and gives the trial a model of them after each pass."""

    def __init__(self, job: Job, trial: OnlineTrial, lesson: Lesson) -> None:
        self._job = job
        self._cluster = job.cluster
        self._trial = trial
        self._lesson = lesson
        self._changes = trial.model.changes(trial.model.settings)
        self._arrays: Arrays = trial.model.arrays()
        self._update = Update(os.urandom(16).hex(), 0, self._arrays, is_whole=True)
        self._copies = job.workers or DEFAULT_COPIES
        self._work_done = 0.0
        # For `--json`.
        self.figures: list[dict[str, Any]] = []
        slots = len(job.cluster.slots())
        if not job.workers and slots > self._copies:
            _log.warning(f"training uses {self._copies} workers, and --workers {slots} would use all of them")

    def run_pass(self, ledger: Ledger) -> None:
        """Learn all the rows once."""
        trial = self._trial
        cutter = Cutter(self._job.files)
        lesson = (
            self._lesson if trial.passes == 1 else self._lesson._replace(keeps_names=False, pass_number=trial.passes)
        )
        with progress(ledger.counts, trial.status, lines=trial.passes == 1) as update:
            for shares in iter(lambda: self._next_shares(cutter), []):
                self._run_round(functools.partial(replica.learn, lesson, self._changes, len(shares)), shares, ledger)
                update()
        ledger.close()
        trial.pipeline = trial.pipeline.replace(model=lesson.pipeline(self._arrays).model)

    def close(self) -> None:
        """Have the workers drop the model."""
        self._cluster.run_everywhere(functools.partial(replica.forget, self._update.job))

    def _next_shares(self, cutter: Cutter) -> list[Share]:
        if self._changes.can_merge(self._arrays):
            sizes = [share_bytes(self._work_done, self._copies)] * self._copies
        else:
            sizes = [float(_TUNING_SHARES * LEAST_SHARE_BYTES)]
        shares = list(filter(None, map(cutter.take, sizes)))
        self._work_done += sum(share.work for share in shares)
        return shares

    def _run_round(self, work: Work, shares: Sequence[Share], ledger: Ledger) -> None:
        started = time.monotonic()
        update = self._cluster.publish(self._update)
        while True:
            # Each copy stays on the same worker where it can. One that moves costs a whole model, and changes nothing.
            addresses = itertools.cycle(self._cluster.slots() or [""])
            slots = list(itertools.islice(addresses, max(len(shares), _MOST_BANDS)))
            futures, reports = self._learn(work, shares, update, slots)
            merging = time.monotonic()
            learned: list[Learned] = [report.value for report in reports if not report.error]
            gathered = sum(each.size for each in learned)
            has_failed = len(learned) < len(shares)
            change = None if has_failed else self._merge(futures, gathered, slots)
            if has_failed or change:
                break
            update = self._whole()
        for share, report in zip(shares, reports, strict=True):
            ledger.enter(share, report, lambda again: self._job.run(work, again, self._whole()))
        assert change
        self._arrays = self._changes.applied(self._arrays, change)
        self._update = Update(self._update.job, self._update.version + 1, change, is_whole=False)
        for report in reports:
            self._take_findings(report.value, report.inspection)
        ended = time.monotonic()
        self.figures.append(
            {
                "rows": sum(report.counts.rows for report in reports),
                "workers": len(shares),
                "changed_bytes": gathered,
                "merged_bytes": size_of(change),
                "seconds": ended - started,
                "merge_seconds": ended - merging,
            }
        )

    def _take_findings(self, learned: Learned, inspection: Inspection | None) -> None:
        trial = self._trial
        places = None
        targets = learned.targets
        if "classes" in self._arrays:
            # Copies may meet new classes in any order.
            places = Classes.restored(self._arrays["classes"]).absorb(Classes.restored(learned.change["classes"]))
            targets = places[targets.astype(int)]
        trial.latest.merge(learned.loss, places)
        trial.order.add(targets)
        if trial.passes == 1:
            trial.spot_check.merge(learned.spot_check)
        if inspection:
            trial.inspection.merge(inspection)
        if trial.bad_files and learned.bad_files:
            trial.bad_files.merge(learned.bad_files, places)
        add_names(trial, learned.names)

    def _learn(
        self, work: Work, shares: Sequence[Share], update: Any, slots: Sequence[str]
    ) -> tuple[list[Any], list[Report]]:
        """The futures of the shares' reports, which stay on the workers, and their outlines."""
        cluster = self._cluster
        whole = functools.cache(self._whole)
        futures: list[Any] = [None] * len(shares)
        waiting: dict[int, Any] = {}
        reports = [Report()] * len(shares)

        def start(at: int, model: Any) -> None:
            futures[at] = self._job.submit(work, shares[at], model, prefer=slots[at])
            waiting[at] = cluster.submit(functools.partial(replica.outline, self._changes), futures[at])

        for at in range(len(shares)):
            start(at, update)
        while waiting:
            for at in cluster.finished(waiting):
                reports[at] = cluster.result(waiting.pop(at))
                if not reports[at].value and not reports[at].error:
                    start(at, whole())
        return futures, reports

    def _merge(self, futures: Sequence[Any], size: int, slots: Sequence[str]) -> Arrays | None:
        """Each worker merges a band of the buckets, so no process has to take in every copy's change."""
        cluster = self._cluster
        changes = self._changes
        count = min(size // BAND_BYTES + 1, _MOST_BANDS) if len(futures) > 1 and changes.by_bucket else 1
        edges = [(number << changes.settings.bits) // count for number in range(count + 1)]
        merge = functools.partial(replica.merge, changes, changes.band(self._arrays, 0, 0))
        merged = []
        for (low, high), slot in zip(itertools.pairwise(edges), slots, strict=False):
            cut = functools.partial(replica.band_of, changes, low, high)
            merged.append(cluster.submit(merge, *(cluster.submit(cut, future) for future in futures), prefer=slot))
        bands = [cluster.result(future) for future in merged]
        return changes.joined(bands) if all(bands) else None

    def _whole(self) -> Any:
        return self._cluster.publish(self._update._replace(arrays=self._arrays, is_whole=True))
