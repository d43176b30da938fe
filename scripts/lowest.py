"""Set up .venv/lowest with each dependency at its lower bound, and run pytest as test.py does."""

import os
import tomllib
from itertools import chain

from environment import ROOT, install, test

project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
# Pins fail where uv's --resolution lowest-direct would move on to a later release in silence.
pins = [requirement.replace(">=", "==") for requirement in requirements if ">=" in requirement]

os.environ.setdefault("GCCM_XR_VENV", ".venv/lowest")
os.environ["GCCM_XR_LOWEST"] = "1"  # for the test that checks what is installed
python = install("test", *pins)
# Two versions of numba would keep replacing each other's cache.
os.environ["NUMBA_CACHE_DIR"] = str(python.parents[1] / "numba")
test(python)
