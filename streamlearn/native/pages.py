"""Large arrays of which only a part is ever written."""

import contextlib
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray


def sparse_zeros(count: int, dtype: type[Any]) -> NDArray[Any]:
    """Zeros that cost memory and time only in the small pages that are written. NumPy would ask for huge ones.

    >>> sparse_zeros(3, np.int32).tolist()
    [0, 0, 0]
    """
    pages = mmap.mmap(-1, max(count * np.dtype(dtype).itemsize, 1), mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError, AttributeError):
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype, count)
