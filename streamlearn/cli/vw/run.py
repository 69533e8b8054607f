"""Runs a VW command line that reads rows, whether it learns them or not."""

import contextlib
import logging
from collections.abc import Callable

import click

from streamlearn.cli.vw.inputs import Input
from streamlearn.cli.vw.model import pipeline_for, stored_model
from streamlearn.cli.vw.outputs import Outputs
from streamlearn.cli.vw.translation import given_by
from streamlearn.jobs.intake import Intake
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.form import Form
from streamlearn.jobs.vw.forms import form_of
from streamlearn.jobs.vw.passes import Session
from streamlearn.jobs.vw.rule import learner_note
from streamlearn.report.vw_text import TABLE_HEADER, summary_text
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import Repeating

_ANNOUNCED = {"final_regressor": "final_regressor", "predictions": "predictions", "raw_predictions": "raw predictions"}
_log = logging.getLogger(__name__)


def run_line(line: CommandLine) -> None:
    """VW's own messages take the place of ours, but for warnings and errors."""
    logging.getLogger("streamlearn").setLevel(logging.WARNING)
    show = _driver_output(line)
    stored = stored_model(line)
    given, source = given_by(line), Input(line)
    form = form_of(line, pipeline_for(line, given, stored, source.rows))
    outputs = Outputs(form, source.rows.paths, source.cache)
    reading = given.settings(Reading)
    reading = reading.for_learners(line.get("learners", 1)) if line.learns else reading.for_scoring()
    intake = _intake(form, source)
    with contextlib.ExitStack() as files:
        rows = source.passes(form, reading, outputs.names, files)
        session = Session(form, outputs.writers(files), outputs.audit(files), show, reading.parsers)
        if show:
            show("\n".join([*_opening(form, source), TABLE_HEADER]))
        for number in session.passes(rows, source.limit if source.is_cache_alone else None):
            outputs.save_pass(session.latest(), number)
        pipeline = session.best()
        outputs.save(pipeline.replace(record=(intake and intake.finish()) or pipeline.record))
    if line.learns and not session.learned and "final_regressor" in line and (line.inputs or "no_stdin" not in line):
        _log.warning(f"no row of {rows.counts.name} was learned")
    if show:
        show(summary_text(session.tally.summary()))


def _driver_output(line: CommandLine) -> Callable[[str], None] | None:
    if "quiet" in line or "driver_output_off" in line:
        return None
    return lambda text: click.echo(text, err=line.get("driver_output") != "stdout")


def _intake(form: Form, source: Input) -> Intake | None:
    """It notes the files for a later `train`, and lets a script learn them as often as it likes."""
    if form.line.learns and "final_regressor" in form.line and source.limit is None:
        return Intake(source.rows, form.pipeline.record, form.pipeline.layout, Repeating(relearn=True))
    return None


def _opening(form: Form, source: Input) -> list[str]:
    line = form.line
    lines = ["only testing"] if "testonly" in line else []
    lines += [f"{title} = {line[name]}" for name, title in _ANNOUNCED.items() if name in line]
    lines += [*source.describe(), f"Num weight bits = {form.model.settings.bits}"]
    note = learner_note(line, has_rule=form.has_rule)
    return [*lines, note] if note else lines
