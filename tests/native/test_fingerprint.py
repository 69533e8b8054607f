"""An edit to anything that a kernel reaches must change its result, however that is imported."""

import importlib
import os
import sys
from pathlib import Path

import pytest

from streamlearn.native import loader
from tests.support import click_lines, process, write

HEAD = """
import enum
from typing import NamedTuple
import numpy as np
from streamlearn.native.kernel import inline, kernel
"""
HELPER = "@inline\ndef helper(): return NUMBER"
PAIR = "class Pair(NamedTuple):\n    first: int\n    @inline\n    def scaled(self): return self.first * NUMBER"
# The source of `outside.far`, how the kernel's module imports it, and what the kernel returns.
CASES = {
    "relative": (HELPER, "from .far import helper", "helper()"),
    "re-export": (HELPER, "from outside import helper as renamed", "renamed()"),
    "star": ("SIZE = NUMBER", "from .far import *", "SIZE"),
    "module": (HELPER, "from . import far", "far.helper()"),
    "dotted": ("SIZE = NUMBER", "import outside.far", "outside.far.SIZE"),
    "computed": ("SIZE = NUMBER", "SIZE = __import__('outside').SIZE + 0", "SIZE"),
    "tuple": ("SIZES = (0, (np.int32(NUMBER),))", "from .far import SIZES", "SIZES[1][0]"),
    "array": ("SIZES = np.arange(2000)\nSIZES[1000] = NUMBER", "from .far import SIZES", "SIZES[1000]"),
    "enum": ("class Size(enum.IntEnum): ONE = NUMBER", "from .far import Size", "Size.ONE.value"),
    "default": ("@inline\ndef helper(size=NUMBER): return size", "from .far import helper", "helper()"),
    "inner function": ("SIZE = NUMBER", "from .far import SIZE", "(lambda: SIZE)()"),
    "method": (PAIR, "from .far import Pair", "Pair(1).scaled()"),
    "argument's method": (f"{PAIR}\nARGUMENT = Pair(1)", "", "argument.scaled()"),
    "closure": (
        "def make(size):\n    @inline\n    def helper(): return size\n    return helper\nhelper = make(NUMBER)",
        "from .far import helper",
        "helper()",
    ),
}


@pytest.fixture
def load(monkeypatch):
    """Writes a package and imports it afresh. Returns a function that calls its kernel."""
    monkeypatch.setenv("STREAMLEARN_CACHE", "kernels")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())

    def imported(case, number):
        far, imports, result = CASES[case]
        write("outside/__init__.py", "ARGUMENT = 0\nfrom .far import *")
        write("outside/far.py", HEAD + far.replace("NUMBER", str(number)))
        write("outside/near.py", f"{HEAD}{imports}\n@kernel\ndef run(argument): return {result}")
        for name in ("outside", "outside.far", "outside.near"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        run = importlib.import_module("outside.near").run
        argument = sys.modules["outside"].ARGUMENT
        return lambda: run(argument)

    return imported


@pytest.mark.parametrize("case", CASES)
def test_an_edit_is_compiled_and_the_same_source_is_not(load, monkeypatch, case):
    assert load(case, 3)() == 3
    assert load(case, 4)() == 4
    monkeypatch.delattr(loader, "_compile")
    assert load(case, 3)() == 3


def test_an_edit_while_a_process_runs_does_not_mislabel_its_code(load):
    running = load("relative", 5)
    started_later = load("relative", 6)
    assert running() == 5
    assert started_later() == 6


def test_another_process_finds_the_kernels_and_imports_no_compiler(cli):
    command = "train", write("a.vw", click_lines(10)), "-f", "model"
    cli(*command)
    imports = process(*command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert imports.code == 0
    assert "streamlearn.native.loader" in imports.err
    assert "numba" not in imports.err
    assert "filelock" not in imports.err
