"""Set up .venv and run pytest, with any arguments given here."""

import sys

from environment import ROOT, install, run

python = install("test")
# Otherwise each of pytest's workers would compile the same kernels.
run(python, ROOT / "scripts" / "compile_kernels.py")
run(python, "-m", "pytest", "-n", "2", "--dist", "worksteal", *sys.argv[1:], cwd=ROOT)
