"""A network as a graph of NetworkX."""

import networkx as nx
import numpy as np
import xarray as xr

_OF_EDGES = "sign slope slope_low slope_high q_value direction_support direction_basis"


def to_networkx(result: xr.Dataset) -> nx.DiGraph:
    if "direct" not in result:
        raise ValueError("this Dataset is not a network; call ds.gccm.network first")
    if others := [dim for dim in result.direct.dims if dim != "link" and result.sizes[dim] > 1]:
        raise ValueError(f"there is a network for each {others[0]!r}; choose one with .sel")
    names = ["link", "cause", "effect", "direct", "direction", *_OF_EDGES.split()]
    graph = nx.DiGraph()
    for row in zip(*(np.ravel(result[name]).tolist() for name in names), strict=True):
        link, cause, effect, direct, direction, *values = row
        graph.add_nodes_from((cause, effect))
        if direct and direction in (link, "undetermined"):
            attributes = dict(zip(_OF_EDGES.split(), values, strict=True))
            graph.add_edge(cause, effect, directed=direction == link, **attributes)
    return graph
