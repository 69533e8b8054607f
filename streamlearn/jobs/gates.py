"""The gates of `train --require`, which a run has to pass for its model to be saved."""

from collections.abc import Sequence
from typing import Any

from streamlearn.jobs.learn import Outcome
from streamlearn.jobs.online_trial import OnlineTrial
from streamlearn.jobs.runner import Training
from streamlearn.metrics.mean_loss import MeanLoss
from streamlearn.metrics.requirements import Requirement
from streamlearn.models.online import OnlineModel

_COUNTS = ("rows", "skipped", "learned", "held_out", "passes", "best_pass", "new_files", "skipped_files")
_OF_COLUMNS = ("broken_columns", "leaking_columns", "columns")


class Gates:
    """Tests of a run's progressive figures. Most runs need only those that training has anyway."""

    def __init__(self, requirements: Sequence[Requirement], model: OnlineModel) -> None:
        self.requirements = requirements
        key = model.loss.key
        self._usual = dict.fromkeys([*_COUNTS, *_OF_COLUMNS, key, f"validation_{key}", "validation_auc"], 0)
        self._usual |= dict.fromkeys(MeanLoss(model.loss).relative(), 0)

    @property
    def needs_backtest(self) -> bool:
        """Whether a gate tests one of the further figures of `evaluate`."""
        return any(path.partition(".")[0] not in self._usual for each in self.requirements for path in each.paths)

    def prepared(self, training: Training) -> Training:
        """The training that keeps all that the gates will need, but for a backtest."""
        sections = {path.partition(".")[0] for each in self.requirements for path in each.paths}
        judges_files = any(map(_tests_quality, self.requirements))
        return training._replace(judges_files=judges_files, judges_columns=bool(sections & set(_OF_COLUMNS)))

    def check_names(self, backtest_figures: dict[str, Any]) -> None:
        """Refuse a misspelt figure before the pass."""
        for requirement in self.requirements:
            requirement.check_names(self._usual | backtest_figures)

    def outcomes(self, outcome: Outcome, relearned: str | None) -> list[dict[str, Any]]:
        """Each gate's result. `relearned` says why the run's figures flatter the model, if they do."""
        [trial] = outcome.trials
        assert isinstance(trial, OnlineTrial)
        bad_file = trial.bad_files.finding(trial.progressive, is_new=not trial.rows_before) if trial.bad_files else None
        unless = relearned or bad_file
        return [each.outcome(outcome.figures, unless if _tests_quality(each) else None) for each in self.requirements]


def _tests_quality(requirement: Requirement) -> bool:
    """Whether it is about the predictions, and not only about the rows."""
    return any(path.partition(".")[0] not in (*_COUNTS, *_OF_COLUMNS) for path in requirement.paths)
