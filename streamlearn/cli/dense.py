"""What `discriminant`, `knn`, `pca` and `tsne` share."""

from streamlearn.cli.groups import MODEL_IN, MODEL_OUT, feature_options, input_options, table_options
from streamlearn.cli.options import Function, option, section

model_options = section(
    "Models",
    option(*MODEL_OUT, metavar="MODEL", help="Save the model here."),
    option(*MODEL_IN, metavar="MODEL", help="Continue this model, with its settings."),
)
NO_STANDARDIZE = option("--no-standardize", is_flag=True, help="Don't divide each column by its standard deviation.")


def column_options(function: Function) -> Function:
    """The options for features work, but few runs need them."""
    return input_options(table_options()(feature_options(hidden=True)(function)))  # type: ignore[no-any-return]
