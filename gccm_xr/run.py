"""Running tasks, on threads or on the active `distributed` client, with progress and checkpoints.

Work that needs several passes over the data is a generator, called `Steps` here. It yields the
named pieces of a pass and receives their values: ``values = yield pieces``. That lets `together`
put the pieces of independent work into the same passes.
"""

import logging
import threading
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import dask
import numpy as np
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.utils import parse_bytes
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from gccm_xr.secrets import keeping_secrets
from gccm_xr.tasks import constant, packed, task

log = logging.getLogger("gccm_xr")
_QUIET_SECONDS = 1.0
SURVEY, SAMPLES, LIBRARIES = "survey", "predicted units", "libraries"
LARGE_LIBRARIES, TESTS, SLOPES = "large libraries", "tests", "slopes"
_SAVED = LIBRARIES, LARGE_LIBRARIES, TESTS, SLOPES

Arrays = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Piece:
    """One value to compute. Those of some stages are `Arrays`, which a store saves and resumes."""

    build: Callable[[], tuple[Delayed, Sequence[Delayed]]]  # the value, and steps towards it
    stage: str = LIBRARIES
    load: float = 0.0  # its share of the memory of one pass
    kept: bool = False  # whether its value stays with the workers, and arrives as a finished task


type Steps[Result] = Generator[Mapping[Any, Piece], Mapping[Any, Any], Result]


def values_of(tasks: Mapping[Any, Delayed], stage: str = LIBRARIES) -> Steps[Mapping[Any, Any]]:
    """One pass that computes tasks which are built already."""
    return (yield {name: Piece(partial(_built, value), stage) for name, value in tasks.items()})


def kept(value: Delayed) -> Steps[Delayed]:
    """One pass that computes a task and holds its value where tasks run, for later passes."""
    done = yield {"kept": Piece(partial(_built, value), SAMPLES, kept=True)}
    return done["kept"]


def _built(value: Delayed) -> tuple[Delayed, Sequence[Delayed]]:
    return value, ()


def together(*work: Steps[Any]) -> Steps[list[Any]]:
    """Advance several `Steps` in the same passes, and return the result of each."""
    results: dict[int, Any] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(work)))
    while True:
        asked = {}
        for i, reply in replies.items():
            try:
                asked[i] = work[i].send(reply)
            except StopIteration as done:
                results[i] = done.value
        if not asked:
            return [results[i] for i in range(len(work))]
        values = yield {(i, name): asked[i][name] for i in asked for name in asked[i]}
        replies = {i: {name: values[i, name] for name in asked[i]} for i in asked}


def memory_share(share: float) -> float:
    """Bytes of a worker thread's memory. They decide how work is cut, but no result."""
    return share * parse_bytes(dask.config.get("gccm-xr.memory", "1.5GB"))


class Checkpoints(Protocol):
    """Somewhere to keep finished pieces."""

    def saved(self) -> Mapping[str, Arrays]: ...

    def save(self, name: str, result: Arrays) -> None: ...


@dataclass(frozen=True)
class Runner:
    """Named tasks in, values out."""

    progress: bool = False
    checkpoints: Checkpoints | None = None

    @keeping_secrets()
    def run[Result](self, steps: Steps[Result], label: str = "search") -> Result:
        """`label` tells the saved pieces of one call's runs apart."""
        values: Any = None
        passes = 0
        while True:
            try:
                pieces = steps.send(values)
            except StopIteration as done:
                return done.value
            values = self._values(pieces, f"{label}-{memory_share(1):.0f}-{passes}")
            passes += 1

    def _values(self, pieces: Mapping[Any, Piece], label: str) -> dict[Any, Any]:
        store, values = self.checkpoints, {}
        to_save = [name for name in pieces if pieces[name].stage in _SAVED]
        files = {name: f"{label}-{number}" for number, name in enumerate(to_save)}
        if store and files:
            saved = store.saved()
            values = {name: saved[file] for name, file in files.items() if file in saved}
        if values:
            log.info("resuming: %d of %d pieces are done", len(values), len(pieces))

        def save(name: Hashable, value: Any) -> None:
            if store and name in files:
                store.save(files[name], value)

        missing = [name for name in pieces if name not in values]
        for stage in dict.fromkeys(pieces[name].stage for name in missing):
            names = [name for name in missing if pieces[name].stage == stage]
            for one_pass in packed(names, lambda name: pieces[name].load, 1):
                some = {name: pieces[name] for name in one_pass}
                values |= _compute(stage, some, self.progress, save)
        return values


def _tick(result: Any) -> None:
    """Depend on a step, to tell that it is done without fetching or holding its result."""


def _compute(
    stage: str, pieces: Mapping[Any, Piece], progress: bool, save: Callable[[Any, Any], None]
) -> dict[Any, Any]:
    """Compute pieces in one graph, saving each as it ends."""
    built = {name: piece.build() for name, piece in pieces.items()}
    client = getattr(get_scheduler(), "__self__", None)
    on_cluster = hasattr(client, "scheduler_info")
    held = {name: built[name][0] for name, piece in pieces.items() if piece.kept}
    if held and on_cluster:
        held = dict(zip(held, dask.persist(*held.values(), optimize_graph=False), strict=True))
        built |= {name: (task(_tick, value), ()) for name, value in held.items()}
    names = {value.key: name for name, (value, _) in built.items()}
    wanted = {value.key: value for value, _ in built.values()}
    ticks = [task(_tick, step) for _, steps in built.values() for step in steps]
    wanted |= {tick.key: tick for tick in ticks}
    done: dict[Hashable, Any] = {}
    log.info("%s: started", stage)
    bar = tqdm(
        desc=stage, total=len(wanted), disable=not progress, delay=_QUIET_SECONDS, leave=False
    )

    def finish(key: Hashable, value: Any, *_: Any) -> None:
        if key not in wanted or key in done:
            return
        done[key] = value
        if key in names:
            save(names[key], value)
        bar.update()
        tenths, tenths_before = (10 * n // len(wanted) for n in (len(done), len(done) - 1))
        if tenths > tenths_before and len(wanted) >= 10:
            log.info("%s: %d%%", stage, 100 * len(done) // len(wanted))

    with bar:
        if on_cluster:
            _compute_on_cluster(client, list(wanted.values()), finish)
        else:
            # Callbacks that are passed in, not registered, leave other threads' graphs alone.
            callbacks = [*Callback.active, (None, None, None, finish, None)]
            with _one_blas_thread:
                dask.compute(*wanted.values(), optimize_graph=False, callbacks=callbacks)
    values = {name: done[value.key] for name, (value, _) in built.items()}
    return values | {name: held[name] if on_cluster else constant(values[name]) for name in held}


def _compute_on_cluster(client: Any, wanted: list[Delayed], finish: Callable[..., None]) -> None:
    from distributed import as_completed

    futures = client.compute(wanted, optimize_graph=False)
    keys = {future.key: item.key for future, item in zip(futures, wanted, strict=True)}
    try:
        for batch in as_completed(futures, loop=client.loop).batches():
            for future, result in zip(batch, client.gather(batch), strict=True):
                finish(keys[future.key], result)
                future.release()
    finally:
        client.cancel(futures)


class _OneBlasThread:
    """Dask owns the parallelism. The limit is process-wide, so overlapping calls share it."""

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._pools = cache(ThreadpoolController)

    def __enter__(self) -> None:
        with self._lock:
            self._calls += 1
            if self._calls == 1:
                self._limit = self._pools().limit(limits=1, user_api="blas")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()
