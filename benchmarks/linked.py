"""Scenarios for measuring the link test's power: maps named cause and effect."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.unrelated import opened
from gccm_xr import simulate


def static(link: str | list[str], rng: np.random.Generator, noisy: bool = False) -> xr.Dataset:
    kinds = ["exp2", "exp4", "exp8"]
    return simulate.static(
        link=str(rng.choice(np.atleast_1d(link))),
        cause=str(rng.choice(kinds)),
        noise=str(rng.choice(kinds)),
        share=rng.uniform(0.2, 0.9),
        cause_noise=rng.uniform(0.3, 1) * noisy,
        seed=rng,
    )


def planted(layer: xr.DataArray, rng: np.random.Generator) -> xr.Dataset:
    """A real, very smooth cause, and an effect that adds smooth noise to it."""
    noise = simulate.field(layer.shape, str(rng.choice(["exp24", "pow3"])), seed=rng).values
    return xr.Dataset(
        {"cause": layer, "effect": rng.uniform(0.5, 1.5) * layer / layer.std() + noise}
    )


def linked_scenarios(data: Path | None) -> Iterator[tuple[str, Callable[..., xr.Dataset]]]:
    yield "Monotone", partial(static, "tanh")
    yield "Spillover", partial(static, "spill")
    yield "Non-monotone", partial(static, ["square", "sine"])
    yield "Noisy cause", partial(static, "tanh", noisy=True)
    yield (
        "Logistic lattice",
        lambda rng: simulate.logistic_lattice(
            coupling=rng.uniform(0.1, 0.4), dispersal=tuple(rng.uniform(0.1, 0.7, 2)), seed=rng
        ),
    )
    yield (
        "Reaction-diffusion",
        lambda rng: simulate.reaction_diffusion(
            coupling=rng.uniform(0.1, 0.4),
            diffusion=tuple(0.07 * (3 / 0.07) ** rng.random(2)),
            seed=rng,
        ),
    )
    yield (
        "Common driver (no direct link)",
        lambda rng: simulate.common_driver(seed=rng).rename(a="cause", b="effect"),
    )
    if data:
        yield "Planted on real precipitation", partial(planted, opened(data / "npp_30km.tif").pre)
