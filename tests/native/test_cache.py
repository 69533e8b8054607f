import errno
import fcntl
import functools
import logging
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from streamlearn.models.table import Table, _unpack
from streamlearn.native import cache, loader
from streamlearn.native.kernel import kernel

FOLDER = Path("above/kernels")
STRANGER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


def double(number):
    return 2 * number


@pytest.fixture
def run(monkeypatch, caplog):
    """Calls a kernel as a new process would, and returns what was logged."""
    monkeypatch.setenv("STREAMLEARN_CACHE", str(FOLDER))
    monkeypatch.setattr(logging.getLogger("streamlearn"), "handlers", [])
    caplog.set_level(logging.INFO, "streamlearn")
    new_linker = loader._linker.__wrapped__

    def call():
        monkeypatch.setattr(loader, "_linker", functools.cache(new_linker))
        monkeypatch.setattr(loader, "_linked", {})
        loader._announce_once.cache_clear()
        cache._warn_once.cache_clear()
        caplog.clear()
        assert kernel(double)(21) == 42
        return caplog.text

    return call


def entry():
    [path] = FOLDER.glob("*.kernel")
    return path


@pytest.mark.parametrize("umask", [0o000, 0o002, 0o022, 0o077], ids=oct)
def test_a_kernel_compiles_once_under_any_umask(run, umask):
    before = os.umask(umask)
    try:
        assert "compiling kernels" in run()
    finally:
        os.umask(before)
    assert not run()
    assert entry().stat().st_mode & 0o777 == 0o644 & ~umask


def test_a_damaged_entry_is_compiled_again(run):
    run()
    entry().write_bytes(entry().read_bytes()[:-50])
    assert "compiling kernels" in run()
    assert not run()


def test_an_unwritable_cache_only_warns(run):
    FOLDER.parent.write_text("a file in the folder's place")
    assert "set STREAMLEARN_CACHE" in run()


def plant():
    """Put an entry in place that passes the checksum, and that can't be linked."""
    cache.write(entry().stem, b"not machine code")


@pytest.mark.parametrize("mode", [0o775, 0o757, 0o1777], ids=oct)
def test_a_folder_that_others_can_write_to_is_left_alone(run, mode):
    run()
    plant()
    FOLDER.chmod(mode)
    assert run().count("other users can change") == 1
    assert entry().read_bytes().endswith(b"not machine code")
    with pytest.raises(OSError, match="other users"):
        cache.writable_folder()


@pytest.mark.parametrize("mode", [0o664, 0o646], ids=oct)
def test_an_entry_that_others_can_write_to_is_replaced(run, mode):
    run()
    plant()
    entry().chmod(mode)
    assert "other users can change" in run()
    assert not run()


def test_a_link_is_judged_by_what_it_leads_to(run):
    run()
    plant()
    link = entry()
    link.rename("elsewhere").chmod(0o666)
    link.symlink_to(Path("elsewhere").absolute())
    assert "other users can change" in run()


@as_root
@pytest.mark.parametrize("owned", [entry, lambda: FOLDER], ids=["entry", "folder"])
def test_what_another_user_owns_is_not_run(run, owned):
    run()
    plant()
    shutil.chown(owned(), STRANGER)
    assert "other users can change" in run()


@as_root
def test_a_read_only_cache_that_root_filled_serves_everyone(run, monkeypatch):
    run()
    entry().chmod(0o444)
    FOLDER.chmod(0o555)
    monkeypatch.setattr(os, "geteuid", lambda: STRANGER)
    assert not run()


def test_an_entry_appears_whole_and_drafts_go(run, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    run()
    path = entry()
    path.rename(f"{path}.0badf00d.tmp")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        assert "No space left" in run()
    assert not path.exists()
    run()
    assert [each for each in FOLDER.iterdir() if each.suffix != ".lock"] == [path]


def test_a_lock_that_is_never_released_blocks_no_one(run, monkeypatch):
    monkeypatch.setattr(cache, "_SECONDS_TO_WAIT", 0.01)
    run()
    path = entry()
    path.unlink()
    with FileLock(path.with_suffix(".lock")):
        assert "compiling kernels" in run()
        assert not run()


@pytest.mark.filterwarnings("ignore:flock")
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks(run, monkeypatch, number):
    def flock(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    assert "compiling kernels" in run()
    assert not run()


def test_a_strided_array_is_refused():
    with pytest.raises(ValueError, match="contiguous"):
        _unpack(Table.allocate(3, 1), np.empty(16, np.uint32)[::2], np.empty(8, np.float32))
