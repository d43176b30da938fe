"""Several maps, and the causal links between them."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy import ndimage

from gccm_xr.simulate.fields import RandomMaps, Seed, Shape, as_dataset, mix, standardize

_RESPONSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": lambda cause: np.tanh(1.5 * cause),
    "spill": lambda cause: ndimage.gaussian_filter(np.tanh(1.5 * cause), sigma=2),
    "square": lambda cause: cause**2,
    "sine": lambda cause: np.sin(2.5 * cause),
}


def independent(
    shape: Shape = (64, 64), kinds: str | tuple[str, str] = "exp8", *, seed: Seed = 0
) -> xr.Dataset:
    """Draw two unrelated maps, ``a`` and ``b``, between which any link found is false.

    Parameters
    ----------
    kinds : str or (str, str)
        The `field` kind of both maps, or of each.
    """
    maps = RandomMaps(shape, seed)
    a, b = map(maps.draw, _pair("kinds", kinds))
    return as_dataset("none", a=a, b=b)


def static(
    shape: Shape = (64, 64),
    *,
    link: str = "tanh",
    cause: str = "exp8",
    noise: str = "exp2",
    share: float = 0.5,
    cause_noise: float = 0.0,
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw an ``effect`` that is a function of its ``cause``, plus noise.

    effect = sqrt(share) * f(cause) + sqrt(1 - share) * noise, with f(cause) standardised.

    Parameters
    ----------
    link : {"tanh", "spill", "square", "sine"}
        f is tanh(1.5 x), the same blurred over 2 cells, x^2 or sin(2.5 x).
    cause, noise : str
        Their `field` kinds.
    share : float
        The share of the effect's variance that the cause explains, if the noise has variance 1.
    cause_noise : float
        Standard deviation of white measurement error, added to the cause after it has acted.
    """
    _check_range("share", share, 1)
    _check_range("cause_noise", cause_noise)
    maps = RandomMaps(shape, seed)
    source = maps.draw(cause)
    effect = mix(_respond(link, source), maps.draw(noise), share)
    measured = source + cause_noise * maps.white()
    return as_dataset("cause->effect" if share else "none", cause=measured, effect=effect)


def common_driver(
    shape: Shape = (64, 64),
    *,
    driver: str = "exp8",
    noise: str | tuple[str, str] = "exp2",
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw two maps, ``a`` and ``b``, that depend on a ``driver``, and not on each other.

    a = driver + noise and b = standardised tanh(1.5 driver) + other noise.

    Parameters
    ----------
    driver : str
        Its `field` kind.
    noise : str or (str, str)
        The `field` kind of the noise in both maps, or in each.
    """
    maps = RandomMaps(shape, seed)
    source = maps.draw(driver)
    noise_a, noise_b = map(maps.draw, _pair("noise", noise))
    a, b = source + noise_a, _respond("tanh", source) + noise_b
    return as_dataset("driver->a, driver->b", driver=source, a=a, b=b)


def chain(
    shape: Shape = (64, 64),
    *,
    link: str = "tanh",
    cause: str = "exp8",
    noise: str = "exp2",
    share: float = 0.7,
    direct: float = 0.0,
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw a ``cause`` that acts on its ``effect`` through a ``mediator``.

    Parameters
    ----------
    link, cause, noise, share
        As in `static`, for both steps.
    direct : float
        Strength of a direct link, from 0 to 1: the effect follows
        (1 - direct) * f(mediator) + direct * f(cause), standardised.
    """
    _check_range("share", share, 1)
    _check_range("direct", direct, 1)
    maps = RandomMaps(shape, seed)
    source = maps.draw(cause)
    response = _respond(link, source)
    mediator = mix(response, maps.draw(noise), share)
    signal = standardize((1 - direct) * _respond(link, mediator) + direct * response)
    effect = mix(signal, maps.draw(noise), share)
    strengths = {"cause->mediator": 1, "mediator->effect": 1 - direct, "cause->effect": direct}
    links = ", ".join(name for name, strength in strengths.items() if strength * share)
    return as_dataset(links or "none", cause=source, mediator=mediator, effect=effect)


def logistic_lattice(
    shape: Shape = (64, 64),
    *,
    coupling: float = 0.25,
    dispersal: float | tuple[float, float] = 0.4,
    growth: float | tuple[float, float] = 3.8,
    steps: int = 200,
    seed: Seed = 0,
) -> xr.Dataset:
    """Run two chaotic logistic lattices, of which ``cause`` suppresses ``effect``.

    Each step, x <- D[r x (1 - x)] and y <- D[y (r - r y - coupling x)], where x is the cause,
    y the effect, and D passes a share of each cell to its four neighbours. Edges reflect.

    Parameters
    ----------
    coupling : float
        Strength of the link; 0 gives unrelated maps.
    dispersal : float or (float, float)
        The share that D moves, from 0 to 1, for both lattices or for (cause, effect).
    growth : float or (float, float)
        r, up to 4, likewise.
    steps : int
        Steps from uniform noise to the maps returned.
    """
    _check_range("coupling", coupling)
    _check_range("dispersal", dispersal, 1)
    _check_range("growth", growth, 4)
    _check_range("steps", steps)
    moved, rate = _pair("dispersal", dispersal), _pair("growth", growth)
    cause, effect = RandomMaps(shape, seed).rng.uniform(0.2, 0.8, (2, *shape))
    for _ in range(steps):
        # The floor keeps a suppressed cell from going negative and diverging.
        effect = np.clip(effect * (rate[1] * (1 - effect) - coupling * cause), 1e-6, 1)
        cause = rate[0] * cause * (1 - cause)
        cause += moved[0] / 4 * laplacian(cause)
        effect += moved[1] / 4 * laplacian(effect)
    return as_dataset("cause->effect" if coupling else "none", cause=cause, effect=effect)


def reaction_diffusion(
    shape: Shape = (64, 64),
    *,
    coupling: float = 0.25,
    diffusion: float | tuple[float, float] = 0.5,
    duration: float = 30.0,
    seed: Seed = 0,
) -> xr.Dataset:
    """Run two diffusing populations, of which ``cause`` feeds ``effect``.

    dx/dt = a lap(x) - x^2 and dy/dt = b lap(y) - y^2 + coupling x y, where x is the cause and
    y the effect. Nothing flows over the edges.

    Parameters
    ----------
    coupling : float
        Strength of the link; 0 gives unrelated maps.
    diffusion : float or (float, float)
        a and b, in squared cells per unit of time.
    duration : float
        Time from uniform noise to the maps returned.
    """
    _check_range("coupling", coupling)
    _check_range("diffusion", diffusion)
    _check_range("duration", duration)
    spread = _pair("diffusion", diffusion)
    # Euler steps are stable while diffusion * dt stays under 1/4.
    dt = 0.03 if 0.03 * max(spread) <= 0.2 else 0.2 / max(spread)
    cause, effect = RandomMaps(shape, seed).rng.uniform(0, 1, (2, *shape))
    for _ in range(round(duration / dt)):
        effect += dt * (spread[1] * laplacian(effect) + effect * (coupling * cause - effect))
        cause += dt * (spread[0] * laplacian(cause) - cause**2)
    return as_dataset("cause->effect" if coupling else "none", cause=cause, effect=effect)


def _respond(link: str, cause: np.ndarray) -> np.ndarray:
    if link not in _RESPONSES:
        raise ValueError(f"unknown link {link!r}; choose from {', '.join(_RESPONSES)}")
    return standardize(_RESPONSES[link](cause))


def laplacian(values: np.ndarray) -> np.ndarray:
    return ndimage.laplace(values, mode="nearest")


def _check_range(name: str, value: object, most: float = np.inf) -> None:
    values = np.asarray(value)
    if not np.all(np.isfinite(values) & (values >= 0) & (values <= most)):
        limit = f"between 0 and {most}" if np.isfinite(most) else "finite and 0 or more"
        raise ValueError(f"{name} must be {limit}, not {value!r}")


def _pair(name: str, value: object) -> list:
    if np.shape(np.asarray(value)) not in {(), (2,)}:
        raise ValueError(f"{name} must be one value or a pair, not {value!r}")
    return np.broadcast_to(np.asarray(value), 2).tolist()
