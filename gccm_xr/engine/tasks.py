"""Building and running Dask tasks: on threads, or on the active `distributed` client."""

import logging
import threading
import uuid
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import dask
import dask.array as da
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from gccm_xr._task import task

Key = TypeVar("Key", bound=Hashable)
log = logging.getLogger("gccm_xr")
_FAN_IN = 4
_QUIET_SECONDS = 1.0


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


def reduce(combine: Callable[[list[Any]], Any], parts: Sequence[Delayed]) -> Delayed:
    """Combine in a tree of fixed shape, so that sums do not depend on the scheduler."""
    while len(parts) > 1:
        groups = range(0, len(parts), _FAN_IN)
        parts = [task(combine, list(parts[start : start + _FAN_IN])) for start in groups]
    return parts[0]


def apart(items: Sequence[Delayed]) -> list[Delayed]:
    """The same computations under new keys, so that they share no results with the originals.

    `dask.graph_manipulation.clone` has this purpose, but breaks graphs that slice or rechunk.
    """
    graph = dict(HighLevelGraph.merge(*(item.dask for item in items)))
    nodes = {key: node for key, node in graph.items() if isinstance(node, Task | Alias)}
    if any(type(node) not in (Task, Alias) for node in nodes.values()):
        return list(items)  # a shuffle between workers cannot be repeated
    name = f"apart-{uuid.uuid4().hex}"
    keys: dict[Any, Any] = {key: (name, number) for number, key in enumerate(nodes)}
    graph |= {keys[key]: node.substitute(keys, keys[key]) for key, node in nodes.items()}
    layer = HighLevelGraph.from_collections(name, graph)
    return [Delayed(keys.get(item.key, item.key), layer, layer=name) for item in items]


def _same(chunk: Any) -> Any:
    return chunk


def keep(*collections: Any) -> tuple[Any, ...]:
    """Hold small inputs where the tasks run, so that they are read and sent only once."""
    # Under new names: a notebook's last traceback holds them too, while their file may change.
    collections = tuple(
        lazy.map_blocks(_same, name=f"kept-{uuid.uuid4().hex}", meta=lazy._meta)
        if isinstance(lazy, da.Array)
        else lazy
        for lazy in collections
    )
    with warnings.catch_warnings():
        # Scattering would avoid this warning, but scattered data dies with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return dask.persist(*collections)


def _tick(result: Any) -> None:
    """Depend on a step, to tell that it is done without fetching or holding its result."""


def run(
    label: str,
    tasks: Mapping[Key, Delayed],
    progress: bool,
    steps: Sequence[Delayed] = (),
    on_result: Callable[[Key, Any], None] | None = None,
) -> dict[Key, Any]:
    """Compute tasks in one graph, calling `on_result` as each ends. `steps` refine the progress."""
    if not tasks:
        return {}
    wanted = [*tasks.values(), *(task(_tick, step) for step in steps)]
    names = {item.key: name for name, item in tasks.items()}
    waiting = {item.key for item in wanted}
    results: dict[Key, Any] = {}
    log.info("%s: started", label)
    bar = tqdm(
        desc=label, total=len(wanted), disable=not progress, delay=_QUIET_SECONDS, leave=False
    )

    def finish(key: Hashable, result: Any, *_: Any) -> None:
        if key not in waiting:
            return
        waiting.remove(key)
        if key in names:
            results[names[key]] = result
            if on_result:
                on_result(names[key], result)
        bar.update()
        done = len(wanted) - len(waiting)
        if done * 10 // len(wanted) > (done - 1) * 10 // len(wanted) and len(wanted) >= 10:
            log.info("%s: %d%%", label, 100 * done // len(wanted))

    client = getattr(get_scheduler(), "__self__", None)
    with bar:
        if hasattr(client, "scheduler_info"):
            _run_on_cluster(client, wanted, finish)
        else:
            # Callbacks that are passed in, not registered, leave other threads' graphs alone.
            callbacks = [*Callback.active, (None, None, None, finish, None)]
            with _one_blas_thread:
                dask.compute(*wanted, optimize_graph=False, callbacks=callbacks)
    return {name: results[name] for name in tasks}


def _run_on_cluster(client: Any, wanted: list[Delayed], finish: Callable[..., None]) -> None:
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
