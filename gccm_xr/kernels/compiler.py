"""How kernels are compiled: serial, without the GIL, cached, and never allocating."""

from collections.abc import Callable
from typing import Any

import numba

Kernel = Callable[..., Any]

# Callers pass in every array, so reference counting is off: its atomics would dominate the loops.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Kernel) -> Kernel:
    """Compile a function that Python calls."""
    try:
        return numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # no writable folder for the cache
        return numba.njit(function, **_OPTIONS)


def inline(function: Kernel) -> Kernel:
    """Compile a function into the kernels that call it."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
