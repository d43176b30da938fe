"""The `gccm-xr` command: its logging and exit codes."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gccm_xr.cli.parser import parse
from gccm_xr.cli.signals import Terminated, heeding_signals, signal_of

_EXPLAINED = (OSError, ValueError, TypeError, KeyError, ImportError)


@contextmanager
def _logging(progress_bar: bool) -> Iterator[None]:
    """Log to stderr, then leave the process as it was."""
    log, handler = logging.getLogger("gccm_xr"), logging.StreamHandler()
    if not progress_bar:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    level = log.level
    log.setLevel(logging.WARNING if progress_bar else logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _one_line(error: Exception) -> str:
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
    if not isinstance(error, _EXPLAINED):
        text = f"{type(error).__name__}: {text} (--traceback shows where)"
    if "undeclared fill value" in text:
        text += ". On the command line, pass the value to --nodata or --keep"
    return " ".join(text.split())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    given = parse(argv)
    try:
        with heeding_signals(), _logging(given.get("progress", sys.stderr.isatty())):
            from gccm_xr.cli import commands  # late, so that --help does not wait for xarray

            getattr(commands, given["command"])(given)
    except KeyboardInterrupt as stop:
        message = "terminated" if isinstance(stop, Terminated) else "interrupted"
        code = 128 + signal_of(stop)
    except Exception as error:
        if given.get("traceback"):
            raise
        message, code = f"error: {_one_line(error)}", 1
    else:
        return 0
    print(f"gccm-xr: {message}", file=sys.stderr)
    return code
