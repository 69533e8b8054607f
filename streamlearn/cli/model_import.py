"""`streamlearn model import`"""

import logging
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import MODEL_OUT, QUIET
from streamlearn.cli.options import Command, option, section
from streamlearn.cli.stdout import claim_stdout, show_json
from streamlearn.errors import SettingsError
from streamlearn.settings.base import flag
from streamlearn.settings.values import Choice, Number
from streamlearn.settings.vw_model import VW_LOSSES

if TYPE_CHECKING:
    from streamlearn.pipeline.vw.contents import Contents

_CLASS_NAMERS = ("indexing", "named_labels")
_log = logging.getLogger(__name__)


@click.command("import", cls=Command, short_help="Convert a model of Vowpal Wabbit.")
@click.argument("path", metavar="VW_MODEL")
@section(
    "Models",
    option(*MODEL_OUT, metavar="MODEL", required=True, help="Save the imported model here."),
    option(
        "--assume-whole",
        "is_whole",
        is_flag=True,
        help="Import a file that looks cut short, but that you know is whole.",
    ),
)
@section(
    "What VW was given, and doesn't save",
    option(
        "--loss",
        "loss_function",
        aliases=("--loss-function",),
        values=Choice(VW_LOSSES),
        metavar="NAME",
        help=f"{', '.join(VW_LOSSES)}. Often the file shows it.",
    ),
    option(
        "--quantile-tau",
        values=Number(positive=True, most=1, below=True),
        metavar="TAU",
        help="The quantile of --loss quantile.",
    ),
    option("--indexing", values=Choice(("0", "1")), help="The first class of --oaa (default 1)."),
    option("-l", "--learning-rate", values=Number(positive=True), help="The rate for further learning."),
    option("--l1", values=Number(), help="The L1 penalty for further learning."),
    option("--l2", values=Number(), help="The L2 penalty for further learning."),
    option(
        "--ftrl-alpha", values=Number(positive=True), help="FTRL's alpha. By default it is worked out from the state."
    ),
    option("--ftrl-beta", values=Number(), help="FTRL's beta. By default it is worked out from the state."),
)
@section("Run", option("--json", "as_json", is_flag=True, help="Print what 'model info --json' would."), QUIET)
def import_model(path: str, model_out: str, is_whole: bool, as_json: bool, **unsaved: Any) -> None:
    """Convert a binary linear model of Vowpal Wabbit 9. It scores as it did there, and can go on learning.

    \b
      streamlearn model import clicks.vwmodel -f clicks.model
      streamlearn train more.vw -i clicks.model -f clicks.model
    """
    from streamlearn.cli.outputs import saved_line
    from streamlearn.files.outputs import refuse_overwrite
    from streamlearn.jobs.info import describe
    from streamlearn.pipeline.output import ModelOutput
    from streamlearn.pipeline.vw.contents import read_contents
    from streamlearn.pipeline.vw.importer import pipeline_of

    claim_stdout(Given({"as_json": as_json, "model_out": model_out}))
    refuse_overwrite("-f", model_out, [path])
    output = ModelOutput("-f", model_out)
    contents = read_contents(path, is_whole=is_whole)
    given = {name: value for name, value in unsaved.items() if value is not None}
    loss = _loss(contents, given)
    _refuse_idle(contents, given, loss)
    words = [f"--{name}={value}" for name, value in given.items()]
    pipeline = pipeline_of(contents, words, is_loss_known=loss is not None)
    output.save(pipeline)

    _warn_of_gaps(contents, given, loss)
    kind = f"with {loss} loss" if loss else "that only scores"
    weights = f"{len(contents.indices):,} weights"
    _log.info(f"imported a model of VW {contents.header.version} {kind}: {weights}\n{saved_line(model_out)}")
    if as_json:
        show_json(describe(pipeline))


def _loss(contents: "Contents", given: dict[str, Any]) -> str | None:
    """None where it is unknown, and predictions don't depend on it."""
    from streamlearn.pipeline.vw.clues import LOG_RANGE

    path, evident, asked = contents.path, contents.evident_loss, given.get("loss_function")
    if not (asked or evident) and (contents.header.lowest, contents.header.highest) == LOG_RANGE:
        raise SettingsError(f"{path} doesn't tell its loss function; give --loss logistic, or --loss poisson")
    if asked and evident and asked != evident:
        _log.warning(f"--loss is {asked}, but {path} looks trained with {evident} loss")
    if asked == "quantile" and "quantile_tau" not in given:
        raise SettingsError(f"{path} doesn't tell its quantile; give --quantile-tau, which in VW is 0.5 by default")
    return asked or evident


def _refuse_idle(contents: "Contents", given: dict[str, Any], loss: str | None) -> None:
    """Refuse an option that this model has no use for."""
    is_ftrl = "ftrl" in contents.options
    has_numbered_classes = "oaa" in contents.options and "named_labels" not in contents.options
    needs = {
        "quantile_tau": (loss == "quantile", "--loss quantile"),
        "indexing": (has_numbered_classes, "--oaa and numbered classes"),
        "learning_rate": (not is_ftrl, "gradient descent; FTRL's rate is --ftrl-alpha"),
        "ftrl_alpha": (is_ftrl, "--ftrl"),
        "ftrl_beta": (is_ftrl, "--ftrl"),
    }
    for name, (is_used, need) in needs.items():
        if name in given and not is_used:
            raise SettingsError(f"{flag(name)} is only for a model with {need}")


def _warn_of_gaps(contents: "Contents", given: dict[str, Any], loss: str | None) -> None:
    """Say what the file left open."""
    path, counters = contents.path, contents.counters
    if "oaa" in contents.options and not any(name in contents.options or name in given for name in _CLASS_NAMERS):
        _log.info("its classes count from 1, as VW prints them; if its labels began at 0, give --indexing 0")
    if not loss:
        _log.warning(f"{path} doesn't tell its loss function. To go on learning, give --loss; VW's default is squared")
    elif counters:
        for name, was_used in (("l1", counters.gravity > 0), ("l2", counters.contraction < 1)):
            if was_used and name not in given:
                _log.warning(f"{path} was trained with --{name}, which VW doesn't save; give it to go on learning so")
