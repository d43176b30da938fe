"""The share of nearest neighbours that one more ring shows to be false."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import xarray as xr

from gccm_xr.analyses.call import check_whole_map, checked, provenance, stored, surveyed
from gccm_xr.data.embedding import Embedding
from gccm_xr.estimators.false_neighbours import FalseNeighbours
from gccm_xr.options import FalseNeighborOptions, Options
from gccm_xr.run import Runner
from gccm_xr.search.requests import Request, cross_map


def false_neighbors(
    ds: xr.Dataset, name: Hashable, options: Options, own: FalseNeighborOptions
) -> xr.Dataset:
    options = replace(options, average_distance=False)
    inputs, options = checked(ds, [name], [name], options, ["E", "false_share", "n_judged"])
    check_whole_map("false_neighbors", inputs)
    widest = replace(Embedding.of(options, name), stack=False)
    widest = replace(widest, E=own.E[-1] if own.E else inputs.deepest(widest, name))
    if widest.E < 2:
        raise ValueError("false_neighbors compares each E with E + 1, so E must reach at least 2")
    inputs.check(widest, name)
    maps = surveyed(inputs, {(name,): 1}, options)
    usable, tried = maps.usable([(name,)]), range(1, widest.E)

    def compute(runner: Runner) -> xr.Dataset:
        requests = {}
        for case in usable:
            widest_gap = own.spread * maps.spread(case.layers[name])
            for E in tried:
                how = replace(widest, E=E), FalseNeighbours(1, E, own.ratio, widest_gap)
                requests[case, E] = Request(case, name, name, *how, widest.reach)
        answers = runner.run(cross_map(maps, requests.values(), options))
        sums = {key: answers[request].sums() for key, request in requests.items()}
        counts = np.array(
            [[sums.get((case, E), (0, 0)) for E in tried] for case in maps.cases[name,]]
        )
        variables = {
            "false_share": maps.by_slice(FalseNeighbours.score(counts), "E"),
            "n_judged": maps.by_slice(counts[..., 1], "E"),
        }
        return xr.Dataset(variables, {"E": np.array(tried)} | maps.slice_coords)

    asked = {"variable": name, "E": widest.E, "ratio": own.ratio, "spread": own.spread}
    attrs = provenance("false_neighbors", maps, options, **asked) | {"variable": str(name)}
    usual = vars(FalseNeighborOptions()) | {"average_distance": False}
    return stored(attrs, compute, options, usual | {"E": None if own.E else widest.E})
