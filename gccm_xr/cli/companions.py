"""The local files that belong to an input, whether or not they exist yet."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from gccm_xr.io.sources import Source

# As in maps.tif.ovr.
_AFTER_NAME = ".aux.xml .aux .xml .hdr .ovr .ovr.aux.xml .ovr.ovr .msk .msk.ovr .vat.dbf"
_JOURNALS = "-wal -shm -journal"
# As in maps.prj.
_AFTER_STEM = ".prj .qpj .hdr .aux .rrd .ovr .wld .tab .stx .clr .rpb .imd .csvt"
_SHAPEFILE = ".shp .shx .dbf .cpg .qix .sbn .sbx .shp.xml"
_BY_FORMAT = {
    ".shp": _SHAPEFILE,
    ".shx": _SHAPEFILE,
    ".dbf": _SHAPEFILE,
    ".tab": ".dat .map .id .ind",
    ".mif": ".mid",
    ".gml": ".gfs .xsd",
    ".grd": ".gri",
    ".rst": ".rdc .ref",
    ".sdat": ".sgrd",
    ".img": ".ige .rde",
}
_VRT_TAGS = ("SourceFilename", "SourceDataset", "SrcDataSource")
_SUBDATASET = re.compile(r'\w{2,}:(?!//)"?([^":]+)"?(:.*)?')  # NETCDF:"maps.nc":rain


def local_path(location: str) -> Path | None:
    """The file on this machine that holds `location`: itself, or its zip archive."""
    source = Source.at(location, None, must_exist=False)
    return None if source.protocol else Path((source.archive or source).location)


def _sidecars(path: Path) -> Iterator[Path]:
    suffix = path.suffix.lower()
    after_stem = _AFTER_STEM.split() + _BY_FORMAT.get(suffix, "").split()
    if suffix:
        after_stem += [f"{suffix}w", f"{suffix[:2]}{suffix[-1]}w"]  # world files: .tifw and .tfw
    after_name = _AFTER_NAME.split() + _JOURNALS.split()
    for start, endings in (path.stem, after_stem), (path.name, after_name):
        for ending in endings:
            yield path.parent / (start + ending)
            yield path.parent / (start + ending.upper())
    if suffix == ".ers":  # a header, whose cells are in a file without a suffix
        yield path.with_suffix("")
    if suffix == ".adf":  # one file of an Esri grid
        yield from path.parent.glob("*.adf")


def _vrt_sources(path: Path) -> Iterator[Path]:
    if not path.is_file():
        return
    try:
        with path.open("rb") as file:
            head = file.read(1024)
        if b"<VRTDataset" not in head and b"<OGRVRTDataSource" not in head:
            return
        elements = list(ElementTree.parse(path).iter())
    except (OSError, ElementTree.ParseError):
        return  # reading the input will say what is wrong with it
    for element in elements:
        if element.tag in _VRT_TAGS and element.text:
            name = element.text.strip()
            if subdataset := _SUBDATASET.fullmatch(name):
                name = subdataset[1]
            if element.get("relativeToVRT") == "1" and "://" not in name:
                name = str(path.resolve().parent / name)
            if source := local_path(name):
                yield source


def companions(path: Path) -> set[Path]:
    """A file, those that it points to if it is a VRT, and the sidecars of them all."""
    files, waiting = set(), [path]
    while waiting:
        file = waiting.pop()
        if file not in files:
            files.add(file)
            waiting += [file.resolve(), *_vrt_sources(file)]  # a link has sidecars at either end
    return files.union(*map(_sidecars, files))
