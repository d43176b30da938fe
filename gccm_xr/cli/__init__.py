"""The `gccm-xr` command: its logging and exit codes."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gccm_xr.cli.advice import for_the_shell
from gccm_xr.cli.parser import keywords_of, parse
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


def _one_line(error: Exception, command: str) -> str:
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
    if not isinstance(error, _EXPLAINED):
        text = f"{type(error).__name__}: {text} (--traceback shows where)"
    return for_the_shell(" ".join(text.split()), keywords_of(command))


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
        message, code = f"error: {_one_line(error, given['command'])}", 1
    else:
        return 0
    print(f"gccm-xr: {message}", file=sys.stderr)
    return code
