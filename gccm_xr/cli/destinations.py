"""Checks, before any heavy work, that outputs can be written and replace no input."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from gccm_xr._files import check_replaceable, is_stream
from gccm_xr.io.sources import Source

# How the files end that GDAL and GIS programs keep beside a map, as in maps.prj and maps.tif.ovr.
_SIDECAR = re.compile(
    r"\.(shp|shx|dbf|prj|qpj|cpg|qix|sbn|sbx|csvt|xml|aux|hdr|ovr|rrd|msk|wld|tab|stx|clr|rpb|imd"
    r"|gri|rdc|ref|sgrd|ige|rde|\w+-(wal|shm|journal))$"
)
_VRT_TAGS = ("SourceFilename", "SourceDataset", "SrcDataSource")
_SUBDATASET = re.compile(r'\w{2,}:(?!//)"?([^":]+)"?(:.*)?')  # NETCDF:"maps.nc":rain


def check_destinations(outputs: Mapping[str, str], inputs: list[str]) -> None:
    """`outputs` are by option; of them only "store" is a folder, and may be a URL."""
    if "figure" in outputs:
        from gccm_xr.plot.backends import file_format  # seconds to import

        file_format(outputs["figure"])
    taken: dict[Path, str] = {}
    for path in filter(None, map(_local_path, inputs)):
        taken |= dict.fromkeys(_with_parts(path), f"the input {path}")
    read = set(taken)
    for option, location in outputs.items():
        output = _local_path(location)
        if output is None:
            if option != "store":
                raise ValueError(f"--{option} must be a local file, not a URL")
            continue
        try:
            if option == "store":  # a store makes its own folders
                folder = next(parent for parent in (output, *output.parents) if parent.exists())
                tempfile.TemporaryFile(dir=folder).close()
            else:
                check_replaceable(output)
        except OSError as error:
            raise OSError(f"cannot write --{option} {output}: {error.strerror}") from None
        for other, role in taken.items():
            if _overlap(output, other) or (other in read and _accompanies(output, other)):
                raise ValueError(f"--{option} {output} would alter {role}; name another path")
        if not is_stream(output):
            taken[output] = f"--{option} {output}"


def _local_path(location: str) -> Path | None:
    """The file on this machine that holds `location`: itself, or its zip archive."""
    source = Source.at(location, None, must_exist=False)
    return None if source.protocol else Path(source.location)


def _overlap(a: Path, b: Path) -> bool:
    linked = os.path.exists(a) and os.path.exists(b) and a.samefile(b)
    a, b = a.resolve(), b.resolve()
    return linked or a.is_relative_to(b) or b.is_relative_to(a)


def _accompanies(output: Path, file: Path) -> bool:
    """Whether a reader of `file` would look at `output`, which need not exist yet."""
    suffix = file.suffix.lower()
    world_files = (f"{suffix}w", f"{suffix[:2]}{suffix[-1:]}w")  # .tifw and .tfw
    for path in output, output.resolve():
        if path.parent.resolve() != file.parent.resolve():
            continue
        is_sidecar = _SIDECAR.search(path.name.lower()) or path.suffix.lower() in world_files
        if is_sidecar and path.name.startswith(f"{file.stem}."):
            return True
        # The cells of an ER Mapper header have no suffix, and an Esri grid is many .adf files.
        if path.name + ".ers" == file.name or path.suffix == suffix == ".adf":
            return True
    return False


def _with_parts(path: Path) -> set[Path]:
    """A file, and those that it points to as a link or as a VRT."""
    files, waiting = set(), [path]
    while waiting:
        if (file := waiting.pop()) not in files:
            files.add(file)
            waiting += [file.resolve(), *_vrt_sources(file)]
    return files


def _vrt_sources(path: Path) -> Iterator[Path]:
    if not path.is_file():
        return
    with suppress(OSError, ElementTree.ParseError):  # any other format fails at its first bytes
        for element in ElementTree.parse(path).iter():
            if element.tag in _VRT_TAGS and element.text:
                name = element.text.strip()
                if subdataset := _SUBDATASET.fullmatch(name):
                    name = subdataset[1]
                if element.get("relativeToVRT") == "1" and "://" not in name:
                    name = str(path.resolve().parent / name)
                if source := _local_path(name):
                    yield source
