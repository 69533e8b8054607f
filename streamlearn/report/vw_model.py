"""The text of Vowpal Wabbit's --readable_model and --invert_hash."""

from collections.abc import Sequence
from typing import NamedTuple

from streamlearn.files.outputs import Sink
from streamlearn.files.terminal import write_text
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline

# VW's state for resuming. It has no counterpart, and stands only so that scripts find the weights on their usual line.
_COUNTERS = (
    "initial_t,norm normalizer,t,sum_loss,sum_loss_since_last_dump,dump_interval,min_label,max_label,"
    "weighted_labeled_examples,weighted_labels,weighted_unlabeled_examples,example_number,total_features,total_weight,"
    "sd::oec.weighted_labeled_examples,current_pass,l1_state,l2_state"
)
_LINES_AT_ONCE = 2**16


class Weights(NamedTuple):
    """By rising index. A name may be None."""

    indices: Array
    weights: Array
    names: Array


def model_header(pipeline: Pipeline, version: str, identity: str, options: Sequence[str], *, has_state: bool) -> str:
    """The lines before the weights."""
    features, memory = pipeline.layout.features, pipeline.vw
    assert memory
    lines = [
        f"Version {version}",
        f"Id {identity}",
        f"Min label:{memory.lowest:g}",
        f"Max label:{memory.highest:g}",
        f"bits:{pipeline.settings_json()['bits']}",
        "lda:0",
        f"{len(features.ngram)} ngram:{''.join(each + ' ' for each in features.ngram)}",
        f"{len(features.skips)} skip:{''.join(each + ' ' for each in features.skips)}",
        " ".join(["options:", *options]),
        "Checksum: 0",
        f":{has_state:d}",
    ]
    if has_state:
        known = {"min_label": memory.lowest, "max_label": memory.highest, "example_number": pipeline.model.rows}
        lines += [f"{name} {known.get(name, 0):g}" for name in _COUNTERS.split(",")]
    return "".join(line + "\n" for line in lines)


def write_model(sink: Sink, header: str, weights: Weights, *, has_names: bool, has_state: bool) -> None:
    """With `has_state`, each weight has VW's two further columns, as zeros."""
    write_text(sink, header.encode(errors="surrogateescape"))
    ending = " 0 0\n" if has_state else "\n"
    for start in range(0, len(weights.indices), _LINES_AT_ONCE):
        columns = (column[start : start + _LINES_AT_ONCE].tolist() for column in weights)
        lines = (
            f"{name + ':' if name and has_names else ''}{index}:{weight:g}{ending}"
            for index, weight, name in zip(*columns, strict=True)
        )
        write_text(sink, "".join(lines).encode(errors="surrogateescape"))
