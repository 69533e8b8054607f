"""Shows what each row hashes to."""

from streamlearn.features.derive import Deriver
from streamlearn.features.layout import Layout
from streamlearn.files.outputs import open_output
from streamlearn.files.terminal import write_text
from streamlearn.labels.target import Target
from streamlearn.readers.rows import Rows
from streamlearn.report.features import as_json, as_text, describe_rows
from streamlearn.settings.input import Reading

_ROWS_AT_ONCE = 100


def show_features(layout: Layout, bits: int, rows: Rows, reading: Reading, *, json: bool) -> None:
    """Print each row's features, with this many bits of their hashes."""
    render = as_json if json else as_text
    deriver = Deriver(layout, named=True)
    with open_output("-") as sink:
        for batch in deriver.all(rows.batches(layout, Target.ANY, reading, named=True)):
            for start in range(0, batch.rows, _ROWS_AT_ONCE):
                described = describe_rows(batch.slice(start, start + _ROWS_AT_ONCE), bits)
                write_text(sink, "".join(render(*row) for row in described).encode(errors="backslashreplace"))
