"""Checks, before any heavy work, that outputs can be written and replace no input."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gccm_xr._files import check_replaceable, is_stream
from gccm_xr.cli.companions import companions, local_path


def _overlap(a: Path, b: Path) -> bool:
    linked = os.path.exists(a) and os.path.exists(b) and a.samefile(b)
    a, b = a.resolve(), b.resolve()
    return linked or a.is_relative_to(b) or b.is_relative_to(a)


def _check_writable(option: str, path: Path) -> None:
    try:
        if option == "store":  # a store makes its own folders
            folder = next(parent for parent in (path, *path.parents) if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()
        else:
            check_replaceable(path)
    except OSError as error:
        raise OSError(f"cannot write --{option} {path}: {error.strerror}") from None


def check_destinations(outputs: Mapping[str, Any], inputs: list[str]) -> None:
    """`outputs` are by option; of them only "store" is a folder, and may be a URL."""
    if "figure" in outputs:
        from gccm_xr.plot.backends import file_format  # seconds to import

        file_format(outputs["figure"])
    files = [path for path in map(local_path, inputs) if path]
    taken = {part: f"the input {path}" for path in files for part in companions(path)}
    for option, location in outputs.items():
        output = local_path(location)
        if output is None:
            if option != "store":
                raise ValueError(f"--{option} must be a local file, not a URL")
            continue
        _check_writable(option, output)
        for other, role in taken.items():
            if _overlap(output, other):
                raise ValueError(f"--{option} {output} would alter {role}; name another path")
        if not is_stream(output):
            taken[output] = f"--{option} {output}"
