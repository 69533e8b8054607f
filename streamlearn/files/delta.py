"""The files of a Delta table. Its folder also keeps files that have been removed, so only its log can list them."""

from collections.abc import Iterator
from urllib.parse import unquote

from streamlearn.errors import DataError
from streamlearn.extras import import_extra
from streamlearn.files.partitions import Partitions
from streamlearn.files.remote import is_url
from streamlearn.settings.spelling import column_name

LOG = "_delta_log"
# With any other, a file by itself doesn't say which rows or columns the table has.
_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "columnMapping"}


def delta_files(folder: str) -> Iterator[tuple[str, Partitions]]:
    """Each file of the table's latest version, by its path within the folder."""
    deltalake = import_extra("deltalake", "delta", f"{folder} is a Delta table, and reading one")
    import pyarrow as pa

    try:
        table = deltalake.DeltaTable(folder)
        features = set(table.protocol().reader_features or ()) - _HARMLESS_FEATURES
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            features.add("columnMapping")
        files = pa.table(table.get_add_actions(flatten=True))
    except Exception as error:  # Its exceptions have no common base.
        raise DataError(f"can't read the Delta table {folder}: {error}") from error
    if features:
        raise DataError(f"the Delta table {folder} uses {min(features)}, which can't be read; export it as Parquet")
    keys = {
        column_name(name.removeprefix("partition.")): files[name].cast(pa.string()).to_pylist()
        for name in files.column_names
        if name.startswith("partition.")
    }
    for at, path in enumerate(files["path"].to_pylist()):
        if is_url(path) or path.startswith(("/", "file:")):
            raise DataError(f"the Delta table {folder} has files outside its folder; export it as Parquet")
        yield unquote(path), {key: values[at] for key, values in keys.items()}
