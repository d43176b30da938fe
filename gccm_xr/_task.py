"""Making one Dask task. `dask.delayed` would optimise the graph of every input at each call."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef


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
