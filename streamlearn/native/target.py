"""What the machine code is made for: the processor, and the way it is called."""

import functools
import os
from typing import Any, TypeAlias

import llvmlite.binding as llvm
import numpy as np

# An array's dtype, a scalar's type name, or a tuple's class followed by its members' layouts.
Layout: TypeAlias = np.dtype[Any] | str | tuple[Any, ...]

ENTRY = "entry"
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"


@functools.cache
def processor() -> tuple[str, str]:
    """The name and features of the processor to compile for. Numba's own variables override the host's."""
    name = os.environ.get("NUMBA_CPU_NAME")
    if name and name != "native":
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
