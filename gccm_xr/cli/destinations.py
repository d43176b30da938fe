"""Checks, before any heavy work, that outputs can be written and replace no input."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gccm_xr.io.sources import Source


def _local(location: str) -> Path | None:
    source = Source.at(location, None, must_exist=False)
    return None if source.protocol else Path(source.location).resolve()


def _overlap(a: Path, b: Path) -> bool:
    linked = a.exists() and b.exists() and a.samefile(b)
    return linked or a.is_relative_to(b) or b.is_relative_to(a)


def _check_writable(path: Path, is_store: bool) -> None:
    if is_store:  # a store makes its own folders
        folder = next(parent for parent in (path, *path.parents) if parent.exists())
    elif path.exists():
        os.close(os.open(path, os.O_WRONLY))
        return
    else:
        folder = path.parent
    tempfile.TemporaryFile(dir=folder).close()


def check_destinations(outputs: Mapping[str, Any], inputs: list[str]) -> None:
    """`outputs` are by option; of them only "store" is a folder, and may be a URL."""
    if "figure" in outputs:
        from gccm_xr.plot.backends import file_format  # seconds to import

        file_format(outputs["figure"])
    taken = {path: "the input" for path in map(_local, inputs) if path}
    for option, location in outputs.items():
        path = _local(location)
        if path is None:
            if option != "store":
                raise ValueError(f"--{option} must be a local file, not a URL")
            continue
        try:
            _check_writable(path, option == "store")
        except OSError as error:
            raise OSError(f"cannot write --{option} {path}: {error.strerror}") from None
        for other, role in taken.items():
            if _overlap(path, other):
                raise ValueError(f"--{option} {path} would alter {role} {other}; name another path")
        taken[path] = f"--{option}"
