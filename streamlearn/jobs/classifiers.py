"""The labels of the classifiers that learn in one pass."""

import logging
import re

from streamlearn.errors import DataError, quote
from streamlearn.features.schema import Schema
from streamlearn.models.classes import TRUTH, SeenClasses
from streamlearn.readers.labels import Labels

_MANY_CLASSES = 50
# Among fewer rows, a real class may well have just one.
_ROWS_OF_TWO_CLASSES = 50
_log = logging.getLogger(__name__)


def class_labels(schema: Schema) -> Labels:
    return Labels.CLASS if schema.positive is None else Labels.BINARY


def check_classes(classes: SeenClasses, rows: int, schema: Schema, input_name: str) -> None:
    """Refuse labels that can't be what was meant, and warn of those that may not be. The model has learned `rows`."""
    if schema.positive is not None and classes.positive is None:
        raise DataError(f"no label in {input_name} is {quote(schema.positive)}, which --positive names")
    if classes.lone_places and len(classes.names) - len(classes.lone_places) == 2 and rows >= _ROWS_OF_TWO_CLASSES:
        name, place = next(iter(classes.lone_places.items()))
        raise DataError(
            f"{place}: only one row has the label {quote(name)}, which would make a model of two classes one of more; "
            "remove it if it is a total or a stray, or give --positive"
        )
    if len(classes.names) == 1:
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
