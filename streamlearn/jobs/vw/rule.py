"""Where VW's own update rule learns, with VW's rates and penalties, and not the self-tuning learner."""

import numpy as np

from streamlearn.errors import ModelError, SettingsError
from streamlearn.features.tokens import CONSTANT_HASH
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.flags import LOSSES, VW_VERSION, Role, spelled
from streamlearn.models.vw.model import VwModel
from streamlearn.models.vw.scoring import ANCHOR, NO_ANCHOR, SLOTS, WEIGHT
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.vw.binary import Header
from streamlearn.pipeline.vw.clues import LOG_RANGE
from streamlearn.pipeline.vw.contents import Contents
from streamlearn.pipeline.vw.importer import imported, pipeline_of
from streamlearn.pipeline.vw.options import Options
from streamlearn.pipeline.vw.translation import plain_rate
from streamlearn.settings.learning import USUAL_BITS

_LIMITS = ["min_prediction", "max_prediction"]
# Of the flags of the rule, those that are followed here and not by the model.
_FOLLOWED_HERE = ("constant", "decay_learning_rate")


def need_of_rule(line: CommandLine) -> str | None:
    """The flags that ask a new model for what the self-tuning learner doesn't do, if any.

    That learner leaves no weight at 0, has only log loss for classes, and counts a row once however often it comes.
    """
    if not line.learns or "initial_regressor" in line:
        return None
    if "vw_rule" in line:
        return "--vw_rule"
    if line.get("l1", 0) > 0:
        return "--l1"
    if "oaa" in line and line.get("loss_function") != "logistic" and "probabilities" not in line:
        return "--oaa without logistic loss"
    return "--passes with --holdout_off" if line.get("passes", 1) > 1 and "holdout_off" in line else None


def learner_note(line: CommandLine, *, has_rule: bool) -> str | None:
    """What to say, once, of the learner and of the flags that it doesn't follow."""
    if not line.learns:
        return None
    unused = line.of_role(Role.REPLACED) + ([] if has_rule else line.of_role(Role.RULE))
    names, need = ", ".join(map(spelled, unused)), need_of_rule(line)
    if not has_rule:
        return f"the self-tuning learner replaces {names}" if unused else None
    cause = f"for {need}" if need else "as it has for this model"
    return f"VW's own update rule learns, {cause}" + (f", and without {names}" if unused else "")


def blank_pipeline(line: CommandLine) -> Pipeline:
    """A model that has yet to learn by VW's rule."""
    bits, loss = line.get("bit_precision", USUAL_BITS), LOSSES[line.get("loss_function", "squared")]
    features = [name for name in line.of_role(Role.FEATURES) if name != "bit_precision"]
    words = [*line.words([*features, "oaa", "named_labels", "link"]), *_rule_words(line), "--loss_function", loss]
    is_logarithm = loss in ("logistic", "poisson") and not line.keys() & set(_LIMITS)
    header = Header(VW_VERSION, *(LOG_RANGE if is_logarithm else (0.0, 0.0)), bits, "")
    has_start = "constant" in line and "oaa" not in line
    indices = np.full(int(has_start), CONSTANT_HASH % 2**bits, np.uint32)
    buckets = np.zeros((len(indices), SLOTS), np.float32)
    buckets[:, ANCHOR], buckets[:, WEIGHT] = NO_ANCHOR, line.get("constant", 0)
    try:
        return pipeline_of(Contents("the model", header, Options().plus(words), None, indices, buckets), [])
    except ModelError as error:
        # The importer blames its file, and here there is none.
        raise SettingsError(str(error).partition(": ")[2]) from None


def imported_pipeline(line: CommandLine) -> Pipeline:
    """That of a model that VW wrote."""
    loss = LOSSES.get(line.get("loss_function", "")) if line.learns else None
    words = _rule_words(line) if line.learns else line.words(["indexing"])
    return imported(line["initial_regressor"], loss=loss, options=[*words, *line.words(["sparse_weights"])])


def with_rates(line: CommandLine, stored: Pipeline) -> Pipeline:
    """A model of ours that learns by VW's rule, with any rates and penalties that the command line gives it anew."""
    model = stored.model
    if not isinstance(model, VwModel):
        return stored
    is_ftrl = model.settings.optimizer == "ftrl"
    flags = {"l1": "l1", "l2": "l2", "learning_rate": "ftrl_alpha" if is_ftrl else "learning_rate"}
    flags |= {"ftrl_beta": "ftrl_beta"} if is_ftrl else {"power_t": "power_t"}
    settings = model.settings.replace(**{name: line[flag] for name, flag in flags.items() if flag in line})
    if "learning_rate" in line and settings.optimizer == "sgd" and not settings.normalized:
        rate = plain_rate(line["learning_rate"], line.get("initial_t", 1), settings.power_t or 0)
        settings = settings.replace(learning_rate=rate)
    settings = settings.complete()
    return stored if settings == model.settings else stored.replace(model=model.changed(settings, stored.layout))


def decayed(line: CommandLine, pipeline: Pipeline) -> Pipeline:
    """The pipeline for the next pass."""
    model, factor = pipeline.model, line.get("decay_learning_rate", 1)
    if factor == 1 or not isinstance(model, VwModel) or model.settings.optimizer == "ftrl":
        return pipeline
    settings = model.settings.replace(learning_rate=max((model.settings.learning_rate or 0) * factor, 1e-30))
    return pipeline.replace(model=model.changed(settings, pipeline.layout))


def _rule_words(line: CommandLine) -> list[str]:
    names = [name for name in line.of_role(Role.RULE) if name not in _FOLLOWED_HERE]
    return line.words([*names, *_LIMITS, "quantile_tau", "indexing"])
