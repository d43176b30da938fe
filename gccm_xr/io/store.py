"""Results in Zarr, saved piece by piece so that an interrupted call can resume.

The root's `zarr.json` says whose the store is and where its result is, so one write of it moves
a store from one whole result to the next. Only the client writes.
"""

import glob
import hashlib
import io
import json
import posixpath
import re
import warnings
import zipfile
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.codecs import ZstdCodec
from zarr.storage import FsspecStore

from gccm_xr._digest import source_digest
from gccm_xr.io import stored_maps
from gccm_xr.io.integrity import checksums, looks_like_a_result, seems_whole
from gccm_xr.io.sources import Source

FORMAT = 1
_ROOT, _PIECES, _PREVIOUS, _PARTIAL = "zarr.json", "pieces", "pieces/previous", ".partial"
_COMPUTING = ("analyses", "inference", "estimators", "search", "data", "kernels")
_STATUS, _VARIABLES, _CHECKSUMS = "gccm_xr_status", "gccm_xr_variables", "gccm_xr_checksums"
_LARGE = "gccm_xr_large_maps"  # they stay lazy, so only each chunk's own checksum guards them
_OPENING = b'{"zarr_format": 3, "node_type": "group", "attributes": {"analysis"'  # see `_mark`
_DAMAGED = (
    "is damaged (part is lost or altered); repeat the analysis that made it with overwrite=True"
)


class _Folder:
    """What a store holds at one moment."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with source.reading("a result store"):
            self.fs, self.path = source.filesystem()
            try:
                content = self.fs.cat_file(self.at(_ROOT))
                self._root = json.loads(content) or {"attributes": self._inferred_attrs(b"")}
            except FileNotFoundError, NotADirectoryError:
                self._root = {}
            except json.JSONDecodeError, UnicodeDecodeError:
                self._root = {"attributes": self._inferred_attrs(content)}
            self.attrs: dict[str, Any] = self._root.get("attributes", {})
        self.status = self.attrs.get(_STATUS)
        if self.attrs.get("gccm_xr_format", FORMAT) > FORMAT:
            raise ValueError(f"{source} has a format above {FORMAT}; use a newer gccm_xr")

    def _inferred_attrs(self, root: bytes) -> dict[str, Any]:
        """With its root cut short, a store is ours only if the rest shows that."""
        names = self.list("") - {_ROOT}
        arrays = [name for name in names if self.fs.exists(self.at(name, _ROOT))]
        claimed = not names and _OPENING.startswith(root[: len(_OPENING)])
        begun = any(re.search(r"\.[0-9a-f]{12}\.npz", name) for name in self.list(_PIECES))
        ours = claimed or begun or looks_like_a_result(arrays)
        return {_STATUS: "damaged", _VARIABLES: arrays} if ours else {}

    def at(self, *names: str) -> str:
        return posixpath.join(self.path, *names).rstrip("/")

    def list(self, folder: str) -> set[str]:
        self.fs.invalidate_cache()
        with self.source.reading("a result store"), suppress(FileNotFoundError):
            paths = self.fs.ls(self.at(folder), detail=False)
            return {posixpath.basename(path) for path in paths} - {"", _ROOT + _PARTIAL}
        return set()

    def load(self) -> xr.Dataset | None:
        """The result, or None if it is damaged."""
        path = self.at(_PREVIOUS if self.status == "replacing" else "")
        group = FsspecStore(AsyncFileSystemWrapper(self.fs, asynchronous=True), True, path)
        consolidated = bool(self._root.get("consolidated_metadata"))
        # Decoding raises these three, and a read that fails raises others.
        with self.source.reading("a result"), suppress(KeyError, RuntimeError, ValueError):
            large = self.attrs.get(_LARGE, [])
            stored = _undecoded(group, consolidated, large)
            stored.attrs.pop(_LARGE, None)
            # A lost chunk would read as a gap in the map.
            if not all(
                self.fs.exists(f"{path}/{key}") for key in stored_maps.chunk_paths(stored, large)
            ):
                return None
            names = stored.attrs.pop(_VARIABLES, list(stored))
            sums = stored.attrs.pop(_CHECKSUMS, None)
            if not stored.attrs.pop(_STATUS, None):  # copied, and perhaps changed, by a user
                whole = True
            elif sums is None:
                whole = seems_whole(stored, lambda name: self.fs.exists(f"{path}/{name}"))
            else:
                whole = sums.items() <= checksums(stored.drop_vars(large)).items()
            if whole:
                result = xr.decode_cf(stored)[names].drop_encoding()
                texts = {n: v for n, v in result.variables.items() if v.dtype.kind == "T"}
                texts = {name: text.astype(object) for name, text in texts.items()}
                return stored_maps.with_shapes(result.assign(texts))
        return None


def _undecoded(group: Any, consolidated: bool, large: list[str]) -> xr.Dataset:
    """In memory, but for the large maps."""
    how: dict[str, Any] = {"zarr_format": 3, "consolidated": consolidated, "decode_cf": False}
    stored = xr.open_dataset(group, engine="zarr", chunks={} if large else None, **how)
    for name in stored.variables.keys() - large:
        stored.variables[name].load()
    return stored


def open_result(store: object, *, storage_options: Mapping[str, Any] | None = None) -> xr.Dataset:
    """Load a stored result; large maps stay lazy. One unfinished or damaged raises ValueError.

    Parameters
    ----------
    store : str or path
        The path or fsspec URL that was given as ``store=``.
    storage_options : mapping, optional
        Options for fsspec, such as an endpoint or credentials.
    """
    folder = _Folder(Source.at(store, storage_options, must_exist=False))
    if not folder.attrs and not folder.list(""):
        raise FileNotFoundError(f"cannot read {folder.source}: no such store")
    if not folder.status and "gccm_xr_format" not in folder.attrs:
        raise ValueError(f"{folder.source} is not a gccm_xr result")
    if folder.status == "unfinished":
        raise ValueError(f"{folder.source} is unfinished; repeat the call that began it to resume")
    result = None if folder.status == "damaged" else folder.load()
    if _Folder(folder.source).attrs != folder.attrs:  # replaced while it was read
        return open_result(store, storage_options=storage_options)
    if result is None:
        raise ValueError(f"store {folder.source} {_DAMAGED}")
    return result


def check_store(
    path: object, options: Mapping[str, Any] | None, overwrite: bool, coords: Mapping[Hashable, Any]
) -> None:
    """Refuse, before any work, a folder or coordinates that would stop a result being written."""
    for name, labels in coords.items():
        if "/" in str(name) or name in (_PIECES, _ROOT):  # a name is a path in the store
            raise ValueError(f"a store cannot hold a coordinate named {name!r}; rename it")
        try:
            xr.Dataset(coords={name: labels}).drop_encoding().to_zarr({}, consolidated=False)
        except (NotImplementedError, TypeError, ValueError) as error:
            raise ValueError(
                f"a store cannot hold the labels or attributes of {name!r}; "
                "label the slices with plain numbers, dates or text"
            ) from error
    _writable(Source.at(path, options, must_exist=False), overwrite)


def _writable(source: Source, overwrite: bool) -> _Folder:
    folder = _Folder(source)
    if source.protocol and glob.has_magic(folder.path):
        # fsspec expands them when it deletes, and would reach other folders.
        raise ValueError(f"store {source} holds a wildcard; leave out *, ? and [")
    if not folder.status and folder.list(""):
        raise FileExistsError(
            f"store {source} exists and is not a gccm_xr result store, so it is "
            "left alone, even with overwrite=True; name a new or empty folder"
        )
    if folder.status == "damaged" and not overwrite:
        raise ValueError(f"store {source} {_DAMAGED}")
    return folder


class ResultStore:
    """The store of the result with these `attrs`. `refuse_other` judges those that it holds."""

    def __init__(
        self,
        path: object,
        options: Mapping[str, Any] | None,
        overwrite: bool,
        attrs: Mapping[str, Any],
        refuse_other: Callable[[Source, Mapping[str, Any]], None],
    ) -> None:
        self._source = Source.at(path, options, must_exist=False)
        self._overwrite, self._attrs, self._refuse_other = overwrite, attrs, refuse_other
        self._folder = self._look()
        self._saved: dict[str, tuple[np.ndarray, ...]] | None = None
        # Marks the pieces of this call. Other code may cut the same call differently.
        call = json.dumps([attrs, source_digest(*_COMPUTING)], sort_keys=True)
        self._suffix = f".{hashlib.sha256(call.encode()).hexdigest()[:12]}.npz"

    def _look(self) -> _Folder:
        """What the store holds now: another call may have written since the last look."""
        folder = _writable(self._source, self._overwrite)
        if folder.status and not self._overwrite:
            self._refuse_other(self._source, folder.attrs)
        return folder

    def finished(self) -> xr.Dataset | None:
        """The result, if it is complete and not to be replaced."""
        if self._overwrite or self._look().status in (None, "unfinished"):
            return None
        return open_result(self._source.location, storage_options=self._source.storage_options)

    def saved(self) -> dict[str, tuple[np.ndarray, ...]]:
        """Claim the store for this result, and return the pieces that earlier calls left."""
        if self._saved is None:
            held = self._look()
            if held.status not in ("complete", "replacing"):
                self._mark(self._attrs, "unfinished", held.attrs.get(_VARIABLES, []))
            self._saved = self._read_pieces()
        return self._saved

    def save(self, name: str, result: tuple[np.ndarray, ...]) -> None:
        self.saved()  # a piece must not lie in an unclaimed folder
        content = io.BytesIO()
        np.savez(content, *result)
        self._write(f"{_PIECES}/{name}{self._suffix}", content.getvalue())

    def finish(self, result: xr.Dataset) -> None:
        """Publish the result. While its arrays are written, a copy stands in for an old one."""
        held = self._look()
        old = held.load() if held.status in ("complete", "replacing") else None
        if old is not None and held.status == "complete":
            self._publish(old, _PREVIOUS)
        names = [*held.attrs.get(_VARIABLES, []), *map(str, result.variables)]
        if old is None:
            self._mark(self._attrs, "unfinished", names)
        else:
            self._mark(old.attrs, "replacing", names)
        self._remove(names)
        self._publish(result, "")
        self._remove([_PIECES])

    def _read_pieces(self) -> dict[str, tuple[np.ndarray, ...]]:
        pieces = {}
        for name in sorted(self._folder.list(_PIECES)):
            if name.endswith(self._suffix):
                with self._source.reading("a result store"):
                    content = io.BytesIO(self._folder.fs.cat_file(self._folder.at(_PIECES, name)))
                with suppress(zipfile.BadZipFile, EOFError, ValueError):  # so computed again
                    pieces[name.removesuffix(self._suffix)] = tuple(np.load(content).values())
        return pieces

    def _mark(self, attrs: Mapping[str, Any], status: str, names: list[str]) -> None:
        """Write a root that shows no arrays, and owns those with these names."""
        root = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": {**attrs, _STATUS: status, _VARIABLES: sorted(set(names))},
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": {}},
        }
        self._write(_ROOT, json.dumps(root).encode())

    def _publish(self, result: xr.Dataset, folder: str) -> None:
        objects: dict[str, Any] = {}
        result = stored_maps.evenly_chunked(stored_maps.with_shapes_as_text(result))
        large = stored_maps.large_maps(result)
        encoding = {name: {"compressors": ZstdCodec(checksum=True)} for name in result.variables}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata")
            how: dict[str, Any] = {"write_empty_chunks": True, "compute": not large}
            result.to_zarr(objects, encoding=encoding, zarr_format=3, **how)
        names, sums = (
            list(result.variables),
            checksums(_undecoded(objects, True, large).drop_vars(large)),
        )
        for name, content in stored_maps.chunk_files(result, objects):
            self._write(posixpath.join(folder, name), content)
        root = json.loads(objects.pop(_ROOT).to_bytes())
        root["attributes"] |= {_STATUS: "complete", _VARIABLES: names, _CHECKSUMS: sums}
        root["attributes"] |= {_LARGE: large} if large else {}
        for name in sorted(objects, key=lambda name: name.endswith(_ROOT)):  # chunks come first
            self._write(posixpath.join(folder, name), objects[name].to_bytes())
        self._write(posixpath.join(folder, _ROOT), json.dumps(root).encode())

    def _writing(self) -> Any:
        failure = f"cannot write to store {self._source} (the same call will resume)"
        return self._source.explaining(failure)

    def _write(self, name: str, content: bytes) -> None:
        fs, path = self._folder.fs, self._folder.at(name)
        with self._writing():
            if fs.async_impl:  # an object store, where a write is whole or absent
                fs.pipe_file(path, content)
            else:
                fs.makedirs(posixpath.dirname(path), exist_ok=True)
                fs.pipe_file(path + _PARTIAL, content)
                fs.mv(path + _PARTIAL, path)

    def _remove(self, names: list[str]) -> None:
        with self._writing():
            for name in self._folder.list("").intersection(names):
                self._folder.fs.rm(self._folder.at(name), recursive=True)
