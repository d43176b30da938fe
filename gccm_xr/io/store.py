"""Results in Zarr, saved piece by piece so that an interrupted call can resume.

The root's `zarr.json` says whose the store is and whether it is complete. It is written first to
claim the store and last to publish the result. Only the client writes.
"""

import glob
import hashlib
import io
import json
import posixpath
import warnings
import zipfile
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr._digest import source_digest
from gccm_xr.io.sources import Source

FORMAT = 1
_ROOT = "zarr.json"
_PIECES = "pieces"
_COMPUTING = ("analyses", "inference", "engine", "space", "kernels")
_PARTIAL = ".partial"
_STATUS, _VARIABLES = "gccm_xr_status", "gccm_xr_variables"


class _Folder:
    def __init__(self, path: object, storage_options: Mapping[str, Any] | None) -> None:
        self.source = Source.at(path, storage_options, must_exist=False)
        with self.source.reading("a result store"):
            self.fs, self.root = self.source.filesystem()
            self.names = self.list("")
            root = json.loads(self.fs.cat_file(self.at(_ROOT))) if _ROOT in self.names else {}
            self.attrs: dict[str, Any] = root.get("attributes", {})
            # Spares a listing, in which some S3 servers keep the emptied folder of pieces.
            self._consolidated = bool(root.get("consolidated_metadata"))
        if self.attrs.get("gccm_xr_format", FORMAT) > FORMAT:
            raise ValueError(
                f"{self.source} has format {self.attrs['gccm_xr_format']}, and this version reads "
                f"up to {FORMAT}; use a newer gccm_xr"
            )

    def at(self, *names: str) -> str:
        return posixpath.join(self.root, *names).rstrip("/")

    def list(self, folder: str) -> set[str]:
        self.fs.invalidate_cache()
        try:
            paths = self.fs.ls(self.at(folder), detail=False)
        except FileNotFoundError:
            return set()
        return {posixpath.basename(path) for path in paths} - {"", _ROOT + _PARTIAL}

    def read(self) -> xr.Dataset:
        with self.source.reading("a result"):
            options = dict(self.source.storage_options) or None
            stored = xr.open_zarr(
                self.source.location,
                storage_options=options,
                consolidated=self._consolidated,
                chunks=None,
            )
            result = stored[self.attrs.get(_VARIABLES, list(stored))].load().drop_encoding()
        for name, variable in result.variables.items():
            if variable.dtype.kind == "T":
                result[name] = variable.astype(object)
        result.attrs = {k: v for k, v in result.attrs.items() if k not in (_STATUS, _VARIABLES)}
        return result


def open_result(store: object, *, storage_options: Mapping[str, Any] | None = None) -> xr.Dataset:
    """Load a stored result into memory.

    Parameters
    ----------
    store : str or path
        The path or fsspec URL that was given as ``store=``.
    storage_options : mapping, optional
        Options for fsspec, such as an endpoint or credentials.

    Raises
    ------
    ValueError
        If the store is unfinished, or holds something else.
    """
    folder = _Folder(store, storage_options)
    if not folder.names:
        raise FileNotFoundError(f"cannot read {folder.source}: no such store")
    if "gccm_xr_format" not in folder.attrs:
        raise ValueError(f"{folder.source} is not a gccm_xr result")
    if folder.attrs.get(_STATUS) == "unfinished":
        raise ValueError(f"{folder.source} is unfinished; repeat the call that began it to resume")
    return folder.read()


def check_labels(coords: Mapping[Hashable, xr.Variable]) -> None:
    """Refuse, before any work, coordinates that would stop a result from being written."""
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


class ResultStore:
    """Refuses a foreign folder when made; touches nothing until `begin`."""

    def __init__(
        self, path: object, storage_options: Mapping[str, Any] | None, overwrite: bool
    ) -> None:
        self._place, self._overwrite = (path, storage_options), overwrite
        self._attrs: dict[str, Any] = {}
        self._saved: dict[str, tuple[np.ndarray, ...]] | None = None
        self._look()

    def _look(self) -> None:
        """See what the store holds now: another call may have written since the last look."""
        self._folder = _Folder(*self._place)
        if self._folder.source.protocol and glob.has_magic(self._folder.root):
            # fsspec expands them when it deletes, and would reach other folders.
            raise ValueError(
                f"store {self._folder.source} holds a wildcard; choose a URL without *, ? or ["
            )
        if self._folder.names and _STATUS not in self._folder.attrs:
            raise FileExistsError(
                f"store {self._folder.source} exists and is not a gccm_xr result store, so it is "
                "left alone, even with overwrite=True; name a new or empty folder"
            )
        if self._attrs and self._folder.attrs and not self._overwrite:
            self._refuse_other(self._attrs)

    def finished(self, attrs: Mapping[str, Any]) -> xr.Dataset | None:
        """The result with these attributes, if it is complete. Any other result is an error."""
        self._attrs = dict(attrs)
        self._look()
        complete = self._folder.attrs.get(_STATUS) == "complete"
        return self._folder.read() if complete and not self._overwrite else None

    def begin(self) -> dict[str, tuple[np.ndarray, ...]]:
        """Start or resume the result that `finished` did not find; return its saved pieces."""
        if self._saved is None:
            self._look()
            leftovers = self._folder.attrs.get(_VARIABLES, [])
            self._mark_unfinished(leftovers)
            self._remove(leftovers)
            self._saved = self._read_pieces()
        return self._saved

    @property
    def _suffix(self) -> str:
        """Marks the pieces of this call. Other code may cut the same call differently."""
        call = json.dumps([self._attrs, source_digest(*_COMPUTING)], sort_keys=True)
        return f".{hashlib.sha256(call.encode()).hexdigest()[:12]}.npz"

    def _refuse_other(self, attrs: Mapping[str, Any]) -> None:
        held = self._folder.attrs
        old, new = json.loads(held["settings"]), json.loads(attrs["settings"])
        changed = [f"{key}={old[key]!r}" for key in old if key in new and old[key] != new[key]]
        differences = [f"other settings ({', '.join(changed)})"] * bool(changed)
        differences += ["other data"] * (held["fingerprint"] != attrs["fingerprint"])
        differences += [held["analysis"]] * (held["analysis"] != attrs["analysis"])
        if differences:
            raise ValueError(
                f"store {self._folder.source} holds a result of {' and '.join(differences)}; "
                "name another store, or pass overwrite=True to replace it"
            )

    def _writing(self) -> Any:
        source = self._folder.source
        return source.explaining(f"cannot write to store {source} (the same call will resume)")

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

    def _mark_unfinished(self, variables: list[str]) -> None:
        root = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": self._attrs | {_STATUS: "unfinished", _VARIABLES: variables},
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": {}},
        }
        self._write(_ROOT, json.dumps(root).encode())

    def _read_pieces(self) -> dict[str, tuple[np.ndarray, ...]]:
        pieces = {}
        with self._folder.source.reading("a result store"):
            for name in sorted(self._folder.list(_PIECES)):
                if name.endswith(self._suffix):
                    content = io.BytesIO(self._folder.fs.cat_file(self._folder.at(_PIECES, name)))
                    try:
                        pieces[name.removesuffix(self._suffix)] = tuple(np.load(content).values())
                    except (zipfile.BadZipFile, EOFError, ValueError):
                        continue  # cut short or damaged, so computed again
        return pieces

    def save(self, name: str, result: tuple[np.ndarray, ...]) -> None:
        content = io.BytesIO()
        np.savez(content, *result)
        self._write(f"{_PIECES}/{name}{self._suffix}", content.getvalue())

    def finish(self, result: xr.Dataset) -> None:
        variables = [str(name) for name in result.variables]
        objects: dict[str, Any] = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata")
            marked = result.assign_attrs({_STATUS: "complete", _VARIABLES: variables})
            marked.to_zarr(objects, mode="w", zarr_format=3, consolidated=True)
        self._mark_unfinished(variables)
        for name in sorted(objects, key=lambda name: (name == _ROOT, name.endswith(_ROOT))):
            self._write(name, objects[name].to_bytes())
        self._remove([_PIECES])
