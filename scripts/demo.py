"""Set up .venv and run `gccm-xr demo`, with any arguments given here."""

import sys

from environment import install, run

run(install(), "-m", "gccm_xr", "demo", *sys.argv[1:])
