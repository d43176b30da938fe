"""The virtual environment of the other scripts, made with the standard library alone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command: object, cwd: Path | None = None) -> None:
    """Run a command; if it fails, exit with its code."""
    if code := subprocess.call(list(map(str, command)), cwd=cwd):
        sys.exit(code)


def install(extra: str = "", *pins: str) -> Path:
    """Install this clone in .venv, or in $GCCM_XR_VENV, and return that Python."""
    folder = ROOT / os.environ.get("GCCM_XR_VENV", ".venv")
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    python = programs / "python"
    print(f"Installing gccm_xr in {folder}", flush=True)
    if not any(programs.glob("pip*")):
        version = (ROOT / ".python-version").read_text().strip()
        run(shutil.which(f"python{version}") or sys.executable, "-m", "venv", folder, cwd=ROOT)
    # uv installs the scientific stack in seconds, where pip takes minutes.
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    project = f".[{extra}]" if extra else "."
    uv = [python, "-m", "uv", "pip", "install", "-q", "--python", folder]
    run(*uv, "-e", project, *pins, cwd=ROOT)
    return python


def test(python: Path) -> None:
    """Run pytest, with the arguments of the script."""
    # Otherwise each of pytest's workers would compile the same kernels.
    run(python, ROOT / "scripts" / "compile_kernels.py")
    run(python, "-m", "pytest", "-n", "2", "--dist", "worksteal", *sys.argv[1:], cwd=ROOT)


if __name__ == "__main__":
    install(*sys.argv[1:])
