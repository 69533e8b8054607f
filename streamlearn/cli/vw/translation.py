"""From a VW command line to native options. A run takes its settings from the very words that --dry-run prints."""

import shlex
from collections.abc import Sequence

import click

from streamlearn.cli.given import Given
from streamlearn.cli.train import train
from streamlearn.errors import SettingsError
from streamlearn.jobs.vw.classes import class_names
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.flags import LOSSES, Role, spelled
from streamlearn.jobs.vw.passes import EARLY_TERMINATE
from streamlearn.jobs.vw.rule import learner_note, need_of_rule
from streamlearn.settings.base import flag
from streamlearn.settings.learning import USUAL_BITS
from streamlearn.settings.lists import LOSSES as NATIVE_LOSSES

DAEMON_PORT = 26542
# The flags that only shape VW's outputs and passes, which no native command has.
_ONLY_HERE = (
    "link binary scores min_prediction max_prediction logistic_min logistic_max examples holdout_period holdout_after "
    "readable_model invert_hash save_per_pass audit"
)


def native_loss(line: CommandLine) -> str | None:
    """The loss that learns. None leaves it to the model of -i."""
    if "oaa" in line:
        return None if "initial_regressor" in line else "softmax"
    if "initial_regressor" in line and not (line.learns and "loss_function" in line):
        return None
    return LOSSES[line.get("loss_function", "squared")]


def cache_path(line: CommandLine) -> str | None:
    """The cache as VW names it."""
    default = f"{line.inputs[0] if line.inputs else ''}.cache" if "cache" in line else None
    path: str | None = line.get("cache_file", default)
    return path


def given_by(line: CommandLine) -> Given:
    """The native settings of the model and of the reading."""
    try:
        return Given(train.make_context("train", [*_reading(line), *_model(line)]).params)
    except click.UsageError as error:
        raise SettingsError(error.format_message()) from None


def dry_run(line: CommandLine) -> str:
    """The nearest native command, and comments on what it leaves out."""
    given_by(line)
    if "daemon" in line and "no_daemon" not in line:
        options = ["--line-port", str(line.get("port", DAEMON_PORT)), *line.words(["host"])]
        words = ["serve", *line.words(["initial_regressor"]), *options]
    else:
        words = _training(line) if line.learns else _testing(line)
    left_out = [spelled(name) for name in _ONLY_HERE.split() if name in line]
    if line.learns and "raw_predictions" in line:
        left_out.append("-r")
    if "classweight" in line and "--class-weight" not in words:
        left_out.append("--classweight")
    note = learner_note(line, has_rule=need_of_rule(line) is not None)
    comments = [note, left_out and f"only 'streamlearn vw' acts on {', '.join(left_out)}"]
    return "\n".join([shlex.join(["streamlearn", *words]), *(f"# {each}" for each in comments if each)])


def _training(line: CommandLine) -> list[str]:
    words = ["train", *line.inputs, *_reading(line), *_model(line)]
    words += line.words(["initial_regressor", "final_regressor", "predictions", "passes", "learners", "quiet"])
    if "initial_regressor" in line:
        words.append("--relearn")
    loss = native_loss(line)
    if "classweight" in line and loss and "class_weight" in NATIVE_LOSSES[loss].takes and "named_labels" not in line:
        pairs = [f"{label}:{weight:g}" for each in line["classweight"] for label, weight in each.items()]
        words += ["--class-weight", ",".join(pairs)]
    if line.get("passes", 1) > 1:
        patience = ["--early-terminate", str(max(line.get("early_terminate", EARLY_TERMINATE), 1))]
        words += ["--holdout-off"] if "holdout_off" in line else patience
    cache = cache_path(line)
    return [*words, "--cache", cache] if cache else words


def _testing(line: CommandLine) -> list[str]:
    outputs = line.words(["predictions", "raw_predictions"])
    if outputs:
        outputs += line.words(["probabilities"])
    command = "predict" if outputs else "evaluate"
    return [command, *line.inputs, *_reading(line), *line.words(["initial_regressor", "quiet"]), *outputs]


def _reading(line: CommandLine) -> list[str]:
    """VW reads its lines whatever a file's ending."""
    return ["--format", "vw", *_native(line.words(["skip_bad", "threads"]))]


def _model(line: CommandLine) -> list[str]:
    # In VW, --keep overrides --ignore.
    names = [name for name in line.of_role(Role.FEATURES) if name != "ignore" or "keep" not in line]
    words, loss = _native(line.words(names)), native_loss(line)
    is_new = "initial_regressor" not in line
    if is_new and "bit_precision" not in line:
        words += ["-b", str(USUAL_BITS)]
    if loss:
        words += ["--loss", loss]
    if loss == "quantile":
        words += _native(line.words(["quantile_tau"]))
    if is_new and "oaa" in line:
        words += ["--classes", ",".join(class_names(line))]
    return words


def _native(words: Sequence[str]) -> list[str]:
    return [flag(word[2:]) if word.startswith("--") else word for word in words]
