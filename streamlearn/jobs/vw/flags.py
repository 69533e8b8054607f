"""The table of Vowpal Wabbit's flags: what each takes, and what becomes of it here. Any other is refused."""

import enum
from typing import Any, NamedTuple

from streamlearn.settings.values import Choice, Integer, Number, Special, Values

# The release whose flags and outputs are followed.
VW_VERSION = "9.11.9"
_FLOAT32_MAX = 3.4e38
# Each of VW's losses, with the one that learns in its place.
LOSSES = {
    "squared": "squared",
    "classic": "squared",
    "logistic": "logistic",
    "hinge": "hinge",
    "quantile": "quantile",
    "poisson": "poisson",
}


class Role(enum.Enum):
    """What becomes of a flag. The values are the titles of --help."""

    FEATURES = "Features"  # it is a native option that the model holds
    EXTRA = "Added by streamlearn"
    RUN = "Files, labels, passes and the daemon"  # `streamlearn vw` acts on it
    RULE = "Used under VW's rule (--vw_rule); the self-tuning learner replaces them"
    REPLACED = "Accepted, and always replaced by our own way of learning"
    IDLE = "Accepted, with nothing to do"


class Flag(NamedTuple):
    """A flag, which is a switch unless it has `values`."""

    role: Role
    values: Values | None = None
    letter: str = ""
    is_list: bool = False  # whether it takes every word up to the next flag, and may be repeated
    is_kept: bool = False  # whether VW keeps it in a model, and no native setting does


def _real(written: Any) -> float:
    try:
        number = float(written)
    except ValueError:
        raise ValueError(f"{written!r:.40} is not a number") from None
    if not abs(number) <= _FLOAT32_MAX:
        raise ValueError(f"{written!r:.40} is not a finite 32-bit number")
    return number


def _interval(written: Any) -> float:
    """As in VW, a whole number is added to the weight so far, and one with a point multiplies it."""
    number = _real(written)
    if "." not in written:
        return max(int(number), 1)
    return number if number > 1 else abs(number) + 1


def _class_weights(written: Any) -> dict[int, float]:
    pairs = [each.rpartition(":") for each in written.split(",")]
    return {Integer(-(2**31)).parse(label): Number().parse(weight) for label, _, weight in pairs}


def _alike(flag: Flag, names: str) -> dict[str, Flag]:
    return dict.fromkeys(names.split(), flag)


_TEXT, _REAL, _COUNT = Values(), Special(_real), Integer(0)
_LETTERS = Flag(Role.FEATURES, _TEXT, is_list=True)
_SWITCH, _PATH = Flag(Role.RUN), Flag(Role.RUN, _TEXT)

FLAGS: dict[str, Flag] = {
    "bit_precision": Flag(Role.FEATURES, Integer(1, 32), "b"),
    "quadratic": _LETTERS._replace(letter="q"),
    **_alike(_LETTERS, "cubic interactions ngram skips ignore keep ignore_linear"),
    "hash": Flag(Role.FEATURES, _TEXT),
    "hash_seed": Flag(Role.FEATURES, _COUNT),
    "noconstant": Flag(Role.FEATURES),
    # Files
    "data": Flag(Role.RUN, _TEXT, "d"),
    "no_stdin": _SWITCH,
    "examples": Flag(Role.RUN, Integer(-1)),
    "initial_regressor": Flag(Role.RUN, _TEXT, "i"),
    "final_regressor": Flag(Role.RUN, _TEXT, "f"),
    "save_per_pass": _SWITCH,
    "predictions": Flag(Role.RUN, _TEXT, "p"),
    "raw_predictions": Flag(Role.RUN, _TEXT, "r"),
    "readable_model": _PATH,
    "invert_hash": _PATH,
    "predict_only_model": _SWITCH,
    "id": Flag(Role.RUN, _TEXT, is_kept=True),
    # Labels and predictions
    "testonly": Flag(Role.RUN, letter="t"),
    "noop": _SWITCH,
    "loss_function": Flag(Role.RUN, Choice(LOSSES)),
    "quantile_tau": Flag(Role.RUN, Number(positive=True, most=1, below=True)),
    **_alike(Flag(Role.RUN, _REAL), "logistic_min logistic_max min_prediction max_prediction"),
    "link": Flag(Role.RUN, Choice(["identity", "logistic", "glf1", "poisson"]), is_kept=True),
    "binary": Flag(Role.RUN, is_kept=True),
    "classweight": Flag(Role.RUN, Special(_class_weights), is_list=True),
    "oaa": Flag(Role.RUN, Integer(2), is_kept=True),
    "named_labels": Flag(Role.RUN, _TEXT, is_kept=True),
    "indexing": Flag(Role.RUN, Integer(0, 1), is_kept=True),
    "probabilities": _SWITCH,
    "scores": _SWITCH,
    # Passes
    "passes": Flag(Role.RUN, Integer(1)),
    "cache": Flag(Role.RUN, letter="c"),
    "cache_file": _PATH,
    "kill_cache": Flag(Role.RUN, letter="k"),
    "holdout_off": _SWITCH,
    "holdout_period": Flag(Role.RUN, Integer(1)),
    "holdout_after": Flag(Role.RUN, _COUNT),
    "early_terminate": Flag(Role.RUN, _COUNT),
    # Messages
    "progress": Flag(Role.RUN, Special(_interval), "P"),
    **_alike(_SWITCH, "quiet driver_output_off dont_output_best_constant version dry_run"),
    "audit": Flag(Role.RUN, letter="a"),
    "driver_output": Flag(Role.RUN, Choice(["stderr", "stdout"])),
    "help": Flag(Role.RUN, letter="h"),
    # The daemon
    **_alike(_SWITCH, "daemon no_daemon foreground"),
    "port": Flag(Role.RUN, Integer(0, 65535)),
    "num_children": Flag(Role.RUN, Integer(1)),
    **_alike(_PATH, "port_file pid_file"),
    **_alike(Flag(Role.EXTRA, _COUNT), "skip_bad threads"),
    "learners": Flag(Role.EXTRA, Integer(1, 256)),
    "host": Flag(Role.EXTRA, _TEXT),
    "vw_rule": Flag(Role.EXTRA),
    "learning_rate": Flag(Role.RULE, Number(positive=True), "l"),
    "constant": Flag(Role.RULE, _REAL, "C"),
    **_alike(Flag(Role.RULE, Number()), "power_t initial_t decay_learning_rate l1 l2 ftrl_alpha ftrl_beta"),
    **_alike(Flag(Role.RULE), "sgd adaptive normalized invariant ftrl"),
    **_alike(Flag(Role.REPLACED, _REAL), "sparse_l2 l1_state l2_state oaa_subsample"),
    **_alike(Flag(Role.REPLACED, _REAL), "initial_weight epoch_size sketch_size"),
    **_alike(Flag(Role.REPLACED), "adax coin pistol freegrad OjaNewton no_bias_regularization"),
    **_alike(Flag(Role.REPLACED), "random_weights normal_weights truncated_normal_weights"),
    # A product that stands twice only learns faster.
    **_alike(Flag(Role.REPLACED), "permutations leave_duplicate_interactions"),
    **_alike(Flag(Role.IDLE), "compressed save_resume preserve_performance_counters"),
    **_alike(Flag(Role.IDLE), "sparse_weights sort_features strict_parse onethread chain_hash"),
    **_alike(Flag(Role.IDLE, _COUNT), "random_seed ring_size example_queue_limit limit_output"),
    **_alike(Flag(Role.IDLE, _TEXT), "log_level log_output"),
}

# VW's own flags that would otherwise pass for the start of one above.
NOT_ABBREVIATIONS = {"decay", "interact", "interaction", "learn", "normalize"}
# What comes nearest to some of the flags that are refused.
NEAREST = {
    "--lrq --rank --new_mf": "'streamlearn train --model fm'",
    "--lrqfa": "'streamlearn train --model ffm'",
    "--nn": "'streamlearn train --model deep'",
    "--ect --log_multi --recall_tree": "--oaa",
    "--audit_regressor": "-t with --invert_hash",
    "--confidence": "'streamlearn predict --uncertainty'",
    "--span_server": "'streamlearn train --dask'",
    "--csv": "'streamlearn train --label COLUMN'",
}


def spelled(name: str) -> str:
    """A flag as messages show it.

    >>> spelled("testonly"), spelled("l1")
    ('-t', '--l1')
    """
    return f"-{FLAGS[name].letter}" if FLAGS[name].letter else f"--{name}"
