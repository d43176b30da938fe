"""A path or URL to read, perhaps in a zip archive, and errors that name it in one line."""

import asyncio
import importlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl

from fsspec.core import OpenFile, url_to_fs

from gccm_xr import secrets

RETRIES, FIRST_RETRY_SECONDS = 5, 0.25
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
# How GDAL, fsspec and rasterio spell locations, and our spelling.
_SPELLINGS = {
    r"^zip://(.*?)::(.*)": r"\2/\1",
    r"^(?:/vsizip/|zip://|zip\+)\{?(.*?\.zip)\}?(?:!/?|/|$)": r"\1/",
    r"^/vsicurl/|^file://": "",
    r"^/vsi(s3|gs)/": r"\1://",
}
_IN_ARCHIVE = re.compile(r"([^?]*?\.zip)/([^?]*)(\?.*)?", re.IGNORECASE)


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
    member: str | None = None  # its path in the zip archive at `location`

    @classmethod
    def at(
        cls, path: object, storage_options: Mapping[str, Any] | None, must_exist: bool = True
    ) -> Source:
        """Check a user's path or URL; a local one becomes absolute, for workers elsewhere."""
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"give a file or store as a path or a URL, not {type(path).__name__}")
        location, member = os.fspath(path), None
        for pattern, ours in _SPELLINGS.items():
            location = re.sub(pattern, ours, location)
        if (inside := _IN_ARCHIVE.fullmatch(location)) and not os.path.isdir(inside[1]):
            location, member = inside[1] + (inside[3] or ""), inside[2] or None
        if "://" in location:
            return cls(location, dict(storage_options or {}), member)
        location = os.path.abspath(os.path.expanduser(location))
        if must_exist and not os.path.exists(location):
            raise FileNotFoundError(f"cannot read {secrets.redacted(location)}: no such file")
        return cls(location, {}, member)

    def __repr__(self) -> str:
        location = secrets.without_credentials(self.location)
        return f"{location}/{self.member}" if self.member else location

    @property
    def protocol(self) -> str | None:
        """The URL's scheme, or None for a local file."""
        return self.location.partition("://")[0] if "://" in self.location else None

    @property
    def path(self) -> PurePosixPath:
        """The location as a path, for its name, stem and suffix."""
        return PurePosixPath(repr(self).replace(os.sep, "/"))

    def for_fsspec(self) -> tuple[str, dict[str, Any]]:
        """The URL and the options to give to fsspec."""
        url, options = self.location, dict(self.storage_options)
        if self.protocol == "s3":
            require("s3fs", "s3")
            options.setdefault("use_listings_cache", False)  # objects may be replaced
        elif self.protocol in ("http", "https"):
            url, _, query = url.partition("?")  # it must follow the names within a store too
            options["params"] = dict(parse_qsl(query, True)) | options.get("params", {})
            options.setdefault("get_client", _retrying_client)
        if self.member is not None:
            return f"zip://{self.member}::{url}", {self.protocol or "file": options}
        return url, options

    def filesystem(self) -> tuple[Any, str]:
        """The fsspec file system, and the path in it."""
        url, options = self.for_fsspec()
        return url_to_fs(url, **options)

    def open(self, mode: str = "rb", **options: Any) -> Any:
        """The file as an fsspec context manager."""
        return OpenFile(*self.filesystem(), mode, **options)

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A local path: the file's own, or that of a copy with its companions or contents."""
        if not self.protocol and self.member is None:
            yield self.location
            return
        (fs, path), suffix = self.filesystem(), self.path.suffix
        names = fs.find(path) if suffix.lower() == ".gdb" else [path]
        if suffix.lower() == ".shp":
            parts = (part.upper() if suffix.isupper() else part for part in SHAPEFILE_PARTS)
            names.extend(filter(fs.exists, (path.removesuffix(suffix) + part for part in parts)))
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, self.path.name if suffix.lower() == ".gdb" else "")
            folder.mkdir(exist_ok=True)
            for name in names:
                fs.get_file(name, str(folder / PurePosixPath(name).name))
            yield os.path.join(temporary, self.path.name)

    def reading(self, kind: str) -> AbstractContextManager[None]:
        return self.explaining(f"cannot read {self} as {kind}")

    @contextmanager
    def explaining(self, failure: str) -> Iterator[None]:
        """Turn whatever a library raises on this file into one line of a built-in type."""
        secrets.remember(self.location, self.storage_options)
        try:
            yield
        except ImportError, MemoryError:
            raise
        except Exception as error:
            builtin = (FileNotFoundError, PermissionError, OSError, TypeError)
            exception = next((base for base in builtin if isinstance(error, base)), ValueError)
            # rasterio's own text only points at the GDAL error behind it.
            cause = error.__cause__ if "previous exception" in str(error) else error
            reason = secrets.redacted(" ".join(str(cause).split())) or type(error).__name__
            # A chained traceback would print the unredacted text.
            raise exception(f"{failure}: {reason}") from (None if self.protocol else error)


async def _retrying_client(**options: Any) -> Any:
    from aiohttp import ClientSession

    return ClientSession(middlewares=[_retry], **options)


async def _retry(request: Any, send: Any) -> Any:
    from aiohttp import ServerDisconnectedError

    for attempt in range(RETRIES):
        with suppress(ServerDisconnectedError):
            response = await send(request)
            if response.status < 500 and response.status != 429:
                return response
            response.release()
        await asyncio.sleep(FIRST_RETRY_SECONDS * 2**attempt)
    return await send(request)
