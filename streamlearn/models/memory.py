"""Refuses a model that can't fit, before any data is read."""

import contextlib
import functools
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import ModelError
from streamlearn.native.pages import sparse_zeros
from streamlearn.native.threads import Helper

_PROCESS = Path("/proc/self")
_CACHE_LINE_FLOATS, _PAGE_FLOATS = 16, 1024
# Less is not worth a thread, and more may have huge pages that a short run would never use.
_LEAST_CLAIMED_BYTES, _MOST_CLAIMED_BYTES = 2**25, 2**32


def usable_bytes() -> int:
    """The machine's memory, or the share of it that a container, Slurm or systemd allows this process."""
    usable = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in _limit_files():
        # A group without a limit has no such file, or one that says "max".
        with contextlib.suppress(OSError, ValueError):
            usable = min(usable, int(limit.read_bytes()))
    return usable


@functools.cache
def _limit_files() -> list[Path]:
    """The files that limit this process's control group and each group above it. See cgroups(7) and proc(5)."""
    groups = {}
    for line in _lines_of("cgroup"):
        _, controllers, group = line.split(":", 2)
        groups.update(dict.fromkeys(controllers.split(","), group))
    files = []
    for line in _lines_of("mountinfo"):
        _, _, _, root, mount_point, *_, file_system, _, options = line.split(" ")
        if file_system == "cgroup2":
            group = groups.get("", "/")
            name = "memory.max"
        elif file_system == "cgroup" and "memory" in options.split(","):
            group = groups.get("memory", "/")
            name = "memory.limit_in_bytes"
        else:
            continue
        # A container may see only its own part of the tree, which starts at `root`.
        below = Path(group).relative_to(root) if Path(group).is_relative_to(root) else Path()
        files += [Path(mount_point, folder, name) for folder in (below, *below.parents)]
    return files


def _lines_of(name: str) -> list[str]:
    try:
        return [os.fsdecode(line) for line in (_PROCESS / name).read_bytes().split(b"\n") if line]
    except OSError:
        return []


def require_memory(needed: int, way_out: str) -> None:
    """Raise a ModelError, which ends with `way_out`, if so many bytes can't be had."""
    usable = usable_bytes()
    if needed > usable:
        raise ModelError(f"{_need(needed)}, and there are {usable / 2**30:,.1f} GiB; {way_out}")


def _need(needed: int) -> str:
    return f"the model needs {needed:,} bytes ({needed / 2**30:,.1f} GiB) of memory"


def zeroed_floats(count: int, way_out: str, *, is_sparse: bool = False) -> NDArray[np.float32]:
    """Zeros that start on a cache line.

    NumPy asks for huge pages, which make a random access much quicker. For `is_sparse`, see `sparse_zeros`.

    >>> zeroed_floats(3, "ask for fewer").ctypes.data % 64
    0
    """
    try:
        if is_sparse:
            return sparse_zeros(count, np.float32)
        floats = np.zeros(count + _CACHE_LINE_FLOATS, np.float32)
    except (MemoryError, OSError):
        raise ModelError(f"{_need(4 * count)}, which this process can't get; {way_out}") from None
    skip = -floats.ctypes.data // 4 % _CACHE_LINE_FLOATS
    return floats[skip : skip + count]


def claim(zeros: NDArray[np.float32]) -> None:
    """Have the system supply all the pages of an array of zeros now, on two threads.

    Where a virtual machine has given its free memory back to the host, that takes seconds for each GiB.
    """
    if _LEAST_CLAIMED_BYTES <= zeros.nbytes <= _MOST_CLAIMED_BYTES:
        first, second = np.array_split(zeros[::_PAGE_FLOATS], 2)
        with Helper("pages") as helper:
            helper.submit(np.copyto, first, 0)
            np.copyto(second, 0)
