"""The labels of the classifiers that learn in one pass."""

import logging
import re

from streamlearn.errors import quote
from streamlearn.features.schema import Schema
from streamlearn.models.classes import TRUTH, SeenClasses
from streamlearn.readers.labels import Labels

_MANY_CLASSES = 50
_log = logging.getLogger(__name__)


def class_labels(schema: Schema) -> Labels:
    return Labels.CLASS if schema.positive is None else Labels.BINARY


def check_classes(classes: SeenClasses, schema: Schema, input_name: str, *, is_whole: bool = True) -> None:
    """Warn of labels that can't be what was meant. A batch of `partial_fit` may well lack a class."""
    if is_whole and schema.positive is not None and classes.positive is None:
        _log.warning(f"no label in {input_name} is {quote(schema.positive)}, which --positive names")
    elif is_whole and len(classes.names) == 1:
        _log.warning(f"every label in {input_name} is the same")
    elif len(twins := [name for name in classes.names if TRUTH.get(name.lower()) == 0]) > 1:
        _log.warning(
            f"the labels {quote(twins[0])} and {quote(twins[1])} are taken as different classes; "
            "if both mean no, train with --positive"
        )
    elif len(classes.names) > _MANY_CLASSES and all(re.fullmatch(r"[-+.e\d]+", name) for name in classes.names):
        _log.warning(
            f"the labels are {len(classes.names):,} different numbers, each taken as a class; {classes.way_out}"
        )
