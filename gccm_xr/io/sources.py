"""A path or URL to read, and errors that name it in one line without its credentials."""

import importlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any

from fsspec.core import OpenFile, url_to_fs

_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*")
_SECRET_OPTION = re.compile("key|secret|token|password|credential|authorization", re.IGNORECASE)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this input needs {module}; in a clone of gccm_xr, run: pip install ".[{extra}]"'
        ) from error


@dataclass(frozen=True, repr=False)
class Source:
    """Where a file is, and the fsspec options that reach it."""

    location: str
    storage_options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def at(
        cls, path: object, storage_options: Mapping[str, Any] | None, must_exist: bool = True
    ) -> "Source":
        """Check a user's path or URL; a local one becomes absolute, for workers elsewhere."""
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"give a file or store as a path or a URL, not {type(path).__name__}")
        location = os.fspath(path).removeprefix("file://")
        if "://" in location:
            return cls(location, dict(storage_options or {}))
        location = os.path.abspath(os.path.expanduser(location))
        if must_exist and not os.path.exists(location):
            raise FileNotFoundError(f"cannot read {location}: no such file")
        return cls(location)

    def __repr__(self) -> str:
        return _URL_SECRETS.sub("", self.location)

    @property
    def protocol(self) -> str | None:
        """The URL's scheme, or None for a local file."""
        return self.location.partition("://")[0] if "://" in self.location else None

    @property
    def path(self) -> PurePosixPath:
        """The location as a path, for its name, stem and suffix."""
        return PurePosixPath(repr(self).replace(os.sep, "/"))

    def filesystem(self) -> tuple[Any, str]:
        """The fsspec file system, and the path in it."""
        if self.protocol == "s3":
            require("s3fs", "s3")
        return url_to_fs(self.location, **self.storage_options)

    def open(self, mode: str = "rb", **options: Any) -> Any:
        """The file as an fsspec context manager."""
        return OpenFile(*self.filesystem(), mode, **options)

    def reading(self, kind: str) -> AbstractContextManager[None]:
        return self.explaining(f"cannot read {self} as {kind}")

    @contextmanager
    def explaining(self, failure: str) -> Iterator[None]:
        """Turn whatever a library raises on this file into one line of a built-in type."""
        try:
            yield
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            builtin = (FileNotFoundError, PermissionError, OSError, TypeError)
            exception = next((base for base in builtin if isinstance(error, base)), ValueError)
            # rasterio's own text only points at the GDAL error behind it.
            cause = error.__cause__ if "previous exception" in str(error) else error
            reason = " ".join(str(cause).split()) or type(error).__name__
            in_url = _URL_SECRETS.findall(self.location)
            for secret in [*in_url, *_secrets_in(self.storage_options)]:
                reason = reason.replace(secret, "***")
            reason = _URL_SECRETS.sub("", reason)
            # A chained traceback would print the unredacted text.
            raise exception(f"{failure}: {reason}") from (None if self.protocol else error)


def _secrets_in(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets_in(value)
        elif value and isinstance(value, str) and _SECRET_OPTION.search(name):
            yield value
