"""Telling one state of the code from another, which a version number does not do in a clone."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest(*folders: str) -> str:
    paths = sorted(path for name in folders for path in (Path(__file__).parent / name).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
