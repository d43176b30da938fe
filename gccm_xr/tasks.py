"""Making Dask tasks. `dask.delayed` would optimise the graph of every input at each call."""

import itertools
import uuid
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import dask
from dask.array.core import slices_from_chunks
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, List, Task, TaskRef

_FAN_IN, _BLOCKS_AT_ONCE = 4, 20


def task(function: Callable[..., Any], *inputs: Any, **constants: Any) -> Delayed:
    """A call whose `inputs` may be other tasks, or lists of them."""
    needed: list[Any] = []

    def refer(value: Any) -> Any:
        if isinstance(value, Delayed):
            needed.append(value)
            return TaskRef(value.key)
        return List(list(map(refer, value))) if isinstance(value, list) else value

    key = f"{function.__name__.lstrip('_')}-{uuid.uuid4().hex}"
    node = Task(key, partial(function, **constants), *map(refer, inputs))
    return Delayed(key, HighLevelGraph.from_collections(key, {key: node}, needed))


def _constant(value: Any) -> Any:
    return value


def constant(value: Any) -> Delayed:
    """A value that many tasks share, and that travels once to each worker."""
    return task(_constant, value=value)


def reduce(combine: Callable[[list[Any]], Any], parts: Sequence[Delayed]) -> Delayed:
    """Combine in a tree of fixed shape, so that sums do not depend on the scheduler."""
    while len(parts) > 1:
        groups = range(0, len(parts), _FAN_IN)
        parts = [task(combine, list(parts[start : start + _FAN_IN])) for start in groups]
    return parts[0]


def packed[Item](
    items: Iterable[Item], size: Callable[[Item], float], most: float
) -> list[list[Item]]:
    """Consecutive items in groups of at most that size, or of one item. There is always a group."""
    groups: list[list[Item]] = [[]]
    filled = 0.0
    for item in items:
        if groups[-1] and filled + size(item) > most:
            groups.append([])
            filled = 0.0
        groups[-1].append(item)
        filled += size(item)
    return groups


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


def computed_blocks(array: Any) -> Iterator[tuple[tuple[slice, ...], Any]]:
    """Each region of a Dask array with its values, of which only a few are held at once."""
    blocks = zip(slices_from_chunks(array.chunks), array.to_delayed().flat, strict=True)
    for batch in itertools.batched(blocks, _BLOCKS_AT_ONCE, strict=False):
        regions, lazy = zip(*batch, strict=True)
        yield from zip(regions, dask.compute(*lazy), strict=True)


def persisted(arrays: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """Hold small Dask arrays where the tasks run, so that they are read and sent only once."""
    # Under new names: a notebook's last traceback holds them too, while their file may change.
    renamed = {
        name: array.map_blocks(_constant, name=f"kept-{uuid.uuid4().hex}", meta=array._meta)
        for name, array in arrays.items()
        if dask.is_dask_collection(array)
    }
    with warnings.catch_warnings():
        # Scattering would avoid this warning, but scattered data dies with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return {**arrays, **dict(zip(renamed, dask.persist(*renamed.values()), strict=True))}
