"""Families of mechanisms that the direction model was not trained on. Each draws a pair."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage, signal
from scipy.special import expit

from benchmarks.linked import linked_scenarios
from gccm_xr import simulate
from gccm_xr.simulate.fields import mix, standardize

Generator = np.random.Generator
Family = Callable[[Generator], tuple[np.ndarray, np.ndarray]]
SIDE = (64, 64)


def field(rng: Generator) -> np.ndarray:
    kind = str(rng.choice(["exp2", "exp4", "exp8", "exp24", "pow3"]))
    return simulate.field(SIDE, kind, seed=rng).values


def noisy(response: np.ndarray, rng: Generator) -> np.ndarray:
    return mix(standardize(response), field(rng), rng.uniform(0.3, 0.9))


def static(respond: Callable[[np.ndarray, Generator], np.ndarray], rng: Generator) -> tuple:
    cause = field(rng)
    return cause, noisy(respond(cause, rng), rng)


def plume(cause: np.ndarray, rng: Generator) -> np.ndarray:
    return signal.lfilter([1], [1, -rng.uniform(0.3, 0.8)], np.exp(cause / 2))


def steps(cause: np.ndarray, rng: Generator) -> np.ndarray:
    return np.digitize(cause, np.sort(rng.normal(0, 0.8, 3))) * 1.0


def presence(rng: Generator) -> tuple:
    """The share of ten visits on which a species is seen."""
    cause = field(rng)
    return cause, rng.binomial(10, expit(2 * noisy(cause, rng) - 1)) / 10


def ricker(rng: Generator) -> tuple:
    (cause, effect), growth = rng.uniform(0.5, 1.5, (2, *SIDE)), rng.uniform(2.8, 3.3, 2)
    coupling, moved = rng.uniform(0.2, 0.6), rng.uniform(0.1, 0.5, 2)
    for _ in range(100):
        effect = effect * np.exp(growth[1] * (1 - effect) - coupling * cause)
        cause = cause * np.exp(growth[0] * (1 - cause))
        cause += moved[0] * (ndimage.uniform_filter(cause, 3) - cause)
        effect += moved[1] * (ndimage.uniform_filter(effect, 3) - effect)
    return cause, effect


def tents(rng: Generator) -> tuple:
    (cause, effect), slope = rng.random((2, *SIDE)), rng.uniform(1.7, 1.99, 2)
    coupling, moved = rng.uniform(0.1, 0.4), rng.uniform(0.1, 0.5, 2)
    for _ in range(60):
        cause, effect = slope[:, None, None] * (0.5 - np.abs(np.array([cause, effect]) - 0.5))
        effect += coupling * (cause - effect)
        cause += moved[0] * (ndimage.uniform_filter(cause, 3) - cause)
        effect += moved[1] * (ndimage.uniform_filter(effect, 3) - effect)
    return cause, effect


def epidemic(rng: Generator) -> tuple:
    """The share of hosts reached by an infection that spreads faster where they are many."""
    hosts, reached = np.exp(field(rng) / 2), np.zeros(SIDE)
    ill = 0.05 * (rng.random(SIDE) < 0.02)
    for _ in range(rng.integers(10, 30)):
        exposure = hosts * ndimage.gaussian_filter(ill, 1.5) * rng.gamma(4, 0.2, SIDE)
        new = (1 - reached) * -np.expm1(-exposure)
        reached, ill = reached + new, 0.6 * ill + new
    return hosts, reached


def forced(rng: Generator, feedback: bool = False) -> tuple:
    """Two diffusing fields under random forcing, such as weather and soil moisture."""
    cause, effect = np.zeros((2, *SIDE))
    memory, reach = rng.uniform(0.5, 0.9, 2), rng.uniform(0.5, 1.5, 2)
    coupling = rng.uniform(0.3, 1)
    for _ in range(30):
        push = coupling * np.tanh([feedback * effect, cause]) + rng.standard_normal((2, *SIDE))
        cause = memory[0] * ndimage.gaussian_filter(cause, reach[0]) + push[0]
        effect = memory[1] * ndimage.gaussian_filter(effect, reach[1]) + push[1]
    return cause, effect


def regrowth(rng: Generator) -> tuple:
    """Vegetation that grows to what the rain allows, spreads, and is set back by fires."""
    rain, cover = np.exp(field(rng) / 2), np.ones(SIDE)
    for _ in range(20):
        cover += 0.3 * cover * (1 - cover / rain).clip(-1) + 0.1 * ndimage.laplace(cover)
        cover *= np.where(field(rng) > 1.6, 0.5, 1)
    return rain, cover


def river(rng: Generator) -> tuple:
    """A tracer that is carried along, decays and gains from steady sources and random ones."""
    sources, tracer, decay = np.exp(field(rng) / 2), np.zeros(SIDE), rng.uniform(0.3, 0.7)
    for _ in range(12):
        carried = (tracer + ndimage.shift(tracer, (0, 1), order=0, mode="nearest")) / 2
        tracer = decay * carried + sources + 0.6 * field(rng)
    return sources, tracer


def two_drivers(rng: Generator) -> tuple:
    first, second = field(rng), field(rng)
    return tuple(noisy(first + rng.uniform(0.3, 1) * np.tanh(second), rng) for _ in range(2))


def common_driver(rng: Generator) -> tuple:
    driver, *noise = map(str, rng.choice(["exp2", "exp4", "exp8"], 3))
    ds = simulate.common_driver(driver=driver, noise=tuple(noise), seed=rng)
    return ds.a.values, ds.b.values


def of_dataset(make: Callable, rng: Generator) -> tuple:
    ds = make(rng)
    return ds.cause.values, ds.effect.values


KEPT_OUT: dict[str, Family] = {
    "The lesser of two factors": partial(static, lambda x, rng: np.minimum(x, field(rng))),
    "A product of two factors": partial(static, lambda x, rng: np.exp((x + field(rng) / 2) / 2)),
    "Steps": partial(static, steps),
    "Height and shade": partial(static, lambda x, rng: np.tanh(x + np.gradient(x, axis=0))),
    "Presence on ten visits": presence,
    "Tent-map lattice": tents,
    "An epidemic among hosts": epidemic,
    "Regrowth after fires": regrowth,
    "A tracer in a current": river,
}
# These were not trained on either, but resemble some that were.
FAMILIAR: dict[str, Family] = {
    name: partial(of_dataset, make) for name, make in linked_scenarios(None) if "driver" not in name
} | {"A plume downwind": partial(static, plume), "Ricker lattice": ricker, "Forced fields": forced}
UNDIRECTED: dict[str, Family] = {
    "A hidden driver": common_driver,
    "Two hidden drivers": two_drivers,
    "Equal feedback": partial(forced, feedback=True),
}
