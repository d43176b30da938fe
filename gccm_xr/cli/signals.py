"""Stopping a command: Ctrl-C and SIGTERM both unwind it, so that local workers end too."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_SECONDS = 0.05


class Terminated(KeyboardInterrupt):
    """SIGTERM."""


def signal_of(stop: KeyboardInterrupt) -> signal.Signals:
    return signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT


def _terminate(*_: object) -> None:
    raise Terminated


@contextmanager
def heeding_signals() -> Iterator[None]:
    retries: list[threading.Timer] = []

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops what a finalizer or a collector's callback raises, so signal again."""
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            number = signal_of(dropped.exc_value)
            retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [number]))
            retries[-1].start()
        else:
            report(dropped)

    report, sys.unraisablehook = sys.unraisablehook, on_dropped
    on_sigterm = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        for retry in retries:
            retry.cancel()
        signal.signal(signal.SIGTERM, on_sigterm)
        sys.unraisablehook = report
