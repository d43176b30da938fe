"""The `gccm-xr` command as a process: its log, its signals and its exit codes."""

import _thread
import logging
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from gccm_xr.cli.parser import CLUSTER, READING, VARIABLES, parse
from gccm_xr.cli.words import for_the_shell
from gccm_xr.options import KEYWORDS
from gccm_xr.secrets import redacted

_EXPLAINED = (OSError, ValueError, TypeError, KeyError, ImportError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    given = parse(argv)
    try:
        with _heeding_signals(), _logging(given.get("progress", sys.stderr.isatty())):
            from gccm_xr.cli.commands import analyse, demo, report  # --help need not wait for them

            {"demo": demo, "report": report}.get(given["command"], analyse)(given)
        return 0
    except KeyboardInterrupt as stop:
        message = "terminated" if _signal_of(stop) == signal.SIGTERM else "interrupted"
        code = 128 + _signal_of(stop)
    except Exception as error:
        if given.get("traceback"):
            raise
        message, code = f"error: {_one_line(error, given['command'])}", 1
    print(f"gccm-xr: {message}", file=sys.stderr)
    return code


def _one_line(error: Exception, command: str) -> str:
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
    if not isinstance(error, _EXPLAINED):
        text = f"{type(error).__name__}: {text} (--traceback shows where)"
    # The advice of `report` is about the analysis that made its store.
    keywords = {*VARIABLES, *READING, *CLUSTER, *KEYWORDS.get(command, ["overwrite"])}
    return for_the_shell(redacted(" ".join(text.split())), keywords)


@contextmanager
def _logging(progress_bar: bool) -> Iterator[None]:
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


def _signal_of(stop: KeyboardInterrupt) -> signal.Signals:
    return signal.SIGTERM if signal.SIGTERM in stop.args else signal.SIGINT


@contextmanager
def _heeding_signals() -> Iterator[None]:
    """SIGTERM unwinds the command as Ctrl-C does, so that local workers end too."""

    def on_sigterm(*_: object) -> None:
        raise KeyboardInterrupt(signal.SIGTERM)

    def on_dropped(dropped: sys.UnraisableHookArgs) -> None:
        """Python drops what a finalizer or a collector's callback raises, so signal again."""
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            retry = threading.Timer(0.05, _thread.interrupt_main, [_signal_of(dropped.exc_value)])
            afterwards.callback(retry.cancel)
            retry.start()
        else:
            usual_hook(dropped)

    with ExitStack() as afterwards:
        usual_hook, sys.unraisablehook = sys.unraisablehook, on_dropped
        afterwards.callback(setattr, sys, "unraisablehook", usual_hook)
        usual_handler = signal.signal(signal.SIGTERM, on_sigterm)
        afterwards.callback(signal.signal, signal.SIGTERM, usual_handler)
        yield
