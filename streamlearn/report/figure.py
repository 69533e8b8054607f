"""What every plot shares: its file, its size and its plain text."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.extras import import_extra
from streamlearn.files.outputs import check_writable, open_output

_FORMATS = ("png", "svg", "pdf")
# A dollar sign in a user's name would otherwise start a formula.
_STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def check_plot(path: str) -> None:
    """Refuse a plot that can't be drawn or written, before the work rather than after it."""
    if Path(path).suffix.lower()[1:] not in _FORMATS:
        raise SettingsError(f"--plot takes a file that ends in .{', .'.join(_FORMATS)}")
    import_extra("matplotlib", "plot", "--plot")
    check_writable(path)


@contextlib.contextmanager
def open_figure(path: str, width: float, height: float) -> Iterator[Any]:
    """A matplotlib figure, sized in inches, that is saved at the end of the block."""
    matplotlib = import_extra("matplotlib", "plot", "--plot")
    figures = import_extra("matplotlib.figure", "plot", "--plot")
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = figures.Figure((width, height), dpi=120, layout="constrained")
        yield figure
        figure.savefig(content, format=Path(path).suffix.lower()[1:])
    with open_output(path) as sink:
        sink.write(content.getbuffer())
