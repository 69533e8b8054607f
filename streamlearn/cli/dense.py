"""What `discriminant`, `knn`, `pca` and `tsne` share."""

from typing import Any

from streamlearn.cli.groups import feature_options, input_options, table_options
from streamlearn.cli.options import Decorator, option

NO_STANDARDIZE = option("--no-standardize", is_flag=True, help="Don't divide measurements by their standard deviation.")


def column_options(*, learns: bool) -> Decorator[Any]:
    """`learns` is for a command that learns the label. The options for features work, but few runs need them."""
    tables = table_options() if learns else table_options(label="A column to keep out of the features, and to show.")
    return lambda function: input_options(tables(feature_options(hidden=True)(function)))
