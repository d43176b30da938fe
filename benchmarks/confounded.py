"""Scenarios for calibrating `partial`: maps named cause and effect, and their controls."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import xarray as xr

from gccm_xr import simulate

Generator = np.random.Generator
OTHER_LINKS = ["square", "sine", "spill"]


def kind(rng: Generator, *kinds: str) -> str:
    return str(rng.choice(kinds or ["exp2", "exp4", "exp8"]))


def any_field(rng: Generator) -> xr.DataArray:
    return simulate.field((64, 64), kind(rng), seed=rng)


def chain(rng: Generator, links: list[str], direct: bool) -> xr.Dataset:
    options = {"link": kind(rng, *links), "cause": kind(rng), "noise": kind(rng)}
    strength = rng.uniform(0.3, 1) * direct
    ds = simulate.chain(**options, share=rng.uniform(0.4, 0.9), direct=strength, seed=rng)
    return ds.rename(mediator="control")


def driven(rng: Generator, direct: bool, skewed: bool = False) -> xr.Dataset:
    ds = simulate.common_driver(driver=kind(rng), noise=(kind(rng), kind(rng)), seed=rng)
    ds = ds.rename(a="cause", b="effect", driver="control")
    ds["effect"] = ds.effect + rng.uniform(0.3, 1) * direct * np.tanh(ds.cause)
    return np.exp(ds) if skewed else ds


def smoothly_driven(rng: Generator) -> xr.Dataset:
    smooth = kind(rng, "exp24", "gau6", "pow4")
    ds = simulate.common_driver(driver=smooth, noise=(smooth, smooth), seed=rng)
    return ds.rename(a="cause", b="effect", driver="control")


def several_drivers(rng: Generator, count: int, side: int, direct: bool = False) -> xr.Dataset:
    draw = partial(simulate.field, (side, side), kind(rng, "exp2", "exp8", "pow4"), seed=rng)
    controls = {f"control{i}": draw() for i in range(count)}
    shared = sum(np.tanh(1.5 * control) for control in controls.values()) / count**0.5
    ds = xr.Dataset({name: shared + draw() for name in ("cause", "effect")} | controls)
    return ds.assign(effect=ds.effect + rng.uniform(0.3, 1) * ds.cause) if direct else ds


def responses(
    rng: Generator, shared: xr.DataArray, *controls: xr.DataArray, direct: bool = False
) -> xr.Dataset:
    """Two noisy copies of what the controls do. A direct link passes on the cause's noise."""
    first, second = (rng.uniform(0.3, 0.8) * any_field(rng) for _ in range(2))
    maps = {
        "cause": shared + first,
        "effect": shared + second + rng.uniform(0.3, 1) * direct * first,
    }
    return xr.Dataset(maps | {f"control{i}": control for i, control in enumerate(controls)})


def gappy(rng: Generator, direct: bool = False) -> xr.Dataset:
    """The control also acts from the cells where the cause is missing."""
    control = any_field(rng)
    around = control.rolling(x=3, y=3, center=True, min_periods=1).mean()
    ds = responses(rng, around, control, direct=direct)
    return ds.assign(cause=ds.cause.where(rng.random(control.shape) > rng.uniform(0.2, 0.7)))


def added(rng: Generator, direct: bool = False) -> xr.Dataset:
    controls = [np.exp(any_field(rng)) for _ in range(rng.integers(2, 5))]
    return responses(rng, sum(controls), *controls, direct=direct)


def interacting(rng: Generator) -> xr.Dataset:
    """A product, or the lesser of two limiting factors."""
    controls = any_field(rng), any_field(rng)
    return responses(rng, rng.choice([np.multiply, np.minimum])(*controls), *controls)


def classes(rng: Generator, direct: bool = False) -> xr.Dataset:
    """Codes whose order says nothing of their effects, as of land cover."""
    count, smooth = rng.integers(5, 41), simulate.field((64, 64), "exp8", seed=rng)
    codes = np.quantile(smooth, np.arange(1, count) / count).searchsorted(smooth.values)
    effects = smooth.copy(data=rng.standard_normal(count)[codes])
    return responses(rng, effects, smooth.copy(data=codes), direct=direct)


def gated(rng: Generator, direct: bool = False) -> xr.Dataset:
    """Both maps are 0 where the control is below a threshold."""
    control = any_field(rng)
    ds, above = responses(rng, 0 * control, direct=direct), control > rng.uniform(-0.5, 0.5)
    return (np.exp(ds) * above).assign(control=control)


def scenarios() -> Iterator[tuple[str, Callable[[Generator], xr.Dataset]]]:
    yield "Indirect only: monotone chain", partial(chain, links=["tanh"], direct=False)
    yield "Indirect only: other chains", partial(chain, links=OTHER_LINKS, direct=False)
    yield "Indirect only: common driver", partial(driven, direct=False)
    yield "Indirect only: common driver, lognormal", partial(driven, direct=False, skewed=True)
    yield "Indirect only: common driver, very smooth", smoothly_driven
    yield "Indirect only: gaps in the cause", gappy
    yield "Indirect only: skewed drivers that add up", added
    yield "Indirect only: drivers that interact", interacting
    yield "Indirect only: class codes", classes
    yield "Indirect only: zero below a threshold", gated
    for count, side in (
        (1, 12),
        (2, 20),
        (3, 30),
        (1, 32),
        (2, 32),
        (4, 32),
        (8, 32),
        (6, 60),
        (12, 85),
    ):
        name = f"Indirect only: {count} driver{'s' * (count > 1)}, side {side}"
        yield name, partial(several_drivers, count=count, side=side)
    yield "Direct too: monotone chain", partial(chain, links=["tanh"], direct=True)
    yield "Direct too: chain", partial(chain, links=["tanh", *OTHER_LINKS], direct=True)
    yield "Direct too: common driver", partial(driven, direct=True)
    for count, side in (1, 32), (4, 32), (8, 32), (6, 60):
        name = f"Direct too: {count} driver{'s' * (count > 1)}, side {side}"
        yield name, partial(several_drivers, count=count, side=side, direct=True)
    yield "Direct too: gaps in the cause", partial(gappy, direct=True)
    yield "Direct too: skewed drivers that add up", partial(added, direct=True)
    yield "Direct too: class codes", partial(classes, direct=True)
    yield "Direct too: zero below a threshold", partial(gated, direct=True)
