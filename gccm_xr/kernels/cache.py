"""numba's cache of machine code, made so that a full disk or a damaged file costs a recompile."""

import logging
import pickle
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import caching, serialize


class _Files(caching.IndexDataCacheFile):
    """Damaged files count as absent, so numba compiles again and writes over them.

    Unpickling them can raise any exception.
    """

    def _load_index(self) -> dict[Any, str]:
        try:
            return dict(super()._load_index())
        except Exception:
            return {}

    def save(self, key: Any, data: Any) -> None:
        payload = serialize.dumps((numba.__version__, key, data))
        # zlib adds a checksum. Damaged machine code would unpickle, and then crash the process.
        super().save(key, zlib.compress(payload, level=1))

    def load(self, key: Any) -> Any:
        try:
            version, saved_key, data = pickle.loads(zlib.decompress(super().load(key)))
        except Exception:
            return None
        # After a failed write or a race, the index can name a file that holds other code.
        return data if (version, saved_key) == (numba.__version__, key) else None


class Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError, ValueError:  # a damaged index may hold an impossible file name
            _warn_once(self.cache_path)


@cache
def _warn_once(folder: str) -> None:
    logging.getLogger("gccm_xr").warning(
        "cannot write to %s, so the next run will compile again; "
        "set NUMBA_CACHE_DIR to a writable folder with free space",
        folder,
    )
