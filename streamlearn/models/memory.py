"""Refuses a model that can't fit, before any data is read."""

import contextlib
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import ModelError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_CACHE_LINE_FLOATS = 16


def usable_bytes() -> int:
    """The machine's memory, or the container's share of it."""
    usable = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            usable = min(usable, int(Path(limit).read_text()))
    return usable


def require_memory(needed: int, way_out: str) -> None:
    if needed > (usable := usable_bytes()):
        raise ModelError(f"{_need(needed)}, and there are {usable / 2**30:,.1f} GiB; {way_out}")


def _need(needed: int) -> str:
    return f"the model needs {needed:,} bytes ({needed / 2**30:,.1f} GiB) of memory"


def zeroed_floats(count: int, way_out: str) -> NDArray[np.float32]:
    """Zeros that start on a cache line."""
    try:
        floats = np.zeros(count + _CACHE_LINE_FLOATS, np.float32)
    except MemoryError:
        raise ModelError(f"{_need(4 * count)}, which this process can't get; {way_out}") from None
    skip = -floats.ctypes.data // 4 % _CACHE_LINE_FLOATS
    return floats[skip : skip + count]
