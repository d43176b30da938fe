"""Train the direction model on simulated mechanisms, and write gccm_xr/inference/direction.npz.

    .venv/bin/python scripts/train_direction.py DATA [--pairs 100000] [--seed 0]

The rasters under DATA, the folder of third-party data, lend textures. No real pair's direction is
read. It needs the dev extra.
"""

import argparse
import itertools
import multiprocessing
from dataclasses import replace
from functools import cache, partial
from multiprocessing.pool import Pool
from pathlib import Path

import autograd
import autograd.numpy as anp
import numpy as np
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

import gccm_xr
from gccm_xr.inference.bands import Bands
from gccm_xr.inference.clues import CLUES, clues
from gccm_xr.inference.direction import MODEL, Model, scores
from gccm_xr.simulate.mechanisms import Mechanisms

UNDIRECTED_SHARE = 0.2
_PAIRS_A_LAYOUT = 10
_RELIEF_EVERY = 20  # layouts
# The jitter is more than simulated pairs need, since real maps are unlike any of them.
_NETWORKS, _WIDTHS = 4, (96, 48)
_EPOCHS, _BATCH, _RATE, _DECAY, _JITTER = 25, 256, 3e-3, 0.2, 0.25
_LEFT_OUT = np.array([0.05, 0.05, 0.05, 0.05, 0.3])  # the chance for each of the clues


@cache
def textures(data: Path) -> list[np.ndarray]:
    paths = [*sorted(data.glob("pairs/*.tif")), data / "npp.tif"]
    return [v.values.astype(float) for p in paths for v in gccm_xr.open_dataset(p).values()]


def raster(rng: np.random.Generator) -> tuple:
    """The shape to simulate, the units' places, and what reads a map at them."""
    side = round(24 * (100 / 24) ** rng.random())
    maps = Mechanisms((side, side), rng)
    kept = np.ones(maps.shape, bool)
    if maps.chance(0.35):
        cover = maps.matern(0.5, 30)
        kept = cover > np.quantile(cover, rng.uniform(0.02, 0.6))
    return maps.shape, np.argwhere(kept).astype(float), lambda values: values[kept]


def scattered(rng: np.random.Generator) -> tuple:
    """Points, which are often clustered; or the polygons around them."""
    count = round(110 * (3000 / 110) ** rng.random() ** 1.3)
    maps = Mechanisms((side := int(np.clip(count**0.5 * rng.uniform(2, 5), 48, 110)), side), rng)
    density = np.exp(rng.uniform(0, 1.5) * maps.matern(3, 30)).ravel()
    cells = rng.choice(density.size, count, replace=False, p=density / density.sum())
    places = np.indices(maps.shape).reshape(2, -1).T
    xy = places[cells] + rng.uniform(-0.5, 0.5, (count, 2))
    if maps.chance(0.8):
        return maps.shape, xy, lambda values: values.ravel()[cells]
    polygon = KDTree(places[cells]).query(places)[1]
    return (
        maps.shape,
        xy,
        lambda values: np.bincount(polygon, values.ravel()) / np.bincount(polygon),
    )


def sparse_sample(rng: np.random.Generator) -> tuple:
    """The sample of a map so large that neighbours in it are hardly alike."""
    shape, xy, read = raster(rng)
    return shape, rng.random(xy.shape), read


def examples(data: Path, seed: int, layout: int) -> list[tuple[np.ndarray, bool]]:
    """On one layout, the clues of some pairs, and whether the first map drives the second."""
    rng, found = np.random.default_rng([seed, layout]), []
    shape, xy, read = rng.choice([raster, scattered, sparse_sample], p=[0.55, 0.4, 0.05])(rng)
    maps, bands = Mechanisms(shape, rng, textures(data)), Bands(xy)
    causal = maps.directed if layout % _RELIEF_EVERY else maps.relief
    with threadpool_limits(1):
        while len(found) < _PAIRS_A_LAYOUT:
            directed = not maps.chance(UNDIRECTED_SHARE)
            pair = [read(values) for values in (causal if directed else maps.undirected)()]
            if min(len(np.unique(values)) for values in pair) > 1:
                found.append((np.hstack(clues(bands, *pair)), directed))
    return found


def untrained(statistics: np.ndarray) -> Model:
    """The scaling of (pair, way, statistic)."""
    low, high = np.quantile(statistics, [0.001, 0.999], axis=(0, 1))
    within = statistics.clip(low, high)
    centre, spread = within.mean(axis=(0, 1)), within.std(axis=(0, 1)) + 1e-6
    gap_spread = (within[:, 0] - within[:, 1]).std(axis=0) + 0.05 * spread
    model = Model(low, high, centre, spread, gap_spread, np.array(0))
    return replace(model, most_strays=np.quantile(model.strays(statistics), 0.995))


def loss(layers: list, inputs: np.ndarray, directed: np.ndarray) -> float:
    forward, reverse = (scores(layers, way) for way in inputs)
    own, other, neither = forward[:, 0], reverse[:, 0], forward[:, 1] + reverse[:, 1]
    total = anp.logaddexp(anp.logaddexp(own, other), neither)
    return anp.mean(total - anp.where(directed, own, neither))


def network(
    model: Model, statistics: np.ndarray, directed: np.ndarray, clue: np.ndarray, seed: list[int]
) -> list[np.ndarray]:
    """Adam with weight decay. Clues are left out at random, so that any set can be asked."""
    rng, layers = np.random.default_rng(seed), []
    for size in itertools.pairwise([2 * len(clue), *_WIDTHS, 2]):
        layers += [rng.standard_normal(size) / size[0] ** 0.5, np.zeros((1, size[1]))]
    moments = [np.zeros((2, *layer.shape)) for layer in layers]
    steps = _EPOCHS * len(statistics) // _BATCH
    with threadpool_limits(1):
        for step in range(1, steps + 1):
            rows = rng.integers(len(statistics), size=_BATCH)
            heeded = (rng.random((_BATCH, len(CLUES))) >= _LEFT_OUT)[:, clue]
            inputs = model.inputs(statistics[rows], heeded)
            inputs += _JITTER * rng.standard_normal(inputs.shape, np.float32)
            slopes = autograd.grad(loss)(layers, inputs, directed[rows])
            rate = _RATE * (1 - step / steps) * min(1, step / 100)
            for layer, (mean, square), slope in zip(layers, moments, slopes, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope * slope - square)
                layer -= rate * (
                    mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + _DECAY * layer
                )
    return layers


def train(pool: Pool, statistics: np.ndarray, directed: np.ndarray, seed: int) -> None:
    rng, model = np.random.default_rng(seed), untrained(statistics)
    sizes = [each.shape[1] for each in clues(Bands(rng.random((50, 2))), *rng.random((2, 50)))]
    one = partial(network, model, statistics, directed, np.repeat(range(len(CLUES)), sizes))
    networks = pool.map(one, [[seed, number] for number in range(_NETWORKS)])
    layers = [np.array(same, np.float16) for same in zip(*networks, strict=True)]
    np.savez(MODEL, *layers, **{name: v for name, v in vars(model).items() if name != "layers"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with multiprocessing.Pool() as pool:
        layouts = range(args.pairs // _PAIRS_A_LAYOUT)
        found = pool.map(partial(examples, args.data, args.seed), layouts, 5)
        statistics, directed = zip(*itertools.chain(*found), strict=True)
        train(pool, np.array(statistics, np.float32), np.array(directed), args.seed)


if __name__ == "__main__":
    main()
