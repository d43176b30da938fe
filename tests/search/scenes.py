"""Random awkward maps and settings, with what the oracle makes of them."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from hypothesis import assume
from hypothesis import strategies as st
from scipy import sparse

from tests import oracle


@dataclass
class Scene:
    ds: xr.Dataset
    options: dict
    cause: np.ndarray
    states: list
    distance: np.ndarray
    steps: np.ndarray
    lib: np.ndarray
    pred: np.ndarray

    def predictions(self, library):
        rule = self.options["k"], self.options["exclusion"]
        return oracle.predict(self.distance, self.steps, self.cause, library, self.pred, *rule)

    def rho(self, library):
        return oracle.rho(self.predictions(library), self.cause[self.pred])


def _either(*values):
    return st.sampled_from(values)


def _one_way_graph(rng, n):
    """Up to three neighbours close by in row order, so that it has depth, islands and parts."""
    units = np.repeat(np.arange(n), rng.choice(4, n, p=[0.1, 0.2, 0.35, 0.35]))
    others = (units + rng.choice([-3, -2, -1, 1, 2, 3], len(units))) % n
    return sparse.csr_array((np.ones(len(units), bool), (units, others)), shape=(n, n))


@st.composite
def scenes(draw, raster=None, zoom=1):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    raster = draw(st.booleans()) if raster is None else raster
    shape = tuple(rng.integers(8, 14, 2) * zoom) if raster else (rng.integers(60, 130) * zoom**2,)
    n = np.prod(shape)
    cause = rng.normal(size=n)
    effect = draw(
        _either(
            cause + rng.normal(size=n),
            rng.integers(0, 3, n) * 0.1,
            (rng.random(n) < 0.15) * rng.integers(1, 9, n) * 1.0,
        )
    )
    for layer in cause, effect:
        layer[rng.random(n) < draw(_either(0, 0.1, 0.35))] = np.nan
    options = {
        "E": draw(st.integers(1, 3)),
        "tau": draw(st.integers(1, 2)),
        "k": draw(_either(1, 2, 5, 9)),
        "focal": draw(st.booleans()),
        "metric": draw(_either("euclidean", "manhattan")),
        "average_distance": draw(st.booleans()),
        "detrend": draw(st.booleans()),
        "exclusion": draw(st.integers(0, 2)),
        "lib": rng.random(shape) < draw(_either(1, 0.7)),
        "pred": rng.random(shape) < 25 / n,
    }
    valid = np.isfinite(cause + effect)
    lib, pred = (np.flatnonzero(valid & options[name].ravel()) for name in ("lib", "pred"))
    assume(len(lib) > 15 and len(pred) > 4 and np.ptp(effect[valid]) > 0)

    dims = ("y", "x") if raster else ("unit",)
    ds = xr.Dataset({"a": (dims, cause.reshape(shape)), "b": (dims, effect.reshape(shape))})
    places = oracle.cells(shape) if raster else rng.random((n, 2))
    if options["detrend"]:
        cause, effect = oracle.detrend(cause, places), oracle.detrend(effect, places)
    rings = oracle.orders(options["E"], options["tau"], options["focal"])
    stack = raster and draw(st.booleans())
    if raster:
        directions = draw(st.none() | st.lists(_either(*oracle.SIGNS), min_size=1, unique=True))
        options |= {"stack": stack, "directions": directions}
        steps = oracle.grid_steps(shape)
        states = oracle.grid_states(effect.reshape(shape), rings, stack, directions)
    else:
        ds = ds.assign_coords(x=("unit", places[:, 0]), y=("unit", places[:, 1]))
        options["graph"] = _one_way_graph(rng, n)
        steps = oracle.graph_steps(options["graph"])
        assume((steps == rings[-1]).any())
        states = oracle.graph_states(effect, steps, rings)
    distance = oracle.distances(states, pred, options["metric"], options["average_distance"], stack)
    return Scene(ds, options, cause, states, distance, steps, lib, pred)
