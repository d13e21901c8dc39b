"""Spares a command what it would pay, in loading kernels and in exiting, for nothing."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_BLAS = "scipy.linalg.cython_blas"


@contextmanager
def quick_start() -> Iterator[None]:
    """Load the first kernels within this, before any other thread runs.

    Numba then looks for SciPy's BLAS, which is optional to it and which no kernel uses. Finding it
    would import all of `scipy.linalg`, so meanwhile that one import fails.
    """
    hidden = _BLAS not in sys.modules
    if hidden:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[_BLAS]
    gc.freeze()  # what has been loaded stays, so neither a collection nor the exit need walk it
