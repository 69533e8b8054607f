import shutil
import subprocess
import sys
from pathlib import Path

from streamlearn.build import __version__, build_id
from tests.support import ROOT, write


def id_of_copy():
    """`python -c` imports from the working folder first."""
    script = "from streamlearn.build import build_id; print(build_id(), end='')"
    return subprocess.check_output([sys.executable, "-c", script], text=True)


def test_the_id_follows_the_source_and_not_its_place():
    shutil.copytree(ROOT / "streamlearn", "streamlearn", ignore=shutil.ignore_patterns("__pycache__"))
    Path("streamlearn/.#batch.py").symlink_to("an editor's lock")
    assert id_of_copy() == build_id()
    assert build_id().startswith(f"{__version__}+")
    edited = Path("streamlearn/models/gradient/fm.py")
    write(edited, edited.read_text() + "\n")
    assert id_of_copy() != build_id()
