"""From the options of `train` to its job's objects, and from its outcome to its outputs."""

from streamlearn.cli.given import Given
from streamlearn.cli.outputs import check_report, check_results
from streamlearn.cli.run import Run
from streamlearn.errors import SettingsError
from streamlearn.jobs.gates import Gates
from streamlearn.jobs.learn import Outcome, learn
from streamlearn.jobs.observers import Observer, OnPredictions
from streamlearn.jobs.online_trial import OnlineTrial
from streamlearn.jobs.runner import Training
from streamlearn.metrics.requirements import Requirement, unmet_error
from streamlearn.models.online import OnlineModel
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.settings.learning import Learning


def train_as_given(given: Given) -> None:
    """Train, and save the model unless a gate is not met."""
    if "predictions_out" in given and "shuffle" in given:
        raise SettingsError("-p writes in the input's order, which --shuffle doesn't keep; use predict afterwards")
    if "predictions_out" in given and "resume" in given:
        raise SettingsError("-p can't give the rows before a checkpoint, so it can't be used with --resume")
    requirements = [Requirement.parse(text) for text in given.get("require", ())]
    with Run(given, Learning) as run:
        check_report(given)
        pipeline = run.pipeline()
        assert isinstance(pipeline.model, OnlineModel)
        gates = Gates(requirements, pipeline.model)
        training = _with_backtest(given, pipeline, gates.prepared(run.training), gates)
        outcome = learn([pipeline], training, run.runner, _observers(given, run, pipeline))
        outcome = _gated(given, run, outcome, gates)
        unmet = unmet_error(outcome.figures.get("requirements", ()))
        if not unmet:
            run.save(outcome)
    _draw(given, outcome, training)
    run.report(outcome, is_refused=unmet is not None)
    if training.backtest and given.keys() & {"by", "baseline"} and "as_json" not in given:
        from streamlearn.report.evaluation_text import backtest_text

        run.show(backtest_text(outcome.figures, given.get("by")))
    if unmet:
        raise unmet


def _with_backtest(given: Given, pipeline: Pipeline, training: Training, gates: Gates) -> Training:
    if not (gates.needs_backtest or given.keys() & {"by", "baseline", "report"}):
        gates.check_names({})
        return training
    from streamlearn.cli.reviewing import backtest_of

    needs_baseline = any(each.uses_baseline for each in gates.requirements)
    backtest = backtest_of(given, pipeline, training, needs_baseline=needs_baseline)
    gates.check_names(backtest.review(pipeline).summary())
    return training._replace(backtest=lambda layout: backtest)


def _observers(given: Given, run: Run, pipeline: Pipeline) -> list[Observer]:
    if "predictions_out" not in given:
        return []
    from streamlearn.report.predictions import open_predictions

    check_results("-p", given["predictions_out"], pipeline.model.classes)
    output = open_predictions(given["predictions_out"], pipeline.layout.schema.tag_header, pipeline.model)
    return [OnPredictions(run.files.enter_context(output))]


def _gated(given: Given, run: Run, outcome: Outcome, gates: Gates) -> Outcome:
    """The outcome with the results of its gates."""
    outcome = outcome._replace(pipeline=outcome.pipeline.replace(record=run.record))
    outcome = outcome.extended([], run.intake.figures())
    if not gates.requirements:
        return outcome
    relearned = run.intake.relearned if "allow_learned" not in given else []
    flattered = f"{relearned[0]}, which only --allow-learned allows" if relearned else None
    results = gates.outcomes(outcome, flattered)
    met = [f"{each['require']} is met: {each['found']}" for each in results if each["met"]]
    return outcome.extended(met, {"requirements": results})


def _draw(given: Given, outcome: Outcome, training: Training) -> None:
    """Write the outputs of --plot and --report."""
    [trial] = outcome.trials
    assert isinstance(trial, OnlineTrial)
    if "plot" in given:
        from streamlearn.report.learning_curve import draw_learning_curve

        draw_learning_curve(given["plot"], trial.progressive, trial.training_losses, trial.validation_losses)
    if "report" in given and trial.review:
        from streamlearn.report.evaluation_page import write_page

        names = [f"{given.get('model_out', 'A model')}, as it learned,", *filter(None, [trial.review.baseline_name])]
        write_page(
            given["report"],
            outcome.figures,
            trial.review.evaluation.tallies,
            names,
            training.rows.name,
            given.get("by"),
        )
