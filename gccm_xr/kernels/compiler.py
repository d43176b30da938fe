"""How kernels are compiled: serial, without the GIL, cached, and never allocating."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event

from gccm_xr._digest import source_digest
from gccm_xr.kernels.cache import Cache

Kernel = Callable[..., Any]

# Callers pass in every array, so reference counting is off: its atomics would dominate the loops.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_INLINE: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}


class _Notice(event.Listener):
    """Says once why the first call is slow."""

    said = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("gccm_xr") and not self.said:
            self.said = True
            logging.getLogger("gccm_xr").warning(
                "gccm_xr is compiling its kernels; later runs load them from a cache"
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Kernel) -> Kernel:
    """Compile a function that Python calls."""
    # numba watches only the function's own file, and names its cache after the function.
    function.__qualname__ += f"_{source_digest('kernels')}"
    compiled: Any = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # no writable folder for the cache
        compiled._cache = Cache(function)  # as `cache=True` does with numba's own class
    return compiled


def inline(function: Kernel) -> Kernel:
    """Compile a function into the kernels that call it."""
    return numba.njit(function, **_OPTIONS, **_INLINE)
