import logging
from pathlib import Path

import numpy as np
import pytest

from streamlearn.models.table import Table, _count, _unpack
from streamlearn.native import cache
from streamlearn.native.kernel import kernel


@pytest.fixture
def run(monkeypatch, caplog):
    """Calls a kernel as a new process would, and returns what was logged."""
    monkeypatch.setenv("STREAMLEARN_CACHE", "kernels")
    monkeypatch.setattr(logging.getLogger("streamlearn"), "handlers", [])
    caplog.set_level(logging.INFO, "streamlearn")
    cache.processor()  # which sets LLVM up
    linkers = []

    def call():
        linkers.append(cache._linker.__wrapped__())
        monkeypatch.setattr(cache, "_linker", cache.functools.wraps(cache._linker.__wrapped__)(lambda: linkers[-1]))
        monkeypatch.setattr(cache, "_linked", {})
        cache._say_once.cache_clear()
        caplog.clear()
        table = Table.allocate(3, 1)
        table.floats[[2 * table.stride, 5 * table.stride]] = 1
        assert kernel(_count.__wrapped__)(table, 0, 8) == 2
        return caplog.text

    return call


def test_a_kernel_compiles_once(run):
    assert "compiling kernels" in run()
    assert not run()


def test_a_damaged_entry_is_compiled_again(run):
    run()
    [entry] = Path("kernels").glob("*.kernel")
    entry.write_bytes(entry.read_bytes()[:-50])
    assert "compiling kernels" in run()
    assert not run()


def test_an_unwritable_cache_only_warns(run):
    Path("kernels").write_text("a file in the folder's place")
    assert "set STREAMLEARN_CACHE" in run()


def test_an_edit_to_an_imported_module_compiles_again(run, monkeypatch):
    run()
    source = cache._source
    monkeypatch.setattr(cache, "_source", lambda name: (b"edited", []) if name.endswith(".memory") else source(name))
    assert "compiling kernels" in run()


def test_a_strided_array_is_refused():
    with pytest.raises(ValueError, match="contiguous"):
        _unpack(Table.allocate(3, 1), np.empty(16, np.uint32)[::2], np.empty(8, np.float32))
