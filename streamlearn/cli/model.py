"""`streamlearn model`"""

import logging

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import MODEL_OUT, QUIET
from streamlearn.cli.model_import import import_model
from streamlearn.cli.options import Command, option, section
from streamlearn.cli.stdout import claim_stdout, show, show_json
from streamlearn.errors import ModelError, SettingsError
from streamlearn.settings.values import Integer

_MODEL = click.argument("path", metavar="MODEL")
_MODELS = click.argument("paths", metavar="MODEL...", nargs=-1, required=True)
_AS_JSON = option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_COLUMN = option(
    "--column", aliases=("--namespace",), metavar="NAME", help="Only the named features of this column or namespace."
)


@click.group()
def model() -> None:
    """Work with a model file of any kind. None of these commands needs the data.

    \b
      streamlearn model info clicks.model
      streamlearn model top clicks.model
    """


model.add_command(import_model)


@model.command(cls=Command, short_help="Show a model's settings and what it has seen.")
@_MODEL
@section("Output", _AS_JSON)
def info(path: str, as_json: bool) -> None:
    """Show a model's kind, rows and settings, how full its table is, and advice if -b is too small.

    \b
      streamlearn model info clicks.model
    """
    from streamlearn.jobs.info import describe
    from streamlearn.pipeline.storage import load
    from streamlearn.report.model_text import info_text

    found = describe(load(path))
    if as_json:
        show_json(found)
    else:
        show(info_text(found))


@model.command(cls=Command, short_help="List the strongest features.")
@_MODEL
@section(
    "Output",
    option("-n", "--count", values=Integer(1), default="20", metavar="N", help="How many (default 20)."),
    _COLUMN,
    _AS_JSON,
)
def top(path: str, count: int, column: str | None, as_json: bool) -> None:
    """List the strongest features. Hashed ones have names if the model was trained with --names.

    \b
      streamlearn train clicks.vw --names -f clicks.model
      streamlearn model top clicks.model -n 50
    """
    from streamlearn.jobs.explain import top
    from streamlearn.pipeline.storage import load
    from streamlearn.report.model_text import top_text

    features = top(load(path), column, count)
    if as_json:
        show_json({"features": features})
    else:
        show(top_text(features))


@model.command(cls=Command, short_help="Write the parameters as a table.")
@_MODEL
@section(
    "Output",
    option(
        "-o", "--output", default="-", metavar="FILE", help="A .parquet, .csv or .tsv file (default CSV on stdout)."
    ),
    _COLUMN,
)
@section(
    "Testing a port",
    option("--tests", metavar="FILE", help="Write 200 rows with their features and scores, as JSON Lines."),
    option("--test-input", metavar="INPUT", help="Take those rows from this file. By default they are made up."),
)
def export(path: str, output: str, column: str | None, tests: str | None, test_input: str | None) -> None:
    """Write a model's parameters as a table, from which any program can score rows.

    \b
      streamlearn model export clicks.model -o weights.parquet
      streamlearn model export fm.model --column topic -o topics.csv
      streamlearn model export clicks.model -o weights.csv --tests tests.jsonl
    """
    from streamlearn.cli.outputs import check_results
    from streamlearn.files.endings import TABLE_ENDINGS, check_ending
    from streamlearn.files.listing import list_sources
    from streamlearn.files.outputs import is_stdout, refuse_overwrite
    from streamlearn.jobs.explain import exported
    from streamlearn.jobs.info import describe
    from streamlearn.jobs.porting.cases import cases_of
    from streamlearn.pipeline.storage import load
    from streamlearn.report.cases import check_cases_output, write_cases
    from streamlearn.report.parameter_table import write_parameters

    check_ending("-o", output, TABLE_ENDINGS)
    if test_input is not None and tests is None:
        raise SettingsError("--test-input needs --tests FILE")
    source = None if test_input is None else list_sources([test_input])[0]
    read = [path, source.path if source else None]
    refuse_overwrite("-o", output, read)
    check_results("-o", output)
    if tests is not None:
        if is_stdout(tests) and is_stdout(output):
            raise SettingsError("--tests and the parameters can't both go to stdout; give -o FILE")
        refuse_overwrite("--tests", tests, [*read, None if is_stdout(output) else output])
        check_cases_output(tests)
    pipeline = load(path)
    cases = [] if tests is None else cases_of(pipeline, source)
    write_parameters(output, exported(pipeline, column), describe(pipeline))
    if tests is not None:
        write_cases(tests, cases)


@model.command(cls=Command, short_help="Make a small model that only scores.")
@_MODEL
@section(
    "Models",
    option(*MODEL_OUT, metavar="SMALL", required=True, help="Save the compact model here."),
    option("--names", "keeps_names", is_flag=True, help="Keep the features' names, for 'model top' and 'export'."),
)
@section("Run", _AS_JSON, QUIET)
def compact(path: str, model_out: str, keeps_names: bool, as_json: bool) -> None:
    """Round a linear, fm or ffm model's weights, and drop those that don't matter. The result can't be continued.

    \b
      streamlearn model compact clicks.model -f serving.model
    """
    from streamlearn.cli.outputs import saved_line
    from streamlearn.jobs.compact import compact, figures, require_apart
    from streamlearn.pipeline.output import ModelOutput
    from streamlearn.pipeline.storage import load
    from streamlearn.report.model_text import compaction_text

    claim_stdout(Given({"as_json": as_json, "model_out": model_out}))
    output = ModelOutput("-f", model_out)
    full = load(path)
    require_apart(full, output)
    small = compact(full, keeps_names=keeps_names)
    output.save(small)
    found = figures(small, path, model_out)
    logging.getLogger(__name__).info(f"{compaction_text(found)}\n{saved_line(model_out)}")
    if as_json:
        show_json(found)


@model.command(cls=Command, short_help="Check that model files are whole.")
@_MODELS
@section("Run", QUIET)
def verify(paths: tuple[str, ...]) -> None:
    """Check each file's checksum and load it. The exit code is 1 if any is damaged.

    \b
      streamlearn model verify new.model && mv new.model live.model
    """
    from streamlearn.jobs.info import verify
    from streamlearn.pipeline.storage import load

    log, failed = logging.getLogger(__name__), False
    for path in paths:
        try:
            line = verify(load(path))
        except ModelError as error:
            log.error(error)
            failed = True
            continue
        if log.isEnabledFor(logging.INFO):
            show(f"{line}\n")
    click.get_current_context().exit(int(failed))


@model.command(cls=Command, short_help="Join models that were trained apart.")
@_MODELS
@section("Models", option(*MODEL_OUT, metavar="MODEL", required=True, help="Save the merged model here."))
@section("Run", _AS_JSON, QUIET)
def merge(paths: tuple[str, ...], model_out: str, as_json: bool) -> None:
    """Join models of the same settings that learned different rows.

    \b
      streamlearn model merge monday.model tuesday.model -f week.model
    """
    from streamlearn.cli.outputs import saved_line
    from streamlearn.jobs.merge import merge
    from streamlearn.pipeline.output import ModelOutput
    from streamlearn.pipeline.storage import load

    claim_stdout(Given({"as_json": as_json, "model_out": model_out}))
    output = ModelOutput("-f", model_out)
    pipelines = list(map(load, paths))
    for pipeline in pipelines:
        output.continues(pipeline)
    merged = merge(pipelines)
    output.save(merged)
    rows = merged.model.rows
    logging.getLogger(__name__).info(f"merged {len(paths):,} models of {rows:,} rows in all\n{saved_line(model_out)}")
    if as_json:
        show_json({"models": len(paths), "rows": rows})
